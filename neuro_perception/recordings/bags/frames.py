"""Pairs each sweep of a bag with the calibration, the picture and the odometry of its time."""

import collections
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuro_perception.depth.sync.synchroniser import Pairing
from neuro_perception.errors import InputError
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.messages.types import is_static
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.calibration import BagCalibration
from neuro_perception.recordings.bags.companions import BagCompanions
from neuro_perception.recordings.bags.decoding import decode_sweep
from neuro_perception.recordings.bags.topics import image_topic, odom_topic, points_topic
from neuro_perception.recordings.frames import Choices, Frame, Recording, SweepFrame
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import MAX_FRAMES, TOLERANCE_NS

LOOK_AHEAD_NS = 5_000_000_000
MAX_WAITING_SWEEPS = 200
MAX_WAITING_BYTES = 256 << 20
_COMPANION_WAIT_NS = 500_000_000
_RETRY_NS = 50_000_000
_JUMP_NS = 500_000_000  # Less is a message out of order.


def bag_recording(path: Path, choices: Choices, notes: Notes) -> Recording:
    """Frames are numbered, since stamps need not rise."""
    with contextlib.ExitStack() as cleanup:
        bag = cleanup.enter_context(Bag(path, notes))
        topic = points_topic(bag.topics, choices.points_topic)
        odometry = odom_topic(bag.topics, choices, notes)
        calibration = BagCalibration(bag, topic, choices, notes, has_odometry=bool(odometry))
        info = calibration.info_topic or choices.camera_info_topic
        images = image_topic(bag.topics, info, choices, notes)
        companions = BagCompanions(images, odometry, choices, notes)
        cleanup.pop_all()  # From here on the frames own the bag.
    names = [_name(index) for index in range(bag.topics[topic].messages)]
    frames = enumerate(_frames(bag, topic, calibration, companions))
    return Recording(names, ((_name(index), frame) for index, frame in frames))


def _name(index: int) -> str:
    return f"{index:010d}"


@dataclass
class _Waiting:
    """A sweep whose transform may yet come: TF is often recorded after the sweep it is for."""

    time_ns: int
    size: int
    sweep: Sweep | InputError
    camera: Camera | None = None
    result: Frame | InputError | None = None  # The best so far.
    is_final: bool = False
    moment: Pairing | None = None

    def synchronise(self, companions: BagCompanions, now_ns: int) -> None:
        """Take the picture and the odometry once they are here, or are not going to come."""
        if self.moment or isinstance(self.sweep, InputError):
            return
        if abs(now_ns - self.time_ns) > _COMPANION_WAIT_NS or not companions.awaits(self.sweep):
            self.moment = companions.moment(self.sweep)

    def synchronise_before_jump(self, companions: BagCompanions, stamp_ns: int) -> None:
        """A companion's time is about to go back to a stamp, and its history with it."""
        if isinstance(self.sweep, Sweep) and self.sweep.stamp_ns > stamp_ns + _JUMP_NS:
            self.moment = self.moment or companions.moment(self.sweep)

    def attempt(self, calibration: BagCalibration) -> Frame | InputError:
        """Try for a better result, and return the best."""
        if isinstance(self.sweep, InputError):
            self.result, self.is_final = self.sweep, True
        elif self.result is None or not self.is_final:
            self.camera = self.camera or calibration.camera
            for tolerance_ns in (0, TOLERANCE_NS):
                try:
                    matrix = calibration.lidar_to_camera(self.sweep, self.camera, tolerance_ns)
                except InputError as error:
                    if not isinstance(self.result, SweepFrame):
                        self.result = InputError(str(error))
                else:
                    self.result = SweepFrame(self.sweep, self.camera, matrix)
                    self.is_final = tolerance_ns == 0
                    break
        assert self.result is not None
        return self.result


class _Clocks:
    """The last stamp of each source. They may run on different clocks, so each has its own."""

    def __init__(self) -> None:
        self._last: dict[str, int] = {}

    def jumped_back(self, stamps: dict[str, int]) -> bool:
        jumped = any(new < self._last.get(key, new) - _JUMP_NS for key, new in stamps.items())
        if jumped or len(self._last) > MAX_FRAMES:
            self._last.clear()  # The other sources are about to show the same jump.
        self._last |= stamps
        return jumped


def _stamps(topic: str, item: Any) -> dict[str, int]:
    if isinstance(item, Sweep):
        return {topic: item.stamp_ns}
    moving = () if is_static(topic) else getattr(item, "transforms", ())
    return {each.child_frame_id: stamp_ns(each.header.stamp) for each in moving}


def _frames(
    bag: Bag, topic: str, calibration: BagCalibration, companions: BagCompanions
) -> Iterator[Frame | InputError]:
    waiting: collections.deque[_Waiting] = collections.deque()
    clocks, companion_clocks, attempted_ns = _Clocks(), _Clocks(), 0

    def release(count: int) -> Iterator[Frame | InputError]:
        for _ in range(count):
            front = waiting.popleft()
            frame = front.attempt(calibration)
            if isinstance(frame, SweepFrame):
                moment = front.moment or companions.moment(frame.sweep)
                frame = companions.finished(frame, moment, calibration.tree)
            yield frame

    with bag:
        for record in bag.records({topic, *calibration.topics, *companions.topics}):
            now = record.time_ns
            # Converters give a sweep and its calibration one time, so wait until time moves on.
            is_fresh = bool(waiting) and waiting[-1].result is None and now != waiting[-1].time_ns
            if is_fresh or abs(now - attempted_ns) >= _RETRY_NS:
                attempted_ns = now
                for each in waiting:
                    each.attempt(calibration)
                    each.synchronise(companions, now)
            while waiting and _front_is_due(waiting, now):
                yield from release(1)
            is_sweep = record.topic == topic
            source = companions if record.topic in companions.topics else calibration
            item: Any = decode_sweep(record) if is_sweep else source.decode(record)
            if clocks.jumped_back(_stamps(record.topic, item)):
                yield from release(len(waiting))
                calibration.restart()
            if isinstance(item, Picture | Pose) and companion_clocks.jumped_back(
                {record.topic: item.stamp_ns}
            ):
                for each in waiting:
                    each.synchronise_before_jump(companions, item.stamp_ns)
            if is_sweep:
                waiting.append(_Waiting(now, len(record.data), item))
            if isinstance(item, Sweep | Picture | Pose):
                companions.add(item)
            elif item is not None and not is_sweep:
                calibration.update(record.topic, item)
        yield from release(len(waiting))


def _front_is_due(waiting: collections.deque[_Waiting], now_ns: int) -> bool:
    front = waiting[0]
    return (
        isinstance(front.sweep, InputError)
        or (front.is_final and front.moment is not None)
        or abs(now_ns - front.time_ns) > LOOK_AHEAD_NS
        or len(waiting) > MAX_WAITING_SWEEPS
        or sum(each.size for each in waiting) > MAX_WAITING_BYTES
    )
