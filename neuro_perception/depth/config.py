"""Settings of the depth pipeline as a whole."""

from dataclasses import dataclass
from typing import NamedTuple

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class ObstacleConfig(Settings):
    """Each field is a ROS parameter of the same name."""

    obstacle_frame: str = setting(
        "", "A frame on the vehicle with z up, for the obstacles; empty for the LiDAR's."
    )
    obstacle_range: float = setting(
        20.0, "Farther obstacles are left out (m).", limits=(1.0, 100.0)
    )
    obstacle_band: tuple[float, float] = setting(
        (-3.0, 1.0), "The lowest and highest z of obstacles (m).", limits=(-100.0, 100.0)
    )
    obstacle_min_height: float = setting(
        0.2, "Points closer to the ground count as ground (m); 0 keeps them all.", limits=(0.0, 5.0)
    )
    obstacle_voxel: float = setting(
        0.1, "The obstacles have one point in each cube of this side (m).", limits=(0.01, 2.0)
    )
    obstacles_all_round: bool = setting(
        False, "Also give the obstacles and the scan outside the camera's view, from the LiDAR."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.obstacle_band[0] >= self.obstacle_band[1]:
            raise InputError(f"obstacle_band must rise, and not be {list(self.obstacle_band)}")


@dataclass(frozen=True, kw_only=True)
class SyncConfig(Settings):
    """What is done to a sweep before depth. Each field is a ROS parameter of the same name."""

    max_wait_s: float = setting(
        0.05, "Longest that a sweep waits for its image and odometry.", limits=(0.0, 0.5)
    )
    deskew: bool = setting(True, "Undo the motion within a sweep, given odometry and point times.")
    livox_sweeps: int = setting(
        5, "Livox sweeps to accumulate; needs odometry or a standing vehicle.", limits=(1, 20)
    )
    image_offset_s: float = setting(
        0.0, "Added to the images' stamps, to bring them to the LiDAR's clock.", limits=(-1e5, 1e5)
    )
    lidar_frame: str = setting(
        "", "The LiDAR's own frame, if the cloud is in another; empty to look for it in TF."
    )
    lidar_position: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0),
        "Without TF: the LiDAR's x, y and z in the cloud's frame (m).",
        limits=(-100.0, 100.0),
    )
    drop_lone_returns: bool = setting(True, "Drop the lone returns of dust, rain and spray.")
    body_box: tuple[float, float, float, float, float, float] = setting(
        (0.0,) * 6,
        "Masks the vehicle's own returns: the lowest x, y, z, then the highest, in the cloud (m).",
        limits=(-100.0, 100.0),
    )
    alignment_period_s: float = setting(
        10.0, "Time between calibration checks; 0 turns them off.", limits=(0.0, 3600.0)
    )
    correct_alignment: bool = setting(
        False, "Turn the projection by the calibration check's estimate when it is misaligned."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = self.body_box[:3], self.body_box[3:]
        if any(self.body_box) and any(a >= b for a, b in zip(low, high, strict=True)):
            raise InputError(f"body_box must end above its start on each axis, not {high}")


class DepthSettings(NamedTuple):
    """A strict pipeline waits for late messages only as long as a vehicle can."""

    depth: DepthConfig = DepthConfig()
    sync: SyncConfig = SyncConfig()
    obstacles: ObstacleConfig = ObstacleConfig()
    is_strict: bool = False
