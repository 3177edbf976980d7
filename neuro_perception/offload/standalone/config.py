"""Settings of a board that stands alone."""

from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.settings import Settings, setting

# The decoder's name for each, and its lasers.
VELODYNES = {
    "vlp-16": ("VLP16", 16),
    "hdl-64e-s1": ("HDL64E_S1", 64),
    "hdl-64e-s2": ("HDL64E_S2", 64),
    "hdl-64e-s3": ("HDL64E_S3", 64),
}


@dataclass(frozen=True, kw_only=True)
class StandaloneConfig(Settings):
    """Which LiDAR to hear, and how many of its images to keep."""

    velodyne: str = setting("vlp-16", "The LiDAR.", choices=tuple(VELODYNES))
    lasers: str = setting("", "The LiDAR's own calibration, as ROS YAML. An HDL-64E needs one.")
    udp_port: int = setting(2368, "Where its packets arrive; 0 for any port.", limits=(0, 65535))
    keep: int = setting(100, "Only the newest images are kept; 0 for all.", limits=(0, 1_000_000))
    in_flight: int = setting(3, "Sweeps that may be under way at one time.", limits=(1, 4))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.velodyne != "vlp-16" and not self.lasers:
            raise InputError("each HDL-64E has its own calibration: give it with --lasers YAML")
