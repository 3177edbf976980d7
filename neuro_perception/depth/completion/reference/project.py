"""Points to pixels, and depth back to points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.lens import LensModel
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.completion.view import Projection, View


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


def cloud(view: View, depth: Image, confidence: Image, minimum: float, step: int) -> Image:
    """x, y, z in the camera's own frame, and confidence, row by row."""
    keep = (depth > 0) & (confidence >= np.float32(minimum)) & ~np.isnan(view.rays[..., 0])
    padded = np.pad(depth, 1, mode="edge")
    for neighbour in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        keep &= ~(np.abs(neighbour - depth) > np.float32(view.max_jump) * depth)
    y, x = (step * index for index in np.nonzero(keep[::step, ::step]))
    z, rays = depth[y, x], view.rays[y, x]
    points = transform(view.to_optical, rays[:, 0] * z, rays[:, 1] * z, z)
    return np.stack([*points, confidence[y, x]], axis=1)
