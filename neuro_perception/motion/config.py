"""Settings of motion detection."""

from dataclasses import dataclass

from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class MotionConfig(Settings):
    """Each field is a ROS parameter of the same name."""

    field_of_view_deg: float = setting(
        60.0, "Across the image; used where there is no CameraInfo.", limits=(10.0, 150.0)
    )
    camera_frame: str = setting("", "The image's optical frame; empty for that of the events.")
    max_side: int = setting(
        400, "A larger image is shrunk by a whole factor to fit this.", limits=(64, 1024)
    )
    threshold: float = setting(
        22.0, "Of the direction-selective neurons; lower finds more.", limits=(5.0, 1000.0)
    )
    nearest_m: float = setting(
        2.5, "Still things are taken to be at least this far, given odometry.", limits=(0.1, 1e3)
    )
    warning_s: float = setting(
        0.45, "Something looms once contact is this close; 0 for never.", limits=(0.0, 0.7)
    )
