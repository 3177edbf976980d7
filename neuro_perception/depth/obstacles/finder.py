"""From a depth image to its obstacles."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neuro_perception.depth.completion.completer import DepthImage, thin_cloud
from neuro_perception.depth.completion.reference.project import transform
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.depth.obstacles.ground import ground_under
from neuro_perception.sensors.camera import Camera

BEAMS = 720
BEAM_RAD = 2 * math.pi / BEAMS
_MIN_CONFIDENCE = 0.95
_SPACING_DEG = 0.35


class Obstacles(NamedTuple):
    """In the frame that they were asked for."""

    points: Image  # (N, 4): x, y, z and confidence
    ranges: Image  # One for each beam, from -pi on: infinite where free, and NaN where unseen
    max_range: float


def find_obstacles(
    image: DepthImage, returns: Image, camera_to_frame: ArrayLike, config: ObstacleConfig
) -> Obstacles:
    """`camera_to_frame` takes the optical frame to one with z up.

    The `returns` count too: the image leaves out what is doubtful, or hidden from the camera.
    """
    cloud = thin_cloud(image.camera, image.depth, image.confidence, _MIN_CONFIDENCE, _SPACING_DEG)
    cloud, pose = np.concatenate([returns, cloud]), np.asarray(camera_to_frame, np.float32)
    x, y, z = transform(pose[:3], *cloud.T[:3])  # Not BLAS, whose idle threads would spin.
    distance, azimuth = np.sqrt(x * x + y * y), np.arctan2(y, x)
    beam = np.rint((azimuth + np.pi) / BEAM_RAD).astype(np.intp) % BEAMS
    ranges = np.full(BEAMS, np.nan, np.float32)
    ranges[beam] = np.inf

    kept = np.flatnonzero(distance < config.obstacle_range)
    if config.obstacle_min_height:
        ground = ground_under(distance[kept], azimuth[kept], z[kept])
        kept = kept[z[kept] > ground + config.obstacle_min_height]
    low, high = config.obstacle_band
    kept = kept[(low <= z[kept]) & (z[kept] <= high)]
    np.minimum.at(ranges, beam[kept], distance[kept])
    points = np.stack([x[kept], y[kept], z[kept], cloud[kept, 3]], axis=1)
    return Obstacles(_thinned(points, config.obstacle_voxel), ranges, config.obstacle_range)


def returns_in_view(
    points: Image, lidar_to_camera: ArrayLike, camera: Camera, min_depth: float
) -> Image:
    """As a cloud of full confidence in the optical frame."""
    pose, (fx, _, cx, _, fy, cy) = np.asarray(lidar_to_camera, np.float32), camera.k[:6]
    with np.errstate(all="ignore"):
        x, y, z = transform(pose[:3], *np.ascontiguousarray(points.T))
        inside = np.abs(fx * x / z + (cx - camera.width / 2)) < camera.width / 2
        inside &= np.abs(fy * y / z + (cy - camera.height / 2)) < camera.height / 2
        kept = np.flatnonzero(inside & (z >= min_depth) & (z < np.inf))
    kept = kept[points[kept].any(axis=1)]  # Some drivers send zeros for no return.
    return np.stack([x[kept], y[kept], z[kept], np.ones(len(kept), np.float32)], axis=1)


def _thinned(points: Image, side: float) -> Image:
    cubes = np.floor(points[:, :3] / side).astype(np.int64)
    keys = (cubes[:, 0] << 40) + (cubes[:, 1] << 20) + cubes[:, 2]
    return points[np.unique(keys, return_index=True)[1]]
