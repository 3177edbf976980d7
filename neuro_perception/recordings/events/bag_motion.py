"""A bag's IMU, odometry, calibration and mountings, in step with one camera's events."""

import contextlib
import heapq
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.events.motion.stage import MotionInput
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE
from neuro_perception.messages.inputs import IMU_TYPE, ODOMETRY_TYPE, is_static, motion_input
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import message_of
from neuro_perception.recordings.bags.storage import Record, Topic
from neuro_perception.recordings.bags.topics import choose_topic, tf_topics
from neuro_perception.recordings.events.stream import MotionTopics, in_step
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.events import EventBatch
from neuro_perception.sensors.odometry import Velocities


def events_frame(path: Path, events: str, notes: Notes) -> str:
    """That of a topic's first message."""
    with Bag(path, notes) as bag, contextlib.suppress(InputError, StopIteration):
        return message_of(next(bag.records({events}))).header()[1]
    return ""


class BagMotion:
    """What is missing or unusable is noted, and the detector does without it."""

    def __init__(self, path: Path, events: str, wanted: MotionTopics, notes: Notes) -> None:
        self._path, self._events, self._wanted, self._notes = path, events, wanted, notes
        with Bag(path, notes) as bag:
            topics = bag.topics
        self._sensors = self._choose(topics, IMU_TYPE, wanted.imu, "--imu-topic")
        self._sensors |= self._choose(topics, ODOMETRY_TYPE, wanted.odom, "--odom-topic")
        flag = "--event-camera-info-topic"
        self._info = self._choose(topics, CAMERA_INFO_TYPE, wanted.camera_info, flag)
        self._statics = set(filter(is_static, tf_topics(topics, events)))

    def merged(
        self, batches: Iterable[EventBatch], frame: str, is_strict: bool
    ) -> Iterator[EventBatch | MotionInput]:
        """Strictly in the order of recording; or with the calibration first, and by stamps."""
        with Bag(self._path, self._notes) as bag:
            if is_strict:
                others = self._read(bag.records(self._sensors | self._info | self._statics), frame)
                timed = ((batch.arrival_ns, batch) for batch in batches)
                yield from (each for _, each in heapq.merge(others, timed, key=lambda p: p[0]))
                return
            firsts = filter(None, (next(bag.records({name}), None) for name in self._info))
            yield from (
                each for _, each in self._read([*firsts, *bag.records(self._statics)], frame)
            )
            readings = (each for _, each in self._read(bag.records(self._sensors), frame))
            yield from in_step(batches, (e for e in readings if isinstance(e, Velocities)))

    def _read(self, records: Iterable[Record], frame: str) -> Iterator[tuple[int, MotionInput]]:
        for record in records:
            try:
                found = motion_input(message_of(record))
            except InputError as error:
                tell = self._notes.loss if record.topic in self._sensors else self._notes.remark
                tell(f"on {record.topic}, {error}")
                continue
            is_strange = isinstance(found, Camera) and found.frame_id != frame
            if not is_strange or self._wanted.camera_info or self._is_beside(record.topic):
                yield record.time_ns, found

    def _choose(
        self, topics: Mapping[str, Topic], kind: str, wanted: str | None, flag: str
    ) -> set[str]:
        """The one named; or the one beside the events; or the only one."""
        if wanted == "none":
            return set()
        if wanted:
            return {choose_topic(topics, kind, wanted, flag, f"drop {flag}")}
        found = {name for name, topic in topics.items() if topic.type == kind}
        if len(found := set(filter(self._is_beside, found)) or found) > 1:
            listed = ", ".join(sorted(found))
            self._notes.remark(f"choose one with {flag}, or none is used: {listed}")
        return found if len(found) == 1 else set()

    def _is_beside(self, topic: str) -> bool:
        return topic.rpartition("/")[0] == self._events.rpartition("/")[0]
