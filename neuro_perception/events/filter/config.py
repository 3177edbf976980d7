"""Settings of event ingestion."""

from collections.abc import Sequence
from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.sensors.events import MAX_SENSOR_SIDE
from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class IngestConfig(Settings):
    """How a camera's events are cleaned. Each field is a ROS parameter of the same name."""

    roi: tuple[int, int, int, int] = setting(
        (0, 0, 0, 0),
        "x, y, width and height in sensor pixels; a size of 0 runs to the edge.",
        limits=(0, MAX_SENSOR_SIDE),
    )
    flip_x: bool = setting(False, "Mirror left and right, after the roi.")
    flip_y: bool = setting(False, "Mirror top and bottom, after the roi.")
    rotation_deg: int = setting(0, "Clockwise, after the flips: 0, 90, 180 or 270.")
    max_rate: float = setting(
        1e7, "Events a second; beyond it they are shed evenly.", limits=(1e3, 1e9)
    )
    min_support: float = setting(
        2.0,
        "Recent neighbouring events that an event needs; 0 turns this off.",
        limits=(0.0, 1000.0),
    )
    max_half_life_s: float = setting(
        0.015, "An event's support halves in this time, or sooner in noise.", limits=(0.004, 0.25)
    )
    refractory_s: float = setting(
        0.0, "A pixel's repeats within this are dropped; 0 for none.", limits=(0.0, 0.25)
    )
    hot_pixel_hz: float = setting(
        100.0, "A pixel that fires alone at this rate is muted; 0 for never.", limits=(0.0, 1e4)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rotation_deg not in (0, 90, 180, 270):
            raise InputError(f"rotation_deg must be 0, 90, 180 or 270, not {self.rotation_deg}")

    def turned(self, angular: Sequence[float]) -> tuple[float, ...]:
        """An angular velocity in the sensor's optical frame, as the image's camera has it."""
        x, y, z = angular
        if self.flip_x:  # A mirror reverses the turns about the other two axes.
            y, z = -y, -z
        if self.flip_y:
            x, z = -x, -z
        for _ in range(self.rotation_deg // 90):
            x, y = -y, x
        return x, y, z
