"""The IMU inside an iniVation camera, which its drivers publish with no transform."""

from collections.abc import Sequence
from typing import NamedTuple

from neuro_perception.sensors.transforms import TransformTree


class BuiltinImu(NamedTuple):
    """As one driver sends it."""

    frame: str
    signs: tuple[int, int, int]  # Of its axes, in the sensor's optical frame.
    is_mislabelled: bool  # Its frame is another thing's, so TF would mislead.

    def stands_in(self, tree: TransformTree, camera_frame: str, imu_frame: str) -> bool:
        """Whether readings in `imu_frame` are this IMU's, and TF has nothing better."""
        return imu_frame.lstrip("/") == self.frame and (
            self.is_mislabelled or not tree.has(camera_frame, imu_frame, 0, 0)
        )

    def optical(self, angular: Sequence[float]) -> tuple[float, ...]:
        return tuple(sign * rate for sign, rate in zip(self.signs, angular, strict=True))


LIBCAER = BuiltinImu("imu", (-1, 1, -1), is_mislabelled=False)  # The chip's own axes.
DVS = BuiltinImu("base_link", (1, 1, 1), is_mislabelled=True)
BUILTIN_IMUS = {"libcaer_driver": LIBCAER, "rpg_dvs_ros": DVS}
