"""A bag's IMU, odometry, calibration and mountings, for the motion detector."""

from collections.abc import Generator, Mapping
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.messages.ego import IMU_TYPE, ODOMETRY_TYPE, Velocities, parse_velocities
from neuro_perception.messages.fields import Fields
from neuro_perception.messages.tf import add_transforms
from neuro_perception.motion.detector import MotionDetector
from neuro_perception.motion.vehicle import Vehicle
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import decode, serialised
from neuro_perception.recordings.bags.storage import Topic
from neuro_perception.recordings.bags.topics import (
    CAMERA_INFO_TYPE,
    choose_topic,
    is_static,
    tf_topics,
)
from neuro_perception.recordings.notes import Notes

_AHEAD_US = 50_000  # Topics are recorded a little out of step.
_MAX_SKEW_US = 1_000_000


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
        self._detector, self._notes, self._vehicle = detector, notes, Vehicle()
        self._frame, self._events, self._told = camera_frame, events, 0
        self._readings = self._read(path, imu, odometry, camera_info)
        self._next = next(self._readings, None)

    def until(self, time_us: int) -> None:
        """Pass on the readings up to a time of the events."""
        while self._next and (stamp_us := self._next.stamp_ns // 1000) <= time_us + _AHEAD_US:
            try:
                self._vehicle.tell(self._detector.ego, self._next, self._frame)
            except InputError as error:
                self._notes.remark(f"an IMU or odometry is not used: {error}")
            self._told += time_us - stamp_us < _MAX_SKEW_US
            self._next = next(self._readings, None)
        if self._detector.ego.doubts_gyro:
            self._notes.remark("the gyro disagrees with the image, so the events alone are used")

    def close(self) -> None:
        """After the last events."""
        if self._has_sensors and not self._told:
            self._notes.remark("the IMU's and the odometry's stamps are far from the events' times")
        self._readings.close()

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
                    add_transforms(self._vehicle.tree, decode(record), static=True)
                elif record.topic in info:
                    self._detector.camera = camera_from_info(decode(record))
                elif not self._frame:
                    self._frame = Fields(serialised(record), record.encoding == "ros1").header()[1]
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
        beside = {name for name in found if name.startswith(self._events.rpartition("/")[0] + "/")}
        if len(found := beside or found) > 1:
            self._notes.remark(
                f"choose one with {flag}, or none is used: {', '.join(sorted(found))}"
            )
        return found if len(found) == 1 else set()
