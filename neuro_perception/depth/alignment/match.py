"""How well one frame's edges line up under a calibration, and under others near it."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.evidence import HIDING_CELL, Evidence
from neuro_perception.depth.alignment.image_edges import DIRECTIONS, LEVELS
from neuro_perception.depth.alignment.kernels import Probes, score_edges
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.view import View
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix, quaternion_of

Floats = NDArray[Any]

# Pitch, yaw and roll, in degrees.
COARSE_STEPS = np.linspace(-4, 4, 33), np.linspace(-4, 4, 33), np.linspace(-4.2, 4.2, 13)
_COARSE_BLUR_DEG = 0.15
TILES = 12, 4  # Along the image's longer side, and its shorter.
PLACE_ERROR_M = 0.015  # Of a good calibration's translation.
_SKEW_ERROR_M = 0.13  # What the vehicle may travel while the LiDAR turns by one radian.
_OPEN_RANGE_M = 8.0


def moves_of(steps: Floats) -> Floats:
    """(N, 4, 4) from rows of a rotation vector in degrees and, if given, a shift in metres."""
    steps = np.atleast_2d(steps)
    turns = np.radians(steps[:, :3])
    angles = np.linalg.norm(turns, axis=1)[:, None, None] / np.pi
    cross = np.cross(np.eye(3), turns[:, None])
    moves = np.tile(np.eye(4), (len(steps), 1, 1))
    moves[:, :3, :3] += np.sinc(angles) * cross + np.sinc(angles / 2) ** 2 / 2 * cross @ cross
    moves[:, : steps.shape[1] - 3, 3] = steps[:, 3:]
    return moves


def step_of(move: Matrix) -> Floats:
    """The inverse of `moves_of`, for one."""
    quaternion = quaternion_of(move)
    quaternion = quaternion * np.copysign(1, quaternion[3])
    half = np.arctan2(np.linalg.norm(quaternion[:3]), quaternion[3])
    return np.asarray(np.r_[np.degrees(2 * quaternion[:3] / np.sinc(half / np.pi)), move[:3, 3]])


def grid_of(*axes: Floats) -> Floats:
    """Every combination of the axes' values, one a row. The last axis changes fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


