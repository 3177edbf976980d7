"""Where a vehicle was, and how it moved."""

from typing import NamedTuple


class Pose(NamedTuple):
    """The place of `child_frame` in `frame`, as in `nav_msgs/Odometry`."""

    stamp_ns: int
    frame: str
    child_frame: str
    position: tuple[float, ...]
    quaternion: tuple[float, ...]  # x, y, z, w
    speed: float = 0.0  # By the twist, which some sources leave at 0.


class Velocities(NamedTuple):
    """In `frame_id`. Only odometry has a linear one."""

    stamp_ns: int
    frame_id: str
    angular: tuple[float, ...]
    linear: tuple[float, ...] | None = None
