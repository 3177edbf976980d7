"""Finds topics by type."""

from collections.abc import Mapping

from neuro_perception.errors import InputError
from neuro_perception.recordings.bags.storage import Topic

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


def points_topic(topics: Mapping[str, Topic], wanted: str | None) -> str:
    """The topic of sweeps."""
    advice = "raw packets and a driver's own types must go through the driver first"
    return choose_topic(topics, CLOUD_TYPE, wanted, "--points-topic", advice)


def camera_info_topic(topics: Mapping[str, Topic], wanted: str | None) -> str:
    """The topic of the camera's calibration."""
    advice = "give a camera YAML with --camera"
    return choose_topic(topics, CAMERA_INFO_TYPE, wanted, "--camera-info-topic", advice)


def tf_topics(topics: Mapping[str, Topic], points: str) -> set[str]:
    """The topics of transforms. Robots with a namespace each share frame names: keep to one."""
    found = {name for name, topic in topics.items() if topic.type in TF_TYPES}
    found = {name for name in found if name.rpartition("/")[2] in ("tf", "tf_static")} or found
    own = {name for name in found if points.startswith(name.rpartition("/")[0] + "/")}
    return own if any(name.rpartition("/")[0] for name in own) else found


def is_static(topic: str) -> bool:
    """Whether a TF topic's transforms hold at all times."""
    return "static" in topic.rpartition("/")[2]


def choose_topic(
    topics: Mapping[str, Topic], kind: str, wanted: str | None, flag: str, advice: str
) -> str:
    """The topic of a type that is `wanted`, or its only one."""
    candidates = sorted(name for name, topic in topics.items() if topic.type == kind)
    short, listed = kind.rpartition("/")[2], ", ".join(candidates)
    if not candidates:
        present = [f"{name} ({topics[name].type})" for name in sorted(topics)]
        listed = ", ".join(present[:20]) + (", ..." if len(present) > 20 else "")
        raise InputError(f"the bag has no {short} messages ({advice}); it has {listed}")
    if wanted:
        for name in candidates:
            if name.strip("/") == wanted.strip("/"):
                return name
        raise InputError(f"the bag has no {short} messages on {wanted}; it has them on {listed}")
    if len(candidates) > 1:
        raise InputError(f"the bag has several {short} topics; choose one with {flag}: {listed}")
    return candidates[0]