class Match:
    """A frame through a camera at a pose, which are the frame's own unless others are given."""

    def __init__(
        self,
        frame: Evidence,
        pose: Matrix | None = None,
        camera: Camera | None = None,
        most: int = 2000,
        margin_deg: float = 2.0,
        is_quick: bool = False,
    ) -> None:
        """It takes the `most` strongest edges in view. A quick one keeps those that are hidden."""
        self.frame = frame
        self.pose = frame.lidar_to_camera if pose is None else pose
        self.camera = camera or frame.camera
        view = View(self.camera, DepthConfig(image=frame.geometry))
        height, width = frame.picture.shape
        corner = np.array([0, 0, 0.5, 0.5])
        intrinsics = ((view.intrinsics + corner) / frame.binning - corner).astype(np.float32)
        self._projection = replace(
            view.projection(np.eye(4)), width=width, height=height, intrinsics=intrinsics
        )
        self._focal = float(intrinsics[:2].mean())
        edges = frame.edges
        at = np.flatnonzero(self._is_inside(self.pixels(edges.points), margin_deg))
        if not is_quick:
            at = at[~self._is_hidden(edges.points[at])]
        at = at[: most if frame.maps else 0]
        places = self.pixels(edges.points[at])
        shares = (places / [[width], [height]]).clip(0, 0.999)[:: 1 if width > height else -1]
        long, short = (shares * np.array(TILES)[:, None]).astype(int)
        tiles = long * TILES[1] + short
        order = np.argsort(tiles, kind="stable")
        self.edges = edges.take(at[order])
        self._tiles = tiles[order]
        self._describe_edges(places[:, order])

    @cached_property
    def coarse(self) -> Floats:
        """(turns, tiles): the scores on the grid of `COARSE_STEPS`."""
        return self.scores(moves_of(grid_of(*COARSE_STEPS)), _COARSE_BLUR_DEG, by_tile=True)

    def pixels(self, points: Floats) -> Floats:
        """2 x N places in the frame's picture; NaN if not in front."""
        (fx, fy, cx, cy), lens = self._projection.intrinsics, self._projection.lens
        matrix = (self._projection.matrix @ self.pose).astype(points.dtype)
        with np.errstate(all="ignore"):
            x, y, z = matrix[:, :3] @ points.T + matrix[:, 3:]
            x, y = x / z, y / z
            x = np.where((z > 0) & (x * x + y * y < lens.max_radius**2), x, np.nan)
            x, y = lens.distort(x, y)
            return np.stack([fx * x + cx, fy * y + cy])

    def count_returns(self) -> int:
        """How many of the frame's returns fall inside the image."""
        return int(self._is_inside(self.pixels(self.frame.returns), 0).sum())

    def scores(
        self,
        moves: Floats,
        blur_deg: float = 0.0,
        place_m: float = PLACE_ERROR_M,
        skew_m: float = 0.0,
        by_tile: bool = False,
    ) -> Floats:
        """How well the edges line up under each `move @ pose`; on request, in each tile.

        Edges are blurred as if the angles were known to `blur_deg` and the camera's place to
        `place_m`. `skew_m` is how far the camera advanced while the LiDAR turned by one radian.
        """
        tiles = math.prod(TILES) if by_tile else 1
        maps = self.frame.maps
        if not maps or not len(self._tiles):
            return np.zeros((len(moves), tiles) if by_tile else len(moves), np.float32)
        metres = np.hypot(place_m, _SKEW_ERROR_M * self._aside)
        spread = np.hypot(self.edges.spread, metres / self._ranges).clip(math.radians(blur_deg))
        levels = np.log2(spread * self._focal / 0.9).round().clip(0, LEVELS - 1).astype(int)
        probes = Probes(
            self.edges.points - skew_m * self._skews,
            0.5**levels,
            maps.pitches[levels],
            maps.firsts[levels, self._maps],
            self._weights,
            self._tiles,
        )
        poses = self._projection.matrix @ (moves.reshape(-1, 4) @ self.pose).reshape(-1, 4, 4)
        scores = score_edges(self._projection, probes, maps.values, poses, tiles)
        return scores if by_tile else scores[:, 0]

    def _is_inside(self, pixels: Floats, margin_deg: float) -> NDArray[np.bool_]:
        half = np.array(self.frame.picture.shape[::-1])[:, None] / 2
        reach = half + math.radians(margin_deg) * self._focal
        return np.asarray((np.abs(pixels - half) < reach).all(axis=0))

    def _is_hidden(self, edges: Floats) -> NDArray[np.bool_]:
        """The LiDAR sees past things that hide an edge from the camera."""
        points = np.r_[edges, self.frame.returns]
        pixels = self.pixels(points)
        is_kept = self._is_inside(pixels, 2)
        is_kept[: len(edges)] = True
        cells = np.floor(pixels[:, is_kept] / (self._focal * HIDING_CELL))
        _, cell = np.unique((1 << 16, 1) @ np.nan_to_num(cells), return_inverse=True)
        ranges = np.linalg.norm(points[is_kept], axis=1)
        nearest = np.full(len(ranges), np.inf, ranges.dtype)
        np.minimum.at(nearest, cell, ranges)
        return np.asarray(nearest[cell] < 0.75 * ranges)[: len(edges)]

    def _describe_edges(self, places: Floats) -> None:
        points, normals, _, weights, is_signed = self.edges
        self._ranges = np.linalg.norm(points, axis=1)
        # The direction along an edge survives projection. The one across it does not.
        du, dv = np.nan_to_num(self.pixels(points + 3e-3 * np.cross(points, normals)) - places)
        across = np.arctan2(-du, dv)
        outline_maps = (across / np.pi * DIRECTIONS).round().astype(int) % DIRECTIONS
        quarters = (across / np.pi * 2).round().astype(int) % 4
        self._maps = np.where(is_signed, DIRECTIONS + quarters % 2, outline_maps)
        self._weights = np.where(is_signed & (quarters >= 2), -weights, weights)
        ahead, (x, y, _) = self.pose[2, :3], points.T
        turned = np.arctan2(y * ahead[0] - x * ahead[1], points[:, :2] @ ahead[:2])
        self._skews = turned[:, None] * ahead
        # Nothing drives fast among things that are all close by.
        self.pace = min(float(np.median(np.r_[self._ranges, 0])) / _OPEN_RANGE_M, 1) ** 2
        self._aside = self.pace * (1 - (points @ ahead / self._ranges) ** 2)
