"""One turn of a LiDAR."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError

MAX_POINTS = 4_194_304  # Eight dual-return sweeps of a 128 x 2048 LiDAR.


def check_point_count(count: int) -> None:
    """Refuse a sweep that is too large, before any of it is copied."""
    if count > MAX_POINTS:
        raise InputError(f"the sweep has {count:,} points; the limit is {MAX_POINTS:,}")


@dataclass(frozen=True, eq=False)
class Sweep:
    """Points in the LiDAR's frame, in any order. Missing returns may be NaN, infinite or zero."""

    points: NDArray[np.float32]  # (N, 3), metres
    stamp_ns: int = 0
    frame_id: str = ""
    ring: NDArray[np.int32] | None = None  # (N,), the beam of each point, numbered in any order

    def count_returns(self) -> int:
        """How many points are real returns."""
        points = self.points
        with np.errstate(invalid="ignore"):
            return int((np.isfinite(points).all(axis=1) & (points != 0).any(axis=1)).sum())
