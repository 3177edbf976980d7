"""From several frames' evidence to the rotation error, and whether to believe it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from neuro_perception.depth.alignment.evidence import MIN_POINTS, Evidence
from neuro_perception.depth.alignment.search import search
from neuro_perception.sensors.transforms import Matrix, turn_matrix

AXES = "pitch", "yaw", "roll"
TOLERANCE_DEG = np.array([0.3, 0.3, 0.8])
_SIGMAS = 3
_MIN_TEXTURE = 0.002
_MIN_EDGES = 30
_MIN_PROMINENCE = 5.5
_MIN_AGREEMENT = 0.6


@dataclass(frozen=True, eq=False)
class Alignment:
    """What the calibration check found."""

    status: Literal["aligned", "misaligned", "unknown"]
    reason: str
    # The calibration's pitch, yaw and roll from the truth, about the optical x, y and z.
    error_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)  # Zeros when the status is unknown.
    frames: int = 0
    # `correction @ lidar_to_camera` is the mended transform. The identity unless misaligned.
    correction: Matrix = field(default_factory=lambda: np.eye(4))


def judge(frames: Sequence[Evidence]) -> Alignment:
    """Find the one rotation that best lines up all frames, whatever their cameras."""
    count = len(frames)

    def unknown(why: str) -> Alignment:
        return Alignment("unknown", f"cannot tell: {why}", frames=count)

    if lack := _lack(frames):
        return unknown(lack)
    turn, doubt, prominence, agreement = search(frames)
    if prominence < _MIN_PROMINENCE or agreement < _MIN_AGREEMENT:
        return unknown(
            "no one rotation within 4 degrees lines the edges up; the scene has too few clear "
            "outlines, or the calibration or the clocks are far off"
        )
    is_off = np.abs(turn) > np.maximum(TOLERANCE_DEG, _SIGMAS * doubt)
    is_fine = np.abs(turn) < np.minimum(TOLERANCE_DEG, 1.5 * TOLERANCE_DEG - doubt)
    # An axis that the scene hardly shows is left nearly alone.
    turn = turn**3 / (turn**2 + doubt**2 + 1e-12)
    pitch, yaw, roll = (-turn).tolist()
    if is_off.any():
        reason = f"off by {pitch:+.2f} degrees in pitch, {yaw:+.2f} in yaw and {roll:+.2f} in roll"
        return Alignment("misaligned", reason, (pitch, yaw, roll), count, turn_matrix(turn))
    if vague := [axis for axis, fine in zip(AXES, is_fine, strict=True) if not fine]:
        return unknown(f"the outlines do not settle the {' and '.join(vague)}")
    return Alignment("aligned", "depth edges and image edges line up", (pitch, yaw, roll), count)


def _lack(frames: Sequence[Evidence]) -> str:
    if not frames:
        return "no sweep with an image yet"
    frames = [frame for frame in frames if frame.texture >= _MIN_TEXTURE]
    if not frames:
        return "the image is dark or featureless"
    if all(frame.returns < MIN_POINTS for frame in frames):
        return "hardly any return falls inside the image; is the camera's frame its optical one?"
    if all(len(frame.edges.points) < _MIN_EDGES for frame in frames):
        return "the LiDAR sees too few outlines"
    return ""
