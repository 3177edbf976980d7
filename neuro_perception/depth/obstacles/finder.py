"""From a depth image and its sweep to the obstacles."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.completer import DepthImage, thin_cloud
from neuro_perception.depth.completion.reference.project import transform
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.depth.obstacles.ground import Cloud, PolarGrid
from neuro_perception.depth.obstacles.lone import Returns
from neuro_perception.runtime.native import library
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix

_MIN_CONFIDENCE = 0.95
_SPACING_DEG = 0.35
_BODY_REACH_M = 3.0  # Nearer returns above or below the view may be the vehicle's own.


class Obstacles(NamedTuple):
    """In the frame that they were asked for."""

    points: Image  # (N, 4): x, y, z and confidence
    ranges: Image  # One for each beam, from -pi on: infinite where free, and NaN where unseen
    max_range: float


def find_obstacles(
    image: DepthImage,
    returns: Returns,
    lidar_to_camera: Matrix,
    lidar_to_frame: Matrix,
    config: ObstacleConfig,
    min_depth: float,
) -> Obstacles:
    """The frame has z up.

    The `returns` count too: the image leaves out what is doubtful, or hidden from the camera.
    """
    image = image.unextended()  # A guessed floor must not clear space.
    if config.obstacles_all_round:
        own, others = Cloud(*returns, lidar_to_frame, min_depth), []
    else:
        own, unseen = (
            Cloud(returns.points.take(at, axis=0), returns.confidence[at], lidar_to_frame)
            for at in _in_and_out_of_view(returns.points, lidar_to_camera, image.camera, min_depth)
        )
        # The camera may see a bearing's far part, but not what stands before it.
        others = [unseen._replace(opens_bearings=False)]
    pixels = thin_cloud(image.camera, image.depth, image.confidence, _MIN_CONFIDENCE, _SPACING_DEG)
    seen = Cloud(pixels[:, :3], pixels[:, 3], lidar_to_frame @ np.linalg.inv(lidar_to_camera))
    grid = PolarGrid(clouds := [own, seen, *others], config)
    floors = grid.ground() + np.float32(config.obstacle_min_height or -np.inf)
    confidence = np.concatenate([each.confidence for each in clouds], dtype=np.float32)
    count = library().np_pick_obstacles(
        *(grid.settings, grid.placed.ctypes.data, confidence.ctypes.data, len(confidence)),
        *(each.ctypes.data for each in (floors, grid.ranges)),
    )
    if count < 0:
        raise MemoryError
    points = grid.placed[:count].view(np.float32).reshape(-1, 4).copy()
    return Obstacles(points, grid.ranges, config.obstacle_range)


def _in_and_out_of_view(
    points: Image, pose: Matrix, camera: Camera, min_depth: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Of those ahead of the camera."""
    fx, _, cx, _, fy, cy = camera.k[:6]
    with np.errstate(all="ignore"):  # Not BLAS, whose idle threads would spin.
        x, y, z = transform(pose[:3].astype(np.float32), *np.ascontiguousarray(points.T))
        is_ahead = z >= min_depth
        is_level = is_ahead & (np.abs(fy * y / z + (cy - camera.height / 2)) < camera.height / 2)
        inside = is_level & (np.abs(fx * x / z + (cx - camera.width / 2)) < camera.width / 2)
        outside = ~inside & (is_level | is_ahead & (x * x + z * z > _BODY_REACH_M**2))
        return np.flatnonzero(inside), np.flatnonzero(outside)
