"""One turn of a LiDAR."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuro_perception.errors import InputError

MAX_POINTS = 4_194_304  # Eight dual-return sweeps of a 128 x 2048 LiDAR.


def check_point_count(count: int) -> None:
    """Refuse a sweep that is too large, before any of it is copied."""
    if count > MAX_POINTS:
        raise InputError(f"the sweep has {count:,} points; the limit is {MAX_POINTS:,}")


def checked_floats(values: ArrayLike, what: str) -> NDArray[np.float32]:
    """A caller's array."""
    try:
        with np.errstate(over="ignore"):
            return np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a plain array of numbers: {error}") from error


def checked_points(points: ArrayLike) -> NDArray[np.float32]:
    """A caller's points, as (N, 3)."""
    if isinstance(points, np.ndarray) and points.ndim > 1:
        check_point_count(points[..., :1].size)  # Before a conversion copies them.
    array = checked_floats(points, "the points")
    if array.size == 0:
        return np.empty((0, 3), np.float32)
    if array.ndim < 2 or array.shape[-1] < 3 or (len(array) in (3, 4) and array.shape[-1] > 64):
        raise InputError(f"the points must have shape (N, 3) or (N, 4), not {array.shape}")
    check_point_count(array[..., :1].size)
    return array[..., :3].reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class PointTimes:
    """When each point was measured."""

    seconds: NDArray[np.float32]  # (N,), finite, after the sweep's stamp; so perhaps negative
    meaning: str = ""  # The field, unit and origin that they were read as.

    @cached_property
    def span(self) -> tuple[float, float]:
        return float(self.seconds.min()), float(self.seconds.max())


@dataclass(frozen=True, eq=False)
class Sweep:
    """Points in the LiDAR's frame, in any order. Missing returns may be NaN, infinite or zero."""

    points: NDArray[np.float32]  # (N, 3), metres
    stamp_ns: int = 0
    frame_id: str = ""
    ring: NDArray[np.int32] | None = None  # (N,), the beam of each point, numbered in any order
    read_times: Callable[[], PointTimes | None] | None = field(default=None, repr=False)
    is_repeating: bool = True  # A Livox's beams never retrace an earlier sweep's.
    intensity: NDArray[Any] | None = None  # (N,), in the sensor's own unit and type

    @cached_property
    def times(self) -> PointTimes | None:
        """Read on first use. Raises `InputError` if they make no sense."""
        return self.read_times() if self.read_times else None

    def with_intensity(self) -> NDArray[np.float32]:
        """The points, with their intensity as a fourth column if it is known."""
        if self.intensity is None:
            return self.points
        return np.column_stack([self.points, checked_floats(self.intensity, "the intensity")])

    def count_returns(self) -> int:
        """How many points are real returns."""
        points = self.points
        with np.errstate(invalid="ignore"):
            return int((np.isfinite(points).all(axis=1) & (points != 0).any(axis=1)).sum())
