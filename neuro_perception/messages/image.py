"""Depth in the encodings of REP 118."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError

ENCODINGS = ("32FC1", "16UC1")


def encode_depth(depth: NDArray[np.float32], encoding: str) -> NDArray[Any]:
    """Contiguous little-endian pixels from metres, where NaN is invalid.

    `32FC1` is unchanged. `16UC1` is millimetres, with 0 for invalid or beyond 65.535 m.
    """
    if encoding == "32FC1":
        return np.ascontiguousarray(depth, dtype="<f4")
    if encoding == "16UC1":
        return to_uint16(depth, 1000)
    raise InputError(f"the depth encoding must be {' or '.join(ENCODINGS)}, not {encoding!r}")


def to_uint16(values: NDArray[np.float32], steps_per_unit: int) -> NDArray[np.uint16]:
    """Round to whole steps. What 16 bits cannot hold becomes 0, never a clipped value."""
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.rint(values * np.float32(steps_per_unit))
        return np.where((steps > 0) & (steps <= 0xFFFF), steps, 0).astype("<u2", order="C")
