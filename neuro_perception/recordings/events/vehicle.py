"""A bag's IMU, odometry, calibration and mountings, for the motion detector."""

from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.events.motion.detector import MotionDetector
from neuro_perception.events.motion.ego import Mountings
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.messages.ego import IMU_TYPE, ODOMETRY_TYPE, parse_velocities
from neuro_perception.messages.fields import Fields
from neuro_perception.messages.tf import add_transforms
from neuro_perception.messages.types import CAMERA_INFO_TYPE, is_static
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import decode, serialised
from neuro_perception.recordings.bags.storage import Topic
from neuro_perception.recordings.bags.topics import choose_topic, tf_topics
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.events import MAX_TIME_US
from neuro_perception.sensors.odometry import Velocities

_AHEAD_US = 50_000  # Topics are recorded a little out of step.
_LEAP_US = 1_000_000


class BagVehicle:
    """What is missing or unusable is noted, and the detector does without it."""

    def __init__(
        self,
        path: Path,
        detector: MotionDetector,
        camera_frame: str,
        events: str,
        imu: str | None,
        odometry: str | None,
        camera_info: str | None,
        *,
        notes: Notes,
    ) -> None:
        self._detector, self._notes, self._mountings = detector, notes, Mountings()
        self.frame, self.tree, self._events = camera_frame, self._mountings.tree, events
        self._told_us = self._events_us = -MAX_TIME_US
        self._source = self._read(path, imu, odometry, camera_info)
        self._readings = _without_strays(self._source)
        self._next = next(self._readings, None)

    def until(self, time_us: int) -> None:
        """Pass on the readings up to a time of the events."""
        if time_us < self._events_us - _LEAP_US:  # The clock has started again, for all topics.
            while self._next and self._next.stamp_ns // 1000 >= self._told_us - _LEAP_US:
                self._next = next(self._readings, None)
            self._told_us = -MAX_TIME_US
        self._events_us = time_us
        while self._next:
            stamp_us = self._next.stamp_ns // 1000
            if not self._told_us - _LEAP_US <= stamp_us <= time_us + _AHEAD_US:
                break
            try:
                self._mountings.tell(self._detector.ego, self._next, self.frame)
            except InputError as error:
                self._notes.remark(f"an IMU or odometry is not used: {error}")
            self._told_us, self._next = stamp_us, next(self._readings, None)
        if self._detector.ego.doubts_gyro:
            self._notes.remark("the gyro disagrees with the image, so the events alone are used")

    def close(self) -> None:
        """After the last events."""
        detector = self._detector
        if self._has_sensors and detector.ego.steps_with_gyro < 0.8 * detector.steps:
            share = 1 - detector.ego.steps_with_gyro / detector.steps
            self._notes.remark(f"{share:.0%} of the steps had no IMU or odometry of their time")
        if detector.has_wrong_camera:
            self._notes.remark("CameraInfo is not of the filtered events' size, and is not used")
        self._source.close()

    def _read(
        self, path: Path, imu: str | None, odometry: str | None, camera_info: str | None
    ) -> Generator[Velocities, None, None]:
        with Bag(path, self._notes) as bag:
            sensors = self._choose(bag.topics, IMU_TYPE, imu, "--imu-topic")
            sensors |= self._choose(bag.topics, ODOMETRY_TYPE, odometry, "--odom-topic")
            self._has_sensors = bool(sensors)
            self._calibrate(bag, camera_info)
            for record in bag.records(sensors):
                try:
                    ros1 = record.encoding == "ros1"
                    yield parse_velocities(serialised(record), record.type, ros1=ros1)
                except InputError as error:
                    self._notes.loss(f"on {record.topic}, {error}")

    def _calibrate(self, bag: Bag, wanted: str | None) -> None:
        info = self._choose(bag.topics, CAMERA_INFO_TYPE, wanted, "--camera-info-topic")
        statics = {name for name in tf_topics(bag.topics, self._events) if is_static(name)}
        firsts = [next(bag.records({name}), None) for name in (self._events, *info)]
        for record in filter(None, [*firsts, *bag.records(statics)]):
            try:
                if record.topic in statics:
                    add_transforms(self.tree, decode(record), static=True)
                elif record.topic in info:
                    camera = camera_from_info(decode(record), as_pinhole=True)
                    if wanted or self._is_beside(record.topic) or camera.frame_id == self.frame:
                        self._detector.camera = camera
                elif not self.frame:
                    self.frame = Fields(serialised(record), record.encoding == "ros1").header()[1]
            except InputError as error:
                self._notes.remark(f"on {record.topic}, {error}")

    def _choose(
        self, topics: Mapping[str, Topic], kind: str, wanted: str | None, flag: str
    ) -> set[str]:
        """The one named; or the one beside the events; or the only one."""
        if wanted:
            return (
                set()
                if wanted == "none"
                else {choose_topic(topics, kind, wanted, flag, f"drop {flag}")}
            )
        found = {name for name, topic in topics.items() if topic.type == kind}
        beside = set(filter(self._is_beside, found))
        if len(found := beside or found) > 1:
            self._notes.remark(
                f"choose one with {flag}, or none is used: {', '.join(sorted(found))}"
            )
        return found if len(found) == 1 else set()

    def _is_beside(self, topic: str) -> bool:
        return topic.rpartition("/")[0] == self._events.rpartition("/")[0]


def _without_strays(readings: Iterator[Velocities]) -> Iterator[Velocities]:
    """One wild stamp must not hold up all that come after it."""
    before, held = None, next(readings, None)
    while held:
        after = next(readings, None)
        gaps = [abs(held.stamp_ns - each.stamp_ns) for each in (before, after) if each]
        if min(gaps, default=0) <= 1000 * _LEAP_US:
            yield (before := held)
        held = after
