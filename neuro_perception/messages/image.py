"""Depth in the encodings of REP 118."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError

ENCODINGS = ("32FC1", "16UC1")
_UNITS = {"32FC1": ("f4", 1.0), "16UC1": ("u2", 1e-3), "mono16": ("u2", 1e-3)}


def encode_depth(depth: NDArray[np.float32], encoding: str) -> NDArray[Any]:
    """Contiguous little-endian pixels from metres, where NaN is invalid.

    `32FC1` is unchanged. `16UC1` is millimetres, with 0 for invalid or beyond 65.535 m.
    """
    if encoding == "32FC1":
        return np.ascontiguousarray(depth, dtype="<f4")
    if encoding == "16UC1":
        return to_uint16(depth, 1000)
    raise InputError(f"the depth encoding must be {' or '.join(ENCODINGS)}, not {encoding!r}")


def decode_depth(msg: Any) -> NDArray[np.float32]:
    """Metres from a `sensor_msgs/Image`, with 0 where it has none."""
    if msg.encoding not in _UNITS:
        raise InputError(f"a depth image is {msg.encoding[:20]}, not one of {', '.join(_UNITS)}")
    code, unit = _UNITS[msg.encoding]
    kind = np.dtype((">" if msg.is_bigendian else "<") + code)
    shape, row_bytes = (msg.height, msg.width), max(msg.step, msg.width * kind.itemsize)
    if len(msg.data) < msg.height * row_bytes:
        raise InputError("a depth image has fewer bytes than its size needs")
    values = np.ndarray(shape, kind, msg.data, strides=(row_bytes, kind.itemsize))
    metres: NDArray[np.float32] = np.multiply(values, np.float32(unit), dtype=np.float32)
    metres[~((metres > 0) & (metres < np.inf))] = 0
    return metres


def as_published(depth: NDArray[np.float32], encoding: str) -> NDArray[np.float32]:
    """What a subscriber gets of these metres, with NaN where there are none."""
    metres = encode_depth(depth, encoding) * np.float32(_UNITS[encoding][1])
    return np.where(metres > 0, metres, np.float32("nan"))


def to_uint16(values: NDArray[np.float32], steps_per_unit: int) -> NDArray[np.uint16]:
    """Round to whole steps. What 16 bits cannot hold becomes 0, never a clipped value."""
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.rint(values * np.float32(steps_per_unit))
        return np.where((steps > 0) & (steps <= 0xFFFF), steps, 0).astype("<u2", order="C")
