"""Settings of the obstacle cloud and the scan."""

from dataclasses import dataclass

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
        0.2, "What rises less above the ground is ground (m); 0 to keep it all.", limits=(0.0, 5.0)
    )
    obstacle_voxel: float = setting(
        0.1, "The obstacles have one point in each cube of this side (m).", limits=(0.01, 2.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.obstacle_band[0] >= self.obstacle_band[1]:
            raise InputError(f"obstacle_band must rise, and not be {list(self.obstacle_band)}")
