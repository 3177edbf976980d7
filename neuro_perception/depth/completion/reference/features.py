"""The network's input: eight bytes for every second pixel, in 2x2 blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.reference.fill import (
    TINY,
    Fill,
    depth_of,
    distance_of,
    present_or,
    span_of,
)
from neuro_perception.depth.completion.reference.returns import read_at
from neuro_perception.depth.completion.stages import FEATURE_CHANNELS, Codes, Image


def make_features(fill: Fill) -> Codes:
    """Ratios of depths, so that no metres pass through int8, and the distances to the returns."""
    rows, columns = fill.planar.shape
    y, x = np.mgrid[0:rows:2, 0:columns:2]
    above, below = fill.above[y, x], fill.below[y, x]
    top, bottom, _ = span_of(above, below, np.abs(fill.nearest[y, x]))

    def change(plane: Image, dy: int, dx: int) -> NDArray[np.int32]:
        return _contrast(present_or(read_at(plane, y + dy, x + dx), plane[y, x]), plane[y, x])

    features = [
        _contrast(top, bottom),
        change(fill.planar, 2, 0),
        change(fill.planar, 0, 2),
        change(fill.planar, 0, 1),
        change(depth_of(fill.above), 0, 2),
        _log_steps(distance_of(above) + 1) - 1,
        _log_steps(distance_of(below) + 1) - 1,
        (_log_steps(fill.planar[y, x]) - 48).clip(-128, 127),
    ]
    blocks = np.stack(features, axis=-1).astype(np.int8).reshape(rows // 4, 2, columns // 4, -1)
    return blocks.transpose(0, 2, 1, 3).reshape(rows // 4, columns // 4, FEATURE_CHANNELS)


def _log_steps(value: NDArray[Any]) -> NDArray[np.int32]:
    """16 times the base-2 logarithm, linear between powers of two: a float's own bits."""
    return (value.astype(np.float32).view(np.int32) >> 19) - 127 * 16


def _contrast(a: Image, b: Image) -> NDArray[np.int32]:
    size = _log_steps(1 + np.float32(250) * (np.abs(a - b) / np.maximum(a + b, TINY)))
    return np.where(a < b, -size, size)
