"""A LiDAR and a camera on one rig, at one moment, with the exact truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix, optical_mount
from neuro_perception.simulation.scenes.lidar import HDL_64, Lidar
from neuro_perception.simulation.scenes.photo import photograph
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.simulation.street import CAMERA

KITTI_OFFSET = 0.27, -0.06, -0.08


@dataclass(frozen=True, eq=False)
class SimulatedFrame:
    """What the sensors gave, and what was there."""

    sweep: Sweep
    camera: Camera
    lidar_to_camera: Matrix
    image: NDArray[np.uint8]  # RGB
    depth: NDArray[np.float32]  # Exact; NaN in the sky.
    hidden_by_m: NDArray[Any]  # For each return, how far before it something opaque hides it.


def simulate_frame(
    scene: Scene,
    seed: int = 0,
    lidar: Lidar = HDL_64,
    camera: Camera = CAMERA,
    offset: ArrayLike = KITTI_OFFSET,
    light: float = 1.0,
    pose: Matrix | None = None,
) -> SimulatedFrame:
    """`offset` is the forward-looking camera's place in the LiDAR's frame, and `pose` the LiDAR's.

    Without a pose, the seed picks a viewpoint.
    """
    rng = np.random.default_rng(seed)
    pose = scene.viewpoint(rng) if pose is None else pose
    sweep, lidar_to_camera = lidar.sweep(scene, pose, rng), optical_mount(0.0, offset)
    eye = pose @ np.linalg.inv(lidar_to_camera)
    depth, image = photograph(scene, camera, eye, rng, light)
    sights = (sweep.points - np.asarray(offset)) @ pose[:3, :3].T
    reach = scene.past_glass(eye[:3, 3], sights, scene.cast(eye[:3, 3], sights))
    blocked = (1 - reach).clip(0) * np.linalg.norm(sights, axis=1)
    return SimulatedFrame(sweep, camera, lidar_to_camera, image, depth, blocked)
