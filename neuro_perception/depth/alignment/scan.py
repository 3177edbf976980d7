"""A sweep as the LiDAR saw it: each return's angles and neighbours, with no model of the sensor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.kernels import angular_neighbours

Floats = NDArray[Any]
Indices = NDArray[Any]

CELL = np.radians(0.08)  # Of several returns this close together, the nearest is kept.
MAX_STEP = np.radians(4.5)
_BAND = np.radians(0.1)  # Of elevation, within which the spacing of returns is taken as even.


class Scan:
    """Axis 0 is azimuth, along rings, and axis 1 is elevation. Side 0 is before, and 1 after."""

    def __init__(self, points: Floats, intensity: Floats | None = None) -> None:
        """`points` are finite, and away from the origin."""
        self._origin = np.array([0, 0, _laser_height(points)])
        x, y, z = (points - self._origin).T
        level = np.hypot(x, y) + 1e-9
        # A part of a turn must not be cut in two where the azimuth wraps.
        self._heading = float(np.round(np.arctan2((y / level).sum(), (x / level).sum()), 2))
        azimuth = (np.arctan2(y, x) - self._heading + np.pi) % (2 * np.pi) - np.pi
        elevation = np.arctan2(z, level)
        ranges = np.hypot(level, z)
        cells = ((azimuth + 4) / CELL).astype(np.int64) << 13
        cells += ((elevation + 2) / CELL).astype(np.int64)
        order = np.argsort(cells + ranges / (2 * ranges.max()))
        kept = order[np.r_[True, np.diff(cells[order]) > 0]]
        self.angles = np.stack([azimuth[kept], elevation[kept]]).astype(np.float32)
        self.nearness = (1 / ranges[kept]).astype(np.float32)  # Linear in angle along a plane.
        self.intensity = None if intensity is None else intensity[kept]
        self.bands = ((self.angles[1] + 2) / _BAND).astype(np.intp)
        # By axis, side and return: the neighbour, or -1; and the angle to it, or infinity.
        self.neighbours = np.stack(
            [angular_neighbours(a, b, 1.5 * MAX_STEP) for a, b in (self.angles, self.angles[::-1])]
        )
        self.gaps = np.stack(
            [
                np.where(others >= 0, np.abs(angle[others] - angle), np.inf)
                for angle, others in zip(self.angles, self.neighbours, strict=True)
            ]
        )
        # The same: the gap that is usual at its elevation, since few LiDARs space rings evenly.
        self.usual = np.array([[self.by_band(gaps, 0.5) for gaps in each] for each in self.gaps])

    def by_band(self, values: Floats, quantile: float) -> Floats:
        """For each return, a quantile of the finite values at its elevation, which are below 8."""
        is_known = np.isfinite(values)
        keys = np.sort(self.bands[is_known] * 16.0 + values[is_known])
        counts = np.bincount(self.bands[is_known], minlength=self.bands.max() + 1)
        at = np.cumsum(counts) - counts + (counts * quantile).astype(np.intp)
        found = np.r_[keys, 0][at] - 16.0 * np.arange(len(counts))
        return np.asarray(np.where(counts > 0, found, np.inf)[self.bands], np.float32)

    def spacing(self, axis: int, at: Indices) -> Floats:
        """The usual angle between some returns and their closer neighbours."""
        return np.asarray(self.usual[axis][:, at].min(axis=0).clip(CELL, MAX_STEP))

    def rays(self, angles: Floats) -> Floats:
        """(N, 3) unit vectors in the LiDAR's frame, from (N, 2) angles."""
        azimuth, elevation = angles[:, 0] + self._heading, angles[:, 1]
        level = np.cos(elevation)
        return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], 1)

    def points(self, angles: Floats, nearness: Floats) -> Floats:
        """(N, 3) places in the LiDAR's frame."""
        return np.asarray(self._origin + self.rays(angles) / nearness[:, None])

    def nearest_points(self, cell: float) -> Floats:
        """The nearest return in each square of this angle."""
        across, down = ((self.angles + 4) / cell).astype(np.int64)
        cells = across << 13 | down
        order = np.argsort(cells - self.nearness / (2.0 * self.nearness.max()))
        kept = order[np.r_[True, np.diff(cells[order]) > 0]]
        return self.points(self.angles[:, kept].T, self.nearness[kept]).astype(np.float32)


def _laser_height(points: Floats) -> float:
    """The height from which rings look sharpest. An HDL-64E's lasers are 0.2 m above its origin."""
    level = np.hypot(points[:, 0], points[:, 1]).astype(np.float32)
    up = points[:, 2].astype(np.float32)
    heights = np.linspace(-0.28, 0.28, 15, dtype=np.float32)
    blurs = []
    for height in heights:
        counts = np.bincount(((np.arctan2(up - height, level) + 2) / CELL).astype(np.intp))
        # Against wide bins, or the level of a floor would look like one sharp ring.
        wide = np.arange(len(counts)) // 32
        ratios = np.bincount(wide, counts)[wide].clip(1) / counts.clip(1)
        blurs.append(counts @ np.log(ratios) / len(up))
    best = int(np.argmin(blurs))
    return float(heights[best]) if blurs[best] < blurs[len(heights) // 2] - 0.15 else 0.0
