"""What the LiDAR's band says about its surroundings: where it ends, and where the ground is."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import Dense, Image
from neuro_perception.depth.completion.view import Projection, View
from neuro_perception.sensors.transforms import optical_mount

_GROUND_SAMPLES = 400
_GROUND_TRIES = 96
_LEAST_UPRIGHT = np.cos(np.radians(35))  # Of the ground's normal, in the image.
_ELEVATION_SAMPLES = 8000


class Ground(NamedTuple):
    """A plane as `inverse depth = plane . (x/z, y/z, 1)`, and the share of low returns on it."""

    plane: Image
    share: float


@dataclass(frozen=True, eq=False)
class Band:
    """A completed sweep, turned so that its rings run across the image and y is down."""

    sparse: Image
    depth: Image
    confidence: Image
    rays: Image  # x/z and y/z of each pixel
    reach: int  # Of `FillReport`
    to_lidar: Image  # 3x4, from the axes of `rays`
    sweep: Image | None  # All returns in the LiDAR's frame, if they are known

    def elevations(self, points: Image) -> Image:
        """In degrees at the LiDAR, of points in the image's axes. Up is the image's."""
        return self._upwards(
            np.einsum("ij,kj->ik", points, self.to_lidar[:, :3]) + self.to_lidar[:, 3]
        )

    def highest(self, in_view: Image) -> float:
        """The elevation of the top ring. Often it hits something only outside the view."""
        if self.sweep is not None:
            few = self.sweep[:: len(self.sweep) // _ELEVATION_SAMPLES | 1]
            few = few[(np.abs(few) < 1e4).all(axis=1) & few.any(axis=1)]
            if len(few):
                return float(max(np.quantile(self._upwards(few), 0.999), np.median(in_view)))
        return float(np.quantile(in_view, 0.98))

    def points_at(self, y: NDArray[Any], x: NDArray[Any], depth: Image) -> Image:
        """In the image's axes."""
        points: Image = np.c_[self.rays[y, x], np.ones_like(depth)] * depth[:, None]
        return points

    def _upwards(self, points: Image) -> Image:
        sign = np.float32(-1 if self.to_lidar[2, 1] > 0 else 1)
        angles: Image = np.degrees(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))
        return sign * angles


def make_band(
    view: View,
    sparse: Image,
    dense: Dense,
    projection: Projection | None = None,
    sweep: Image | None = None,
) -> Band:
    """`sparse` and `dense` are turned already. With no projection, the LiDAR is at the camera."""
    rays, to_lidar = view.rays, np.linalg.inv(optical_mount(0.0, (0, 0, 0)))[:3]
    if projection is not None:
        to_lidar = np.linalg.inv(np.r_[projection.matrix, [[0, 0, 0, 1]]])[:3]
        if turns := projection.quarter_turns:
            signs = np.array([turns, -turns], np.float32)
            rays = np.rot90(rays, turns)[..., ::-1] * signs
            to_lidar[:, :2] = to_lidar[:, 1::-1] * signs
    report, depth, confidence = dense
    return Band(sparse, depth, confidence, rays, report.reach, to_lidar.astype(np.float32), sweep)


def find_ground(band: Band) -> Ground:
    """The level plane with most of the low returns on it and few under it; zeros for none."""
    none = Ground(np.zeros(3, np.float32), 0.0)
    y, x = np.divmod(np.flatnonzero(band.sparse > 0), band.sparse.shape[1])
    # By rows and not by count, since dense rings at the horizon would outvote the near ground.
    first = np.searchsorted(y, (y[0] + y[-1]) // 2) if len(y) else 0
    chosen = np.linspace(first, len(y) - 1, min(_GROUND_SAMPLES, len(y))).astype(int)
    y, x = y[chosen], x[chosen]
    points = band.points_at(y, x, band.sparse[y, x]).astype(np.float64)
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < 30:
        return none
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, _GROUND_TRIES))]
    normals = np.cross(b - a, c - a)
    normals *= (np.sign(normals[:, 1]) / (np.linalg.norm(normals, axis=1) + 1e-12))[:, None]
    heights = (normals * a).sum(axis=1)
    under = np.einsum("ij,kj->ik", normals, points) - heights[:, None]
    slack = 0.02 + 0.006 * points[:, 2]
    is_on = np.abs(under) < slack
    votes = is_on.sum(axis=1) - 2 * (under > 3 * slack).sum(axis=1)
    votes[(normals[:, 1] < _LEAST_UPRIGHT) | (heights < 0.05)] = 0
    if votes[best := votes.argmax()] < 0.1 * len(points):
        return none
    on = points[is_on[best]]
    plane = np.linalg.lstsq(on / on[:, 2:], 1 / on[:, 2], rcond=None)[0]
    if plane[1] <= _LEAST_UPRIGHT * np.linalg.norm(plane):
        return none
    return Ground(plane.astype(np.float32), len(on) / len(points))
