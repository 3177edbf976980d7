"""The `vehicle` section of a config file."""

import re
from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.nodes.config import ROS_NAME, Versioned
from neuro_perception.nodes.rviz_view import VIEWS
from neuro_perception.settings import setting

NONE = "none"
MAX_CAMERAS = 8
TOPICS = "points", "camera_info", "image", "odom", "events", "event_camera_info", "imu", "tf"
# Those that may be lists, each with the one that says how many cameras there are.
LISTS = dict.fromkeys(("camera_info", "image"), "camera_info")
LISTS |= dict.fromkeys(("events", "event_camera_info", "imu"), "events")
_TOPIC = re.compile(r"[\w/]+", re.ASCII)  # A ROS 1 bag may have /camera/0/image.


@dataclass(frozen=True, kw_only=True)
class VehicleConfig(Versioned):
    """Which nodes start, and what they listen to."""

    platform: str = setting(NONE, "A preset for the vehicle.", choices=(NONE, "drone", "car"))
    lidar: str = setting(
        NONE,
        "A preset for the LiDAR and its driver.",
        choices=(NONE, "velodyne", "velodyne-vlp32c", "ouster", "livox", "hesai", "robosense"),
    )
    event_camera: str = setting(
        NONE,
        "A preset for the event camera and its driver.",
        choices=(NONE, "prophesee", "inivation", "dvs"),
    )
    namespace: str = setting("", "Namespace of the nodes and of their outputs.")
    points: str = setting("", "The LiDAR's PointCloud2 or Livox topic; none for no depth.")
    camera_info: str = setting("", "The CameraInfo topic of each camera.")
    image: str = setting("", "The Image or CompressedImage topic of each camera, or none.")
    odom: str = setting("", "The Odometry topic, or none.")
    events: str = setting("", "The topic of each event camera; none for no event nodes.")
    event_camera_info: str = setting("", "The CameraInfo topic of each event camera, or none.")
    imu: str = setting("", "The Imu topic for each event camera, or none.")
    tf: str = setting("/tf", "TF's topic. Static transforms are on the same with _static.")
    use_sim_time: bool = setting(False, "Follow /clock, as when a bag plays.")
    bag: str = setting("", "A bag to play, in simulated time. All nodes end with it.")
    respawn: bool = setting(True, "Start a node again when it dies.")
    rviz: str = setting(
        "false",
        "Also start RViz, with this view.",
        choices=("false", "true", *VIEWS),
    )
    fixed_frame: str = setting("", "RViz's frame; empty for base_link, or else the LiDAR's.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.namespace.strip("/") and not ROS_NAME.fullmatch(self.namespace.rstrip("/")):
            raise InputError(f"namespace must be a ROS name, not {self.namespace!r}")
        for name in TOPICS:
            topics = self.topics(name)
            if not all(map(_TOPIC.fullmatch, topics)):
                raise InputError(f"{name} must name ROS topics, not {getattr(self, name)!r}")
            most = MAX_CAMERAS if name in LISTS else 1
            if len(topics) > most:
                raise InputError(f"{name} takes at most {most} topic(s), not {len(topics)}")
            if len(topics) > 1 and len(topics) != len(self.topics(LISTS[name])):
                raise InputError(f"{name} must have one topic, or one for each of {LISTS[name]}")
            if name in LISTS.values() and len(set(topics)) < len(topics):
                raise InputError(f"{name} has a topic twice")

    def topics(self, name: str) -> list[str]:
        """Full names, or `none`. Commas or spaces part those of several cameras."""
        words = re.findall(r"[^\s,]+", getattr(self, name))
        return [word if word == NONE else self.resolved(word) for word in words]

    def pushed_into(self, parent: str) -> str:
        """The namespace under a parent launch file's, which may have pushed this very one."""
        own, parent = self.resolved("").rstrip("/"), parent.rstrip("/")
        if self.namespace.startswith("/"):
            return self.namespace
        return parent if parent.endswith(own) else parent + own

    def resolved(self, name: str) -> str:
        """A name that does not start with a slash is in the namespace."""
        full = name if name.startswith("/") else f"{self.namespace}/{name}"
        return "/" + "/".join(filter(None, full.split("/")))
