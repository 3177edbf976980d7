"""A generated robot's bag, for the benchmarks and the tests: a street, and a person's gestures."""

import contextlib
import dataclasses
import functools
import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE, camera_fields
from neuro_perception.messages.events import PACKET_TYPE
from neuro_perception.messages.inputs import TF_TYPES
from neuro_perception.messages.point_cloud import CLOUD_TYPE, cloud_fields
from neuro_perception.messages.results import header
from neuro_perception.replay.output_bag import OutputBag, message
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.events import EventBatch, Size, join_batches, join_events
from neuro_perception.sensors.transforms import Matrix, quaternion_of, turn_matrix
from neuro_perception.simulation import street
from neuro_perception.simulation.event_camera import Pixels
from neuro_perception.simulation.events import evt3_words
from neuro_perception.simulation.gesture_clips import make_clip

START_NS, SWEEP_NS, PACKET_US = 1_700_000_000 * 10**9, 10**8, 4000
POINTS, EVENTS, EVENT_FRAME = "/lidar/points", "/event_camera/events", "event_camera"
SCENES = 13
Record = tuple[int, str, Any]  # Time, topic and message.
MOUNTS = [  # Parent, child, and the child's pose.
    ("base_link", street.LIDAR_FRAME, turn_matrix((0, 0, 0), (0, 0, street.LIDAR_HEIGHT_M))),
    (street.LIDAR_FRAME, street.CAMERA.frame_id, np.linalg.inv(street.LIDAR_TO_CAMERA)),
    (street.CAMERA.frame_id, EVENT_FRAME, turn_matrix((0, 0, 0), (0.2, 0, 0))),
]


def write_bag(path: Path, *streams: Iterator[Record]) -> Path:
    with contextlib.ExitStack() as cleanup:
        bag = OutputBag(path, "", cleanup)
        for time_ns, topic, content in heapq.merge(*streams, key=lambda record: record[0]):
            bag.write(topic.lstrip("/"), time_ns, content)
        bag.finish()
    return path


def transforms(
    mounts: Sequence[tuple[str, str, Matrix]] = MOUNTS, topic: str = "/tf_static"
) -> Iterator[Record]:
    stamped = [
        header(START_NS, parent)
        | {
            "child_frame_id": child,
            "transform": {
                "translation": dict(zip("xyz", pose[:3, 3], strict=True)),
                "rotation": dict(zip("xyzw", quaternion_of(pose), strict=True)),
            },
        }
        for parent, child, pose in mounts
    ]
    yield START_NS, topic, message(TF_TYPES[0], {"transforms": stamped})


def camera_infos(
    count: int = 1, camera: Camera = street.CAMERA, topic: str = "/camera/camera_info"
) -> Iterator[Record]:
    for time_ns in range(START_NS, START_NS + count * SWEEP_NS, SWEEP_NS):
        values = header(time_ns, camera.frame_id) | camera_fields(camera)
        yield time_ns, topic, message(CAMERA_INFO_TYPE, values)


@functools.cache
def _cloud(scene: int, beams: int) -> dict[str, Any]:
    points = street.Street().sweep(3 * scene, beams).points
    fields = cloud_fields(np.c_[points, np.zeros(len(points), np.float32)])
    fields["fields"][3]["name"] = "intensity"
    return fields | {"height": beams, "width": len(points) // beams, "is_dense": False}


def sweeps(count: int, beams: int = 64, topic: str = POINTS, clock_ns: int = 0) -> Iterator[Record]:
    """At 10 Hz. `clock_ns` is what the LiDAR's clock is ahead."""
    for index in range(count):
        time_ns = START_NS + index * SWEEP_NS
        head = header(time_ns + clock_ns, street.LIDAR_FRAME)
        yield time_ns + 1, topic, message(CLOUD_TYPE, head | _cloud(index % SCENES, beams))


def gestures(
    actions: Sequence[str], starts_s: Sequence[float], size: Size
) -> tuple[EventBatch, list[tuple[str, float, float]]]:
    """A clip from each start on, and each one's label with its span."""
    parts, labels = [], []
    for action, start_s in zip(actions, starts_s, strict=True):
        clip = make_clip("validation", 3, action, "close", size)
        events = join_batches([*dataclasses.replace(clip, pixels=Pixels()).batches()])[0].events
        events["t"] += round(1e6 * start_s)
        parts.append(events)
        labels.append((action, start_s + clip.times_s[0], start_s + clip.times_s[2]))
    return EventBatch(join_events(parts), size), labels


def packets(batch: EventBatch, topic: str = EVENTS, encoding: str = "evt3") -> Iterator[Record]:
    """As a Prophesee's driver sends events that start at time 0."""
    events, (width, height) = batch.events, batch.size
    cuts = np.flatnonzero(np.diff(events["t"] // PACKET_US)) + 1
    for seq, part in enumerate(np.split(events, cuts), start=1):
        first_ns, last_ns = (START_NS + 1000 * int(each) for each in part["t"][[0, -1]])
        fields = {"width": width, "height": height, "seq": seq, "encoding": encoding}
        fields |= header(first_ns, EVENT_FRAME) | {"events": evt3_words(part).view(np.uint8)}
        yield last_ns, topic, message(PACKET_TYPE, fields)
