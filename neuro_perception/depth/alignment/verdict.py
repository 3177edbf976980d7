"""From several frames' evidence to what is wrong with their calibration, and whether to say so."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from neuro_perception.depth.alignment.evidence import MIN_POINTS, Evidence
from neuro_perception.depth.alignment.match import Match, step_of
from neuro_perception.depth.alignment.plausibility import Oddity, find_oddity
from neuro_perception.depth.alignment.search import CLEAR, LIKELY, MIN_EDGES, PROMISING, Fit, search
from neuro_perception.depth.alignment.slips import Screening, Slip, best_slip, close_slips
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix, turn_matrix

Angles = tuple[float, float, float]

AXES = "pitch", "yaw", "roll"
TOLERANCE_DEG = np.array([0.3, 0.3, 0.8])
_SIGMAS = 3
_MIN_TEXTURE = 0.002
_AMPLE_WEIGHT = 1500  # Of all frames' edges. With this much, a true calibration fits.
_SLIP_FRAMES = 4
# A slip must line the edges up this much better than the best turn does.
_SLIP_GAINS = {"baseline": 1.08, "transform": 1.2, "intrinsics": 1.2}

REMEDIES = {
    "no frames": "record images together with the sweeps",
    "dark image": "record by day or with the lights on, with the lens uncovered",
    "out of view": "check the transform, and that the LiDAR looks where the camera does",
    "few edges": "record near poles, parked cars, lane marks or furniture",
    "weak edges": "record several places with poles, parked cars, lane marks or furniture",
    "vague axis": "record more places, with upright and slanted edges on both sides of the image",
    "mismatch": "check the clocks and the image's topic, or run `calibration --solve`",
    "rotation": "use the transform that the calibration command prints, or set correct_alignment",
    "transform": "mend the transform; `calibration --solve` refines a rough one",
    "intrinsics": "mend the camera's calibration, or calibrate it at this size",
    "baseline": "name the left camera's optical frame as camera_frame, or set P's Tx to 0",
}


@dataclass(frozen=True, eq=False)
class Alignment:
    """What the calibration check found."""

    status: Literal["aligned", "misaligned", "unknown"]
    reason: str
    # The calibration's pitch, yaw and roll from the truth, about the optical x, y and z.
    error_deg: Angles = (0.0, 0.0, 0.0)  # Zeros unless `has_error`.
    frames: int = 0
    # `correction @ lidar_to_camera` is the mended transform. The identity unless misaligned.
    correction: Matrix = field(default_factory=lambda: np.eye(4))
    cause: str = ""  # A key of `REMEDIES`, unless aligned.
    has_error: bool = False  # Whether `error_deg` is known.
    # The best rotation's error and its standard error, even where they settle no verdict.
    estimate_deg: Angles | None = None
    doubt_deg: Angles | None = None
    camera: Camera | None = None  # The mended one, if the fault is the camera's.

    @property
    def remedy(self) -> str:
        """What to mend, or what to record instead."""
        return REMEDIES.get(self.cause, "")

    @property
    def is_gross(self) -> bool:
        """Whether the calibration is so wrong that depth means nothing."""
        return self.status == "misaligned" and self.cause in ("transform", "intrinsics")

    @property
    def is_correctable(self) -> bool:
        """Whether `correction` may be applied unasked. A gross fault is for a person to mend."""
        return self.status == "aligned" or self.cause == "rotation"

    @property
    def known_error_deg(self) -> list[float] | None:
        """For reports."""
        return [round(angle, 3) for angle in self.error_deg] if self.has_error else None

    @property
    def is_suspect(self) -> bool:
        """Whether the calibration is at fault or in doubt, and not merely the scene too poor."""
        return self.status == "misaligned" or self.cause in ("mismatch", "transform", "intrinsics")


class Sample:
    """One frame, with the searches of it that every later verdict reuses."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.lidar_to_camera = evidence.lidar_to_camera

    @cached_property
    def match(self) -> Match:
        return Match(self.evidence)

    @cached_property
    def screening(self) -> Screening:
        return Screening(self.evidence)


def judge(samples: Sequence[Sample]) -> Alignment:
    """Find the one rotation, or else the one slip, that lines up all frames."""
    if not samples:
        return _unknown("no frames", "no sweep with an image yet")
    return replace(_judge(samples), frames=len(samples))


def verdict_on(oddity: Oddity, given: Matrix) -> Alignment:
    """What the numbers alone say."""
    if not oddity.is_wrong:
        return _unknown(oddity.cause, oddity.words)
    correction = np.eye(4) if oddity.pose is None else oddity.pose @ np.linalg.inv(given)
    return Alignment(
        "misaligned", oddity.words, correction=correction, cause=oddity.cause, camera=oddity.camera
    )


