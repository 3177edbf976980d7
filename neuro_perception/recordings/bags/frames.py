"""A bag's messages, for the depth pipeline."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from neuro_perception.depth.sync.synchroniser import DepthInput, GivenRig
from neuro_perception.depth.sync.turns import come_in_parts
from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE, camera_from_info
from neuro_perception.messages.inputs import TF_TYPES, depth_input, is_static, read_transforms
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import decode, decode_sweep, message_of
from neuro_perception.recordings.bags.storage import Record
from neuro_perception.recordings.bags.topics import (
    camera_info_topic,
    image_topic,
    odom_topic,
    points_topic,
    tf_topics,
)
from neuro_perception.recordings.frames import Choices, Recording
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Transform, Transforms


def bag_recording(path: Path, choices: Choices, notes: Notes) -> Recording:
    """Frames are numbered, since stamps need not rise.

    Unless it is strict, it starts with the first camera and static transforms, however late they
    were recorded.
    """
    with contextlib.ExitStack() as cleanup:
        bag = cleanup.enter_context(Bag(path, notes))
        points = points_topic(bag.topics, choices.points_topic)
        odometry, tf = odom_topic(bag.topics, choices, notes), tf_topics(bag.topics, points)
        info = None if choices.camera else camera_info_topic(bag.topics, choices.camera_info_topic)
        ahead: list[DepthInput] = []
        count = bag.topics[points].messages
        if not choices.is_strict:
            ahead = [_first_transforms(bag, tf), *([_first_camera(bag, info)] if info else [])]
        images = image_topic(bag.topics, info or choices.camera_info_topic, choices, notes)
        if not choices.is_strict:
            first = itertools.islice(map(decode_sweep, bag.records({points})), 4)
            parts = come_in_parts(each for each in first if isinstance(each, Sweep))
            count = -(-count // (parts or 1))
            given = replace(
                choices.given(), image_topic=images, odom_topic=odometry, has_parts=bool(parts)
            )
            ahead.insert(0, _with_camera_frame(given, bag, choices))
        cleanup.pop_all()  # From here on the messages own the bag.

    def messages() -> Iterator[tuple[int, DepthInput]]:
        with bag:
            yield from ((0, each) for each in ahead)
            for record in bag.records({points, *tf, *filter(None, (info, images, odometry))}):
                if record.topic == points:
                    yield record.time_ns, decode_sweep(record)
                elif (found := _read(record, choices, notes)) is not None:
                    yield record.time_ns, found

    return Recording([f"{index:010d}" for index in range(count)], messages())


def _read(record: Record, choices: Choices, notes: Notes) -> DepthInput | None:
    """Only damage to the calibration that is in use counts as a loss."""
    uses_tf = choices.lidar_to_camera is None
    is_needed = record.type == CAMERA_INFO_TYPE or (uses_tf and record.type in TF_TYPES)
    tell = notes.loss if is_needed else notes.remark
    try:
        message = message_of(record)
        if is_needed:
            decoded, tell = message.decode(), notes.remark
            message = message._replace(decode=lambda: decoded)
        return depth_input(message)
    except InputError as error:
        tell(f"ignored a message on {record.topic}: {error}")
        return None


def _first_transforms(bag: Bag, topics: set[str]) -> Transforms:
    firsts: dict[str, Transform] = {}
    for record in bag.records(set(filter(is_static, topics))):
        with contextlib.suppress(InputError):  # It is named when the main pass reaches it.
            for each in read_transforms(decode(record), static=True).items:
                firsts.setdefault(each.child, each)
    return Transforms(tuple(firsts.values()), is_static=True)


def _first_camera(bag: Bag, topic: str) -> Camera:
    reason = "none can be read"
    for record in bag.records({topic}):
        try:
            return camera_from_info(decode(record))
        except InputError as error:
            reason = str(error)
    raise InputError(f"no usable CameraInfo on {topic}: {reason} (--camera takes a YAML instead)")


def _with_camera_frame(given: GivenRig, bag: Bag, choices: Choices) -> GivenRig:
    """A camera YAML names no frame, but even an uncalibrated CameraInfo does."""
    camera = given.camera
    if not camera or camera.frame_id or given.camera_frame or given.lidar_to_camera is not None:
        return given
    with contextlib.suppress(InputError):
        for record in bag.records({camera_info_topic(bag.topics, choices.camera_info_topic)}):
            if frame_id := decode(record).header.frame_id:
                return replace(given, camera_frame=str(frame_id))
    raise InputError(
        "the camera YAML names no TF frame: give the camera's optical frame with --camera-frame, "
        "or the transform with --lidar-to-camera"
    )
