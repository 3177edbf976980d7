"""Turns a vehicle's IMU and odometry into the camera's frame."""

import numpy as np

from neuro_perception.messages.ego import Velocities
from neuro_perception.motion.ego import EgoMotion
from neuro_perception.sensors.transforms import Matrix, TransformTree


class Mountings:
    """Call `forget` when `tree` changes."""

    def __init__(self) -> None:
        self.tree = TransformTree("/tf_static")
        self._poses: dict[tuple[str, str], Matrix] = {}

    def forget(self) -> None:
        """Look the mountings up again."""
        self._poses = {}

    def tell(self, ego: EgoMotion, reading: Velocities, camera_frame: str) -> None:
        """Pass one reading on, or raise `InputError`."""
        key, time_us, poses = (
            (camera_frame, reading.frame_id),
            reading.stamp_ns // 1000,
            self._poses,
        )
        if key not in poses:
            poses[key] = self.tree.lookup(*key, reading.stamp_ns)
        rotation, origin = poses[key][:3, :3], poses[key][:3, 3]
        with np.errstate(all="ignore"):  # `ego` refuses what is not finite.
            angular = rotation @ reading.angular
            if reading.linear is not None:
                linear = rotation @ reading.linear - np.cross(angular, origin)
                ego.velocity.add(time_us, linear.tolist())
        (ego.gyro if reading.linear is None else ego.odometry_turn).add(time_us, angular.tolist())
