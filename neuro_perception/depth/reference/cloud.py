"""Depth to points, without those that are unsure or lie on a jump in depth."""

import numpy as np

from neuro_perception.depth.reference.project import transform
from neuro_perception.depth.stages import Image
from neuro_perception.depth.view import View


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
