"""From several frames' evidence to the rotation error, and whether to believe it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.evidence import COARSE_STEPS, MIN_POINTS, Evidence
from neuro_perception.sensors.transforms import Matrix, turn_matrix

Floats = NDArray[Any]

AXES = "pitch", "yaw", "roll"
TOLERANCE_DEG = np.array([0.3, 0.3, 0.8])
_FINE_STEPS = np.linspace(-0.6, 0.6, 13), np.linspace(-0.6, 0.6, 13), np.linspace(-1.25, 1.25, 11)
_MIN_TEXTURE = 0.002
_MIN_EDGES = 30
_MIN_PROMINENCE = 4.5
_RESAMPLES = 200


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
    if lack := _lack(frames):
        return Alignment("unknown", f"cannot tell: {lack}", frames=len(frames))
    turn, doubt, prominence = _search(frames)
    if prominence < _MIN_PROMINENCE:
        reason = "no rotation within 4 degrees lines the edges up"
        return Alignment("unknown", f"cannot tell: {reason}", frames=len(frames))
    pitch, yaw, roll = (-turn).tolist()
    error = pitch, yaw, roll
    if (np.abs(turn) > np.maximum(TOLERANCE_DEG, 2 * doubt)).any():
        reason = f"off by {pitch:+.2f} degrees in pitch, {yaw:+.2f} in yaw and {roll:+.2f} in roll"
        return Alignment("misaligned", reason, error, len(frames), turn_matrix(turn))
    if (doubt > TOLERANCE_DEG).any():
        return Alignment("unknown", "cannot tell: too few clear edges", frames=len(frames))
    return Alignment("aligned", "depth edges and image edges line up", error, len(frames))


def _lack(frames: Sequence[Evidence]) -> str:
    if not frames:
        return "no sweep with an image yet"
    if all(frame.texture < _MIN_TEXTURE for frame in frames):
        return "the image is dark or featureless"
    if all(frame.returns < MIN_POINTS for frame in frames):
        return "hardly any LiDAR return falls inside the image"
    if all(len(frame.edges.points) < _MIN_EDGES for frame in frames):
        return "the LiDAR sees too few outlines"
    return ""


def _search(frames: Sequence[Evidence]) -> tuple[Floats, Floats, float]:
    coarse = np.sum([frame.coarse for frame in frames], axis=0)
    total = coarse.sum(axis=0)
    start = _peaks(total[None], COARSE_STEPS)[0]
    fine = np.sum([frame.scores(start, _FINE_STEPS) for frame in frames], axis=0)
    turn = _peaks(fine.sum(axis=0)[None], _FINE_STEPS)[0]
    draws = np.random.default_rng(0).exponential(size=(_RESAMPLES, len(fine))).astype(np.float32)
    doubt = np.sqrt(((_peaks(np.tensordot(draws, fine, 1), _FINE_STEPS) - turn) ** 2).mean(axis=0))
    return start + turn, doubt, float((total.max() - total.mean()) / (total.std() + 1e-9))


def _peaks(volumes: Floats, steps: Sequence[Floats]) -> Floats:
    """The pitch, yaw and roll of each volume's top, between the grid's points by a parabola."""
    each = np.arange(len(volumes))
    top = np.unravel_index(volumes.reshape(len(volumes), -1).argmax(axis=1), volumes.shape[1:])
    found = []
    for axis, values in enumerate(steps):
        middle = top[axis].clip(1, len(values) - 2)
        low, mid, high = (
            volumes[(each, *top[:axis], middle + side, *top[axis + 1 :])] for side in (-1, 0, 1)
        )
        shift = ((high - low) / np.maximum(2 * (2 * mid - low - high), 1e-9)).clip(-1, 1)
        found.append(values[middle] + shift * (values[1] - values[0]))
    return np.stack(found, axis=1)
