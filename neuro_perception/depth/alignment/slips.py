"""The usual slips in a calibration, each as the way to undo it, and which of them fits."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.evidence import Evidence
from neuro_perception.depth.alignment.match import Match, grid_of, moves_of
from neuro_perception.depth.alignment.plausibility import (
    OPTICAL_AXES,
    baseline_of,
    rescalings,
    with_intrinsics,
)
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import (
    Matrix,
    inverse,
    quaternion_of,
    transform_matrix,
    turn_matrix,
)

Floats = NDArray[Any]

_NEAR = grid_of(np.linspace(-3, 3, 13), np.linspace(-3, 3, 13), np.linspace(-3, 3, 5))
_FAR = grid_of(np.linspace(-12, 12, 49), np.linspace(-12, 12, 49), np.linspace(-12, 12, 17))
_ROUND = grid_of(np.linspace(-2, 2, 9), np.linspace(-12, 12, 49), np.linspace(-1.5, 1.5, 3))
_CLOSE = grid_of(np.linspace(-0.6, 0.6, 11), np.linspace(-0.6, 0.6, 11), np.linspace(-1, 1, 7))
_SCREENED_EDGES = 600
_CONTENDERS = 8
_TURNED = "the camera is turned far from where the transform has it"


class Slip(NamedTuple):
    """One frame's calibration, with a slip undone."""

    words: str  # What was wrong, if this fits.
    cause: str
    pose: Matrix
    camera: Camera
    turns: Floats = _NEAR  # Those to try on top of it.
    odds: float = 1.0  # Several slips can come to nearly the same. The commoner one wins.

    @property
    def is_exact(self) -> bool:
        """Whether undoing it gives the very numbers that were meant, and not an estimate."""
        return self.turns is _NEAR


def slips_of(frame: Evidence) -> dict[object, Slip]:
    """Every slip to try. A key means the same slip in every frame."""
    slips: dict[object, Slip] = {each.words: each for each in close_slips(frame)}
    given, camera = frame.lidar_to_camera, frame.camera
    for number, (words, pose, odds) in enumerate(_transform_slips(given)):
        slips[number] = Slip(words, "transform", pose, camera, odds=odds)
    for yaw in range(0, 360, 24):
        pose = given @ turn_matrix((0, 0, yaw))
        slips["yaw", yaw] = Slip(_TURNED, "transform", pose, camera, _ROUND if yaw else _FAR, 0.93)
    for number, (words, other) in enumerate(rescalings(camera, frame.geometry)):
        slips["size", number] = Slip(words, "intrinsics", given, other)
    for factor in (0.5, 2 / 3, 1.5, 2):
        other = with_intrinsics(camera, frame.geometry, factor, (1, 1))
        words = "the focal lengths are those of another image size"
        slips["focal", factor] = Slip(words, "intrinsics", given, other, odds=0.95)
    return slips


def close_slips(frame: Evidence) -> list[Slip]:
    """Those that may leave the edges near their places, and so pass for a small turn."""
    given, camera = frame.lidar_to_camera, frame.camera
    words = "the transform is the wrong way round: its inverse fits"
    slips = [Slip(words, "transform", inverse(given), camera, odds=1.05)]
    if (baseline := np.linalg.norm(baseline_of(camera))) > 0.02:
        words = f"the stereo baseline of {baseline:.3f} m is in both the transform (TF) and P"
        mono = replace(camera, p=tuple((np.reshape(camera.p, (3, 4)) * (1, 1, 1, 0)).flat))
        slips.append(Slip(words, "baseline", given, mono))
    return slips


def _transform_slips(given: Matrix) -> Iterator[tuple[str, Matrix, float]]:
    transposed = given.copy()
    transposed[:3, :3] = given[:3, :3].T
    yield "the transform's rotation is transposed", transposed, 1.0
    # It may have been typed as a transform of points, or as the camera's pose, as TF takes it.
    orders = (-1, "written with w first, and read with w last"), (1, "read with w first")
    for is_pose, (shift, place) in itertools.product((False, True), orders):
        typed = inverse(given) if is_pose else given
        meant = transform_matrix(typed[:3, 3], np.roll(quaternion_of(typed), shift))
        words = f"the transform's quaternion was {place}"
        yield words, inverse(meant) if is_pose else meant, 1.02
    for axes in _right_angles():
        if np.allclose(axes, OPTICAL_AXES):
            words = "the camera's frame has x forward, so it is not its optical frame"
            yield words, axes @ given, 1.04
        elif axes[2, 2] == 1:
            how = "upside down" if axes[0, 0] else "on its side"
            yield f"the camera is {how}, against what the transform says", axes @ given, 1.03
        else:
            yield "the transform takes other axes for the camera", axes @ given, 1.0
        is_yaw = axes[2, 2] == 1
        yield "the transform takes other axes for the LiDAR", given @ axes, 1.03 if is_yaw else 1.0


def _right_angles() -> Iterator[Matrix]:
    """The 23 rotations that swap or reverse axes."""
    for order in itertools.permutations(range(3)):
        for signs in itertools.product((1, -1), repeat=3):
            axes = np.eye(4)[[*order, 3]] * (*signs, 1)
            if np.linalg.det(axes) > 0 and np.trace(axes) < 4:
                yield axes


class Screening:
    """A quick look at every slip, in one frame."""

    def __init__(self, frame: Evidence) -> None:
        self.frame = frame
        self.slips = slips_of(frame)
        self.scores: dict[object, tuple[Floats, float]] = {}  # With the variance of a chance score.
        for key, slip in self.slips.items():
            margin = float(slip.turns.max()) / 2
            match = Match(frame, slip.pose, slip.camera, _SCREENED_EDGES, margin, is_quick=True)
            scores = match.scores(moves_of(slip.turns), blur_deg=0.25, place_m=0.03)
            self.scores[key] = scores - scores.mean(), float(np.square(match.edges.weights).sum())


def best_slip(screenings: Sequence[Screening]) -> list[Slip]:
    """The slip that lines the frames up best, for each of them. It may still be chance."""
    ranked = []
    for key, slip in screenings[-1].slips.items():
        if all(key in each.slips for each in screenings):
            scores, variances = zip(*(each.scores[key] for each in screenings), strict=True)
            total = np.sum(scores, axis=0) / np.sqrt(sum(variances) + 10)
            ranked.append((float(total.max()), key, slip.turns[total.argmax()]))
    ranked.sort(key=lambda each: -each[0])
    best: tuple[float, list[Slip]] = -np.inf, []
    for strength, key, turn in ranked[:_CONTENDERS]:
        if strength < 0.7 * ranked[0][0]:
            break
        slips = [each.slips[key] for each in screenings]
        if not slips[0].is_exact:
            slips = [each._replace(pose=turn_matrix(turn) @ each.pose) for each in slips]
            turn = np.zeros(3)
        moves = moves_of(turn + _CLOSE)
        matches = (
            Match(each.frame, slip.pose, slip.camera, 2 * _SCREENED_EDGES, is_quick=True)
            for each, slip in zip(screenings, slips, strict=True)
        )
        totals = np.sum([match.scores(moves, 0.1) for match in matches], axis=0)
        left = float(np.linalg.norm(turn + _CLOSE[totals.argmax()]))
        merit = totals.max() * slips[0].odds * (1 - 0.04 * min(left, 2))
        best = max(best, (merit, slips), key=lambda each: each[0])
    return best[1]
