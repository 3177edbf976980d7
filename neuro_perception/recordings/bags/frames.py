"""Pairs each sweep of a bag with the calibration that held at its time."""

import collections
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neuro_perception.depth.rig.pictures import Pictures
from neuro_perception.errors import InputError
from neuro_perception.messages.header import stamp_ns
from neuro_perception.messages.picture import parse_picture
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.calibration import BagCalibration
from neuro_perception.recordings.bags.decoding import decode_sweep, serialised
from neuro_perception.recordings.bags.topics import image_topic, is_static, points_topic
from neuro_perception.recordings.frames import Choices, Frame, Recording, SweepFrame, image_loader
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import MAX_FRAMES, TOLERANCE_NS

LOOK_AHEAD_NS = 5_000_000_000
MAX_WAITING_SWEEPS = 200
MAX_WAITING_BYTES = 256 << 20
_RETRY_NS = 50_000_000
_JUMP_NS = 500_000_000  # Less is a message out of order.


def bag_recording(path: Path, choices: Choices, notes: Notes) -> Recording:
    """Frames are numbered, since stamps need not rise."""
    with contextlib.ExitStack() as cleanup:
        bag = cleanup.enter_context(Bag(path, notes))
        topic = points_topic(bag.topics, choices.points_topic)
        calibration = BagCalibration(bag, topic, choices, notes)
        images = image_topic(
            bag.topics, calibration.info_topic or choices.camera_info_topic, choices, notes
        )
        cleanup.pop_all()  # From here on the frames own the bag.
    names = [_name(index) for index in range(bag.topics[topic].messages)]
    frames = enumerate(_frames(bag, topic, calibration, images, choices, notes))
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
    bag: Bag,
    topic: str,
    calibration: BagCalibration,
    images: str | None,
    choices: Choices,
    notes: Notes,
) -> Iterator[Frame | InputError]:
    pictures = Pictures()
    waiting: collections.deque[_Waiting] = collections.deque()
    clocks, attempted_ns = _Clocks(), 0

    def release(count: int) -> Iterator[Frame | InputError]:
        for _ in range(count):
            frame = waiting.popleft().attempt(calibration)
            if isinstance(frame, SweepFrame) and (shot := pictures.nearest(frame.sweep.stamp_ns)):
                load = image_loader(shot, f"on {images}", frame.camera, choices, notes)
                frame = replace(frame, load_image=load)
            yield frame

    def is_paired(front: _Waiting, now: int) -> bool:
        if not images or isinstance(front.sweep, InputError):
            return True
        return pictures.has_reached(front.sweep.stamp_ns) or abs(now - front.time_ns) > _JUMP_NS

    with bag:
        for record in bag.records({topic, images or topic, *calibration.topics}):
            now = record.time_ns
            # Converters give a sweep and its calibration one time, so wait until time moves on.
            is_fresh = bool(waiting) and waiting[-1].result is None and now != waiting[-1].time_ns
            if is_fresh or abs(now - attempted_ns) >= _RETRY_NS:
                attempted_ns = now
                for each in waiting:
                    each.attempt(calibration)
            while waiting and _front_is_due(waiting, now) and is_paired(waiting[0], now):
                yield from release(1)
            if record.topic == images:
                try:
                    data, ros1 = serialised(record), record.encoding == "ros1"
                    pictures.add(parse_picture(data, record.type, record.topic, ros1=ros1))
                except InputError as error:
                    notes.remark(f"ignored a message on {images}: {error}")
                continue
            is_sweep = record.topic == topic
            item: Any = decode_sweep(record) if is_sweep else calibration.decode(record)
            if clocks.jumped_back(_stamps(record.topic, item)):
                yield from release(len(waiting))
                calibration.restart()
            if is_sweep:
                waiting.append(_Waiting(now, len(record.data), item))
            elif item is not None:
                calibration.update(record.topic, item)
        yield from release(len(waiting))


def _front_is_due(waiting: collections.deque[_Waiting], now_ns: int) -> bool:
    return (
        waiting[0].is_final
        or abs(now_ns - waiting[0].time_ns) > LOOK_AHEAD_NS
        or len(waiting) > MAX_WAITING_SWEEPS
        or sum(each.size for each in waiting) > MAX_WAITING_BYTES
    )
