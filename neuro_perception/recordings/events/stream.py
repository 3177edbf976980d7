"""What every kind of event recording turns into."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.events.motion.builtin_imu import LIBCAER
from neuro_perception.events.motion.ego import LOOK_AHEAD_US
from neuro_perception.sensors.events import MAX_TIME_US, EventBatch, Events, Size, Tally
from neuro_perception.sensors.odometry import Velocities

CHUNK_BYTES = 1 << 16
_LEAP_US = 1_000_000
_MAX_HEADER_BYTES = 8 << 20  # jAER writes all of its preferences there.

Say = Callable[[str], None]  # Takes a remark on a file, to follow its name.
Gyro = Callable[[], Iterator[Velocities]]  # In the camera's optical frame, on the events' clock.


@dataclass(frozen=True)
class EventStream:
    """One camera. Each call of `batches` reads it from the start. Times never fall in a batch."""

    name: str
    batches: Callable[[Tally], Iterator[EventBatch]]
    gyro: Gyro | None = None  # Of a file, which may have no reading.


@dataclass(frozen=True)
class FileStream:
    """One camera in a file. `read` gives its events inside a size, in the sensor's own time."""

    size: Size | None  # None where the file does not say.
    read: Callable[[Size, Tally], Iterator[Events]]
    name: str = ""
    gyro: Gyro | None = None
    needs_size: bool = False  # The span of its events will not do.


def gyro_reading(time_us: int, degrees: Sequence[float]) -> Velocities:
    """From the rates of iniVation's IMU, in the chip's own axes."""
    return Velocities(1000 * time_us, "", LIBCAER.optical([*map(math.radians, degrees)]))


class MotionTopics(NamedTuple):
    """Each is a topic, `none`, or empty to look for one."""

    imu: str = ""
    odom: str = ""
    camera_info: str = ""


def in_step(
    batches: Iterable[EventBatch], readings: Iterator[Velocities]
) -> Iterator[EventBatch | Velocities]:
    """Each batch comes after the readings up to its time, and a little beyond."""
    readings = _without_strays(readings)
    reading = next(readings, None)
    told_us = events_us = -MAX_TIME_US
    for batch in batches:
        time_us = int(batch.events["t"][-1]) if len(batch.events) else events_us
        if time_us < events_us - _LEAP_US:  # The clock has started again, for all topics.
            while reading and reading.stamp_ns // 1000 >= told_us - _LEAP_US:
                reading = next(readings, None)
            told_us = -MAX_TIME_US
        events_us = time_us
        while reading and told_us - _LEAP_US <= reading.stamp_ns // 1000 <= time_us + LOOK_AHEAD_US:
            yield reading
            told_us = reading.stamp_ns // 1000
            reading = next(readings, None)
        yield batch


def _without_strays(readings: Iterator[Velocities]) -> Iterator[Velocities]:
    """One wild stamp must not hold up all that come after it."""
    before, held = None, next(readings, None)
    while held:
        after = next(readings, None)
        gaps = [abs(held.stamp_ns - each.stamp_ns) for each in (before, after) if each]
        if min(gaps, default=0) <= 1000 * _LEAP_US:
            yield (before := held)
        held = after


def text_header(path: Path, prefix: bytes, end: str) -> tuple[list[str], int]:
    """The lines that start with `prefix`, less that, up to `end`; and where the data starts."""
    lines, start = list[str](), 0
    with path.open("rb") as file:
        while (line := file.readline(CHUNK_BYTES)).startswith(prefix) and _is_text(line):
            start = file.tell()
            if start > _MAX_HEADER_BYTES:
                raise InputError(f"its header is over {_MAX_HEADER_BYTES:,} bytes long")
            lines.append(line[len(prefix) :].decode("latin-1").strip())
            if lines[-1] == end:
                break
    return lines, start


def _is_text(line: bytes) -> bool:
    """The first byte of the data may happen to be the prefix."""
    return line.endswith(b"\n") and min(line.translate(None, b"\t\r\n"), default=32) >= 32


def chunks(path: Path, start: int, size: int = CHUNK_BYTES) -> Iterator[bytes]:
    """The file from `start` on."""
    with path.open("rb") as file:
        file.seek(start)
        while data := file.read(size):
            yield data
