"""Settings for the sensors beside the LiDAR."""

from dataclasses import dataclass

from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class SyncConfig(Settings):
    """What odometry and pictures do to a sweep. Each field is a ROS parameter of the same name."""

    deskew: bool = setting(True, "Undo the motion within a sweep, given odometry and point times.")
    livox_sweeps: int = setting(
        5, "Sweeps of a Livox that odometry joins into one.", limits=(1, 20)
    )
    correct_alignment: bool = setting(
        False, "Turn the projection by the calibration check's estimate when it is misaligned."
    )
