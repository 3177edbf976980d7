"""Tells from two sweeps alone whether the LiDAR has stood still between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import Image

_CELL_RAD = np.radians(5)
_ROWS, _COLUMNS = 37, 73
_MOST_POINTS = 24_000
_LEAST_POINTS = 8  # In a cell, to fit a plane.
_FLAT_M = 0.03
_MOVED_M = 0.025
_LEAST_CELLS = 6
_MOST_MOVED = 0.25  # Of the planes that face one way. People may walk past.


@dataclass(frozen=True, eq=False)
class Surfaces:
    """A sweep's mean point in each cell of directions, and the normal where it is flat."""

    centres: NDArray[np.float64]  # NaN where there are too few points
    normals: NDArray[np.float64]  # NaN where it is not flat

    @classmethod
    def of(cls, points: Image) -> "Surfaces":
        """Missing returns may be NaN or zero."""
        points = points[:: len(points) // _MOST_POINTS + 1]
        xyz = points[(np.abs(points) < 1e4).all(axis=1) & points.any(axis=1)].T.astype(np.float64)
        row = (np.arctan2(xyz[2], np.hypot(xyz[0], xyz[1])) + np.pi / 2) // _CELL_RAD
        cell = (row * _COLUMNS + (np.arctan2(xyz[1], xyz[0]) + np.pi) // _CELL_RAD).astype(np.intp)
        counts = np.bincount(cell, minlength=_ROWS * _COLUMNS)
        full = np.flatnonzero(counts >= _LEAST_POINTS)

        def mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.bincount(cell, values, len(counts))[full] / counts[full]

        centres, normals = np.full((2, len(counts), 3), np.nan)
        centres[full] = np.transpose([mean(axis) for axis in xyz])
        offsets = xyz - centres[cell].T
        variances, axes = np.linalg.eigh(
            np.array([[mean(a * b) for a in offsets] for b in offsets]).T
        )
        # Points along one line of the scan lie on many planes.
        is_flat = (variances[:, 0] < _FLAT_M**2) & (variances[:, 1] > 6 * variances[:, 0] + 1e-4)
        normals[full[is_flat]] = axes[is_flat, :, 0]
        return cls(centres, normals)

    def match(self, other: "Surfaces") -> bool:
        """Whether the planes have stayed.

        That takes walls that face two ways, or one across the view of a LiDAR that looks ahead.
        """
        is_shared = np.isfinite(self.normals[:, 0] + other.normals[:, 0])
        normals = self.normals[is_shared]
        shifts = np.abs((normals * (other.centres - self.centres)[is_shared]).sum(axis=1))
        # The walls' own axes, so that a corridor at any angle shows that one of them has none.
        axes = np.eye(3)
        axes[:2, :2] = np.linalg.eigh(normals[:, :2].T @ normals[:, :2])[1]
        facing = np.abs(normals @ axes).argmax(axis=1)
        counts = np.bincount(facing, minlength=3)
        moved = np.bincount(facing, shifts > _MOVED_M, minlength=3)
        counted = counts >= _LEAST_CELLS
        looks_ahead = not (self.centres[:, 0] <= 0).any()
        is_held = counted[:2].all() or (
            looks_ahead and (np.abs(normals[:, 0]) > 0.7).sum() >= _LEAST_CELLS
        )
        return bool(is_held and (moved <= _MOST_MOVED * counts)[counted].all())
