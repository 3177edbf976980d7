"""Points to a sparse depth image, through a z-buffer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.lens import LensModel
from neuro_perception.depth.stages import Image
from neuro_perception.depth.view import Projection


def transform(matrix: Image, x: Image, y: Image, z: Image) -> list[NDArray[Any]]:
    """Apply a 3x4 matrix, adding from left to right as C does."""
    return [row[0] * x + row[1] * y + row[2] * z + row[3] for row in matrix]


def project(points: Image, projection: Projection) -> Image:
    """The depth of the nearest return in each pixel, or 0. Drivers write (0, 0, 0) for none."""
    fx, fy, cx, cy = projection.intrinsics
    lens, (nearest, farthest) = projection.lens, np.array(projection.depth_limits, np.float32)
    with np.errstate(all="ignore"):
        x, y, z = transform(projection.matrix, *points.T)
        keep = (z >= nearest) & (z <= farthest) & points.any(axis=1)
        x, y = x / z, y / z
        if lens.model != LensModel.PINHOLE:
            keep &= x * x + y * y <= np.float32(lens.max_radius**2)
        x, y = lens.distort(x, y)
        u, v = fx * x + cx + 0.5, fy * y + cy + 0.5
        keep &= (u >= 0) & (u < projection.width) & (v >= 0) & (v < projection.height)
    sparse = np.full((projection.height, projection.width), np.inf, np.float32)
    np.minimum.at(sparse, (v[keep].astype(int), u[keep].astype(int)), z[keep])
    sparse[np.isinf(sparse)] = 0
    return sparse
