"""Turns a vehicle's IMU and odometry into the camera's frame."""

import numpy as np

from neuro_perception.messages.ego import Velocities
from neuro_perception.motion.ego import EgoMotion
from neuro_perception.sensors.transforms import Matrix, TransformTree

_IMU_LASTS_US = 100_000


class Vehicle:
    """Odometry's turn is used only while no IMU's comes. Call `forget` when `tree` changes."""

    def __init__(self) -> None:
        self.tree = TransformTree()
        self._poses: dict[tuple[str, str], Matrix] = {}
        self._imu_us: int | None = None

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
        has_imu = self._imu_us is not None and abs(time_us - self._imu_us) < _IMU_LASTS_US
        if reading.linear is None or not has_imu:
            ego.gyro.add(time_us, angular.tolist())
        self._imu_us = time_us if reading.linear is None else self._imu_us
