"""Settings of the `depth_completion` node, beside those of its pipeline."""

from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.messages.image import ENCODINGS
from neuro_perception.sensors.transforms import Matrix, transform_matrix
from neuro_perception.settings import Settings, setting

CONFIG_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class NodeConfig(Settings):
    """Where calibration comes from and how depth is sent. Each field is a ROS parameter."""

    config_version: int = setting(CONFIG_VERSION, "Format of the parameter file.")
    encoding: str = setting(
        "32FC1", "Depth in metres (32FC1) or millimetres (16UC1).", choices=ENCODINGS
    )
    camera_file: str = setting("", "Camera YAML; empty to use CameraInfo.")
    camera_frame: str = setting("", "The camera's optical frame; empty for its calibration's own.")
    lidar_to_camera: tuple[float, ...] = setting(
        (0.0,) * 7,
        "x, y, z (m), qx, qy, qz, qw of the LiDAR in the optical frame; all 0 to use TF.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.config_version != CONFIG_VERSION:
            raise InputError(
                f"config_version is {self.config_version}, "
                f"but this release reads only version {CONFIG_VERSION}"
            )
        self.given_transform()

    def given_transform(self) -> Matrix | None:
        """`lidar_to_camera` as a matrix, or None where TF is to supply it."""
        if not any(self.lidar_to_camera):
            return None
        try:
            return transform_matrix(self.lidar_to_camera[:3], self.lidar_to_camera[3:])
        except InputError as error:
            raise InputError(f"lidar_to_camera: {error}") from error
