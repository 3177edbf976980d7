"""The types of clouds, calibrations and transforms, and which TF topics count."""

from neuro_perception.messages.livox import LIVOX_TYPES

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
POINT_TYPES = CLOUD_TYPE, *LIVOX_TYPES
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


def own_tf_topics(topics: list[str], sensor: str) -> set[str]:
    """Robots with a namespace each share frame names, so keep to that of one sensor's topic."""
    found = {name for name in topics if name.rpartition("/")[2] in ("tf", "tf_static")} or {*topics}
    own = {name for name in found if sensor.startswith(name.rpartition("/")[0] + "/")}
    return own if any(name.rpartition("/")[0] for name in own) else found


def is_static(topic: str) -> bool:
    """Whether a TF topic's transforms hold at all times."""
    return "static" in topic.rpartition("/")[2]
