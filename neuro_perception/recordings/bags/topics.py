"""Finds topics by type."""

from collections.abc import Mapping
from functools import partial

from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE
from neuro_perception.messages.inputs import ODOMETRY_TYPE, TF_TYPES, own_tf_topics
from neuro_perception.messages.picture import PICTURE_TYPES, is_picture_topic, picture_topics
from neuro_perception.messages.point_cloud import POINT_TYPES
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.storage import Topic
from neuro_perception.recordings.frames import Choices


def points_topic(topics: Mapping[str, Topic], wanted: str | None) -> str:
    """The topic of sweeps."""
    advice = "raw packets must go through the driver first"
    return choose_topic(topics, POINT_TYPES, wanted, "--points-topic", advice)


def camera_info_topic(topics: Mapping[str, Topic], wanted: str | None) -> str:
    """The topic of the camera's calibration."""
    advice = "give a camera YAML with --camera"
    return choose_topic(topics, CAMERA_INFO_TYPE, wanted, "--camera-info-topic", advice)


def image_topic(
    topics: Mapping[str, Topic], info: str | None, choices: Choices, notes: Notes
) -> str | None:
    """The topic of the camera's pictures: the one beside its `info`, or the only camera's."""
    if choices.image_topic == "none":
        return None
    if choices.image_topic:
        return choose_topic(topics, PICTURE_TYPES, choices.image_topic, "", "omit --image-topic")
    types = {name: topic.type for name, topic in topics.items()}
    cameras = sum(kind == CAMERA_INFO_TYPE for kind in types.values())
    found = picture_topics(types, info or "", choices.image, is_only_camera=cameras <= 1)
    if not found and (others := sorted(filter(partial(is_picture_topic, types), types))):
        notes.remark(f"using no image; choose one with --image-topic: {', '.join(others)}")
    return found[0] if found else None


def odom_topic(topics: Mapping[str, Topic], choices: Choices, notes: Notes) -> str | None:
    """The topic of odometry: `/odom`, or the only one."""
    if choices.odom_topic == "none":
        return None
    if choices.odom_topic:
        return choose_topic(topics, ODOMETRY_TYPE, choices.odom_topic, "", "omit --odom-topic")
    if not choices.rig.deskew and choices.rig.livox_sweeps == 1:
        return None
    found = sorted(name for name, topic in topics.items() if topic.type == ODOMETRY_TYPE)
    found = [name for name in found if name.strip("/") == "odom"] or found
    if len(found) > 1:
        notes.remark(f"using no odometry; choose one with --odom-topic: {', '.join(found)}")
    return found[0] if len(found) == 1 else None


def tf_topics(topics: Mapping[str, Topic], points: str) -> set[str]:
    """The topics of transforms."""
    return own_tf_topics([name for name, each in topics.items() if each.type in TF_TYPES], points)


def choose_topic(
    topics: Mapping[str, Topic],
    kind: str | tuple[str, ...],
    wanted: str | None,
    flag: str,
    advice: str,
) -> str:
    """The topic of a type that is `wanted`, or its only one."""
    kinds = (kind,) if isinstance(kind, str) else kind
    candidates = sorted(name for name, topic in topics.items() if topic.type in kinds)
    short, listed = kinds[0].rpartition("/")[2], ", ".join(candidates)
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
