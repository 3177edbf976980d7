"""What one sweep and its image say about each rotation of the LiDAR."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuro_perception.depth.alignment.depth_edges import DepthEdges, find_depth_edges
from neuro_perception.depth.alignment.image_edges import DIRECTIONS, LEVELS, binned, edge_maps
from neuro_perception.depth.completion.view import View
from neuro_perception.sensors.transforms import Matrix, turn_matrix

Floats = NDArray[Any]

# Pitch, yaw and roll, in degrees.
COARSE_STEPS = np.linspace(-4, 4, 33), np.linspace(-4, 4, 33), np.linspace(-4.2, 4.2, 13)
TILES = 12, 4  # Along the image's longer side, and its shorter.
MIN_POINTS = 200
_MAX_POINTS = 150_000
_MAX_EDGES = 1500
_MIN_WEIGHT = 0.03
_MIN_RANGE_M = 0.3
_FOCAL_LENGTH = 700.0  # Finer images are binned to about this, in pixels.
_MAX_PIXELS = 1_000_000
_MIN_SIDE = 32
_COARSE_BLUR = np.radians(0.15)
_PLACE_ERROR_M = 0.015  # Of a good calibration's translation.
_SKEW_ERROR_M = 0.13  # What the vehicle may travel while the LiDAR turns by one radian.
_HIDING_CELL = np.radians(0.4)


class Evidence:
    """One frame's depth edges and image edges. Its size does not grow with the frame's."""

    def __init__(
        self, points: Floats, view: View, lidar_to_camera: Matrix, image: NDArray[np.uint8]
    ) -> None:
        self._view, self.lidar_to_camera = view, lidar_to_camera
        height, width = image.shape[:2]
        self._focal = float(view.intrinsics[:2].mean())
        factor = max(self._focal / _FOCAL_LENGTH, math.sqrt(height * width / _MAX_PIXELS))
        self.binning = max(min(math.ceil(factor - 0.3), min(height, width) // _MIN_SIDE), 1)
        channels = binned(np.moveaxis(np.atleast_3d(image), 2, 0), self.binning)
        self.picture = channels.mean(axis=0).astype(np.uint8)
        is_tiny = min(height, width) < _MIN_SIDE
        self._maps, self.texture = ([], 0.0) if is_tiny else edge_maps(channels)
        points = self._in_view(points)
        self.returns = len(points)
        self.edges = self._strongest_edges(points)
        self._describe_edges()
        self.coarse = self.scores(np.zeros(3), COARSE_STEPS, _COARSE_BLUR)

    def pixels(self, points: Floats, turn_deg: ArrayLike = (0, 0, 0)) -> Floats:
        """2 x N places in `picture`, after a turn about the optical axes; NaN if not in front."""
        projection = self._view.projection(turn_matrix(turn_deg) @ self.lidar_to_camera)
        (fx, fy, cx, cy), lens = projection.intrinsics, projection.lens
        with np.errstate(all="ignore"):
            x, y, z = projection.matrix[:, :3] @ points.T + projection.matrix[:, 3:]
            x, y = x / z, y / z
            x = np.where((z > 0) & (x * x + y * y < lens.max_radius**2), x, np.nan)
            x, y = lens.distort(x, y)
            places: Floats = (np.stack([fx * x + cx, fy * y + cy]) + 0.5) / self.binning - 0.5
        return places

    def scores(
        self, centre_deg: Floats, steps: Sequence[Floats], blur: float = 0.0, skew_m: float = 0.0
    ) -> Floats:
        """(tiles, pitches, yaws, rolls): how well edges line up on a grid of turns.

        `skew_m` is how far the camera advanced while the LiDAR turned by one radian.
        """
        scores: Floats = np.zeros((math.prod(TILES), *map(len, steps)), np.float32)
        if not len(self.edges.points):
            return scores
        points = self.edges.points - skew_m * self._skews
        centre = self.pixels(points, centre_deg)
        pitch, yaw, roll = (
            np.stack([self.pixels(points, centre_deg + step * axis) for step in each], axis=-1)
            - centre[..., None]
            for axis, each in zip(np.eye(3), steps, strict=True)
        )
        blur_px = np.maximum(self._spread, blur) * self._focal / self.binning
        levels = np.log2(blur_px / 0.9).round().clip(0, LEVELS - 1).astype(int)
        for level in np.unique(levels):
            maps, at = self._maps[level], np.flatnonzero(levels == level)
            shifts = [pitch[:, at] + centre[:, at, None] + 0.5, yaw[:, at], roll[:, at]]
            p, y, r = (np.nan_to_num(s / 2**level, nan=-1e6).astype(np.float32) for s in shifts)
            plane = (p[..., None] + y[:, :, None] + 1).reshape(2, len(at), -1)
            shares = (self._tiles[at] == np.arange(len(scores))[:, None]) * self._weights[at]
            height, width = maps.shape[1:]
            first_row = (self._directions[at, None] * height).astype(np.int32)
            for index in range(r.shape[-1]):
                u, v = plane + r[..., index, None]
                rows = v.clip(0, height - 1).astype(np.int32) + first_row
                found = maps.take(rows * width + u.clip(0, width - 1).astype(np.int32))
                scores[..., index] += (shares @ found.astype(np.float32)).reshape(scores.shape[:3])
        return scores

    def _in_view(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            ranges = np.linalg.norm(points, axis=1)
            points = points[(ranges > _MIN_RANGE_M) & (ranges < 1e4)]
        points = points[self._is_inside(self.pixels(points), math.radians(6))]
        if len(points) > _MAX_POINTS:  # A stride could fall into step with the rings.
            points = points[np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]]
        return np.asarray(points, np.float64)

    def _is_inside(self, pixels: Floats, margin: float) -> NDArray[np.bool_]:
        half = np.array(self.picture.shape[::-1])[:, None] / 2
        reach = half + margin * self._focal / self.binning
        return np.asarray((np.abs(pixels - half) < reach).all(axis=0))

    def _strongest_edges(self, points: Floats) -> DepthEdges:
        if len(points) < MIN_POINTS or not self._maps:
            return DepthEdges(np.empty((0, 3)), np.empty((0, 3)), np.empty(0), np.empty(0))
        edges = find_depth_edges(
            points, math.atan2(self.lidar_to_camera[2, 1], self.lidar_to_camera[2, 0])
        )
        is_usable = self._is_inside(self.pixels(edges.points), math.radians(2))
        weights = edges.weights * (is_usable & ~self._is_hidden(edges.points, points))
        kept = np.argsort(-weights, kind="stable")[:_MAX_EDGES]
        return DepthEdges(*(each[kept[weights[kept] > _MIN_WEIGHT]] for each in edges))

    def _is_hidden(self, edges: Floats, returns: Floats) -> NDArray[np.bool_]:
        """The LiDAR sees past things that hide an edge from the camera."""
        points = np.r_[edges, returns]
        cells = np.nan_to_num(self.pixels(points) * self.binning / (self._focal * _HIDING_CELL))
        _, cell = np.unique((1 << 16, 1) @ np.floor(cells), return_inverse=True)
        ranges, nearest = np.linalg.norm(points, axis=1), np.full(len(points), np.inf)
        np.minimum.at(nearest, cell, ranges)
        return np.asarray(nearest[cell] < 0.75 * ranges)[: len(edges)]

    def _describe_edges(self) -> None:
        points, tangents, spread, weights = self.edges
        ranges, places = np.linalg.norm(points, axis=1), self.pixels(points)
        du, dv = np.nan_to_num(self.pixels(points + 1e-3 * ranges[:, None] * tangents) - places)
        normal = np.arctan2(du, -dv)
        self._directions = (normal / np.pi * DIRECTIONS).round().astype(int) % DIRECTIONS
        ahead, (x, y, _) = self.lidar_to_camera[2, :3], points.T
        self._skews = (
            np.arctan2(y * ahead[0] - x * ahead[1], points[:, :2] @ ahead[:2])[:, None] * ahead
        )
        aside = 1 - (points @ ahead / ranges) ** 2
        self._spread = np.hypot(spread, np.hypot(_PLACE_ERROR_M, _SKEW_ERROR_M * aside) / ranges)
        self._weights = weights.astype(np.float32)
        height, width = self.picture.shape
        shares = (places / [[width], [height]]).clip(0, 0.999)[:: 1 if width > height else -1]
        long, short = (shares * np.array(TILES)[:, None]).astype(int)
        self._tiles = long * TILES[1] + short