def _judge(samples: Sequence[Sample]) -> Alignment:
    last = samples[-1].evidence
    lit = [each for each in samples if each.evidence.texture >= _MIN_TEXTURE]
    fit = search([each.match for each in lit])
    verdict = _verdict_on_turn(fit) if fit and fit.certainty >= LIKELY else None
    few = lit[-_SLIP_FRAMES:]
    if verdict and fit and fit.certainty >= CLEAR:
        rivals = [] if verdict.status == "aligned" else _close_rivals(few, last)
        return next(filter(None, (_verdict_on_slip(few, each) for each in rivals)), verdict)
    oddity = find_oddity(last.camera, last.geometry, last.lidar_to_camera, last.returns)
    if lit and (slipped := _verdict_on_slip(few, best_slip([each.screening for each in few]))):
        is_same = oddity and oddity.camera and oddity.camera == slipped.camera
        return replace(slipped, reason=oddity.words) if oddity and is_same else slipped
    if oddity and (oddity.is_wrong or not verdict):
        return verdict_on(oddity, last.lidar_to_camera)
    if not verdict and fit and fit.certainty >= PROMISING:
        return replace(
            _why_unknown(lit), estimate_deg=_angles(-fit.turn), doubt_deg=_angles(fit.doubt)
        )
    return verdict or _why_unknown(lit)


def _verdict_on_turn(fit: Fit) -> Alignment:
    turn, doubt = fit.turn, fit.doubt
    error = pitch, yaw, roll = _angles(-turn)
    found = Alignment(
        "aligned",
        "the LiDAR's edges and the image's line up",
        error,
        has_error=True,
        estimate_deg=error,
        doubt_deg=_angles(doubt),
    )
    if (np.abs(turn) > np.maximum(TOLERANCE_DEG, _SIGMAS * doubt)).any():
        reason = f"off by {pitch:+.2f} degrees in pitch, {yaw:+.2f} in yaw and {roll:+.2f} in roll"
        # An axis that the scene hardly shows is left nearly alone.
        correction = turn_matrix(turn**3 / (turn**2 + doubt**2 + 1e-12))
        return replace(
            found, status="misaligned", reason=reason, correction=correction, cause="rotation"
        )
    is_fine = np.abs(turn) < np.minimum(TOLERANCE_DEG, 1.5 * TOLERANCE_DEG - doubt)
    if vague := [axis for axis, fine in zip(AXES, is_fine, strict=True) if not fine]:
        unknown = _unknown("vague axis", f"the edges do not settle the {' and '.join(vague)}")
        return replace(unknown, estimate_deg=error, doubt_deg=found.doubt_deg)
    return found


def _close_rivals(samples: Sequence[Sample], last: Evidence) -> list[list[Slip]]:
    """A slip that hardly turns the camera can leave a clear peak, a little way off."""
    rivals = map(list, zip(*(close_slips(each.evidence) for each in samples), strict=False))
    turn_back = np.linalg.inv(last.lidar_to_camera)
    return [each for each in rivals if np.abs(step_of(each[-1].pose @ turn_back)[:3]).max() < 8]


def _verdict_on_slip(samples: Sequence[Sample], slips: Sequence[Slip]) -> Alignment | None:
    """None unless the slips clearly fit, and better than the calibration as given."""
    pairs = zip(samples, slips, strict=False)
    fit = search([Match(each.evidence, slip.pose, slip.camera) for each, slip in pairs])
    if not fit or fit.certainty < CLEAR:
        return None
    given = search([each.match for each in samples])
    slip, rest = slips[-1], _verdict_on_turn(fit)
    if given and given.certainty >= LIKELY - 1.5:
        is_better = fit.score > _SLIP_GAINS[slip.cause] * given.score
        if not is_better or (given.certainty >= CLEAR and rest.status == "misaligned"):
            return None
    if slip.cause != "transform":
        return Alignment("misaligned", slip.words, cause=slip.cause, camera=slip.camera)
    turn = rest.correction if slip.is_exact else turn_matrix(fit.turn)
    correction = turn @ slip.pose @ np.linalg.inv(samples[-1].lidar_to_camera)
    error = _angles(-step_of(correction)[:3])
    if not slip.is_exact and np.abs(error).max() < 4:  # The plain search covers this.
        return None
    reason = slip.words
    if not slip.is_exact:
        reason += ": by {:+.1f} degrees in pitch, {:+.1f} in yaw and {:+.1f} in roll".format(*error)
    elif rest.status == "misaligned":
        reason += f"; besides, it is {rest.reason}"
    return Alignment(
        "misaligned", reason, error, correction=correction, cause=slip.cause, has_error=True
    )


def _why_unknown(lit: Sequence[Sample]) -> Alignment:
    if not lit:
        return _unknown("dark image", "the image is dark or featureless")
    matches = [each.match for each in lit]
    if all(each.count_returns() < MIN_POINTS for each in matches):
        return _unknown("out of view", "hardly any return falls inside the image")
    if all(len(each.edges.points) < MIN_EDGES for each in matches):
        return _unknown("few edges", "the LiDAR sees too few outlines")
    if sum(each.edges.weights.sum() for each in matches) > _AMPLE_WEIGHT:
        return _unknown(
            "mismatch",
            "the LiDAR sees plenty of edges, yet no one rotation or usual slip lines them up with "
            "the image's: the calibration or the clocks may be far off",
        )
    return _unknown("weak edges", "no one rotation stands out, for the scene has few clear edges")


def _unknown(cause: str, why: str) -> Alignment:
    return Alignment("unknown", f"cannot tell: {why}", cause=cause)


def _angles(values: Matrix) -> Angles:
    pitch, yaw, roll = values.tolist()
    return pitch, yaw, roll
