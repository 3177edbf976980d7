"""iniVation's AEDAT 2.0, 3.1 and 4. All come out with the origin at the top left."""

import re
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.records import (
    LIBCAER,
    libcaer_events,
    unwrapped,
    whole_records,
)
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.stream import (
    FileStream,
    Say,
    chunks,
    gyro_reading,
    text_header,
)
from neuro_perception.sensors.events import Events, Size, Tally, make_events
from neuro_perception.sensors.odometry import Velocities

VERSION_4 = b"#!AER-DAT4.0"
_SENSORS = {
    **dict.fromkeys(("dvs128", "tmpdiff128", "davis128"), (128, 128)),
    "davis240": (240, 180),
    "davis346": (346, 260),
    **dict.fromkeys(("davis640", "dvxplorer"), (640, 480)),
}
_RECORD_2 = np.dtype([("address", ">u4"), ("t", ">u4")])
_IMU_MASK_2 = 1 << 31 | 3 << 10
_GYRO_X_2 = 4  # Of a sample's seven records: acceleration, temperature, and the gyro's axes.
_USUAL_FULL_SCALE = 1000  # Degrees a second.
_BLOCK_3 = struct.Struct("<HHIIIIII")
_IMU_3 = np.dtype([("info", "<u4"), ("t", "<i4"), ("g", "<f4", 3), ("gyro", "<f4", 3), ("", "<f4")])
_POLARITY_TYPE, _IMU_TYPE = 1, 3
_MAX_BLOCK_BYTES = 64 << 20


def version_line(path: Path) -> bytes:
    """The start of the file."""
    return next(chunks(path, 0, len(VERSION_4)), b"")


def open_aedat(path: Path, config: EventFileConfig, say: Say) -> list[FileStream]:
    """The version is in the first line, whatever the file is called."""
    first = version_line(path)
    if first == VERSION_4:
        # It needs an optional extra, which the others must work without.
        from neuro_perception.recordings.events.aedat4 import Aedat4

        return Aedat4(path).event_streams()
    lines, start = text_header(path, b"#", "!END-HEADER")
    source = " ".join(line.lower() for line in lines if line.startswith(("AEChip", "Source")))
    chip = next((name for name in _SENSORS if name in source), "")
    if first == b"#!AER-DAT3.1":
        if any(line.startswith("Format") and not line.endswith("RAW") for line in lines):
            raise InputError("it is compressed AEDAT 3.1, and only the RAW format can be read")
        read, gyro = partial(_read_3, path, start), partial(_gyro_3, path, start)
        return [FileStream(_SENSORS.get(chip), read, gyro=gyro)]
    is_given = config.encoding in ("dvs128", "davis")
    if first != b"#!AER-DAT2.0" and (not is_given or first.startswith(b"#!AER-DAT")):
        raise InputError(
            f"it is not AEDAT 2.0, 3.1 or 4: it starts with {first!r}; "
            "for records with no header, give --encoding and --sensor-size"
        )
    if not is_given and chip in ("", "dvxplorer"):
        raise InputError(
            "its `# AEChip:` line, which sets the layout, names no DVS128 or DAVIS: give "
            "--encoding dvs128, or --encoding davis with --sensor-size WIDTH HEIGHT"
        )
    if not (config.encoding if is_given else chip).startswith("davis"):
        return [FileStream(_SENSORS["dvs128"], partial(_read_2, path, start, False, (128, 128)))]
    size = _SENSORS.get(chip)
    scale = re.search(r"GyroFullScaleDegPerSec(\d{3,4})\b", " ".join(lines))
    gyro = partial(_gyro_2, path, start, int(scale[1]) if scale else 0, say)
    read = partial(_read_2, path, start, True, size)
    return [FileStream(size, read, gyro=gyro, needs_size=True)]


def _read_2(
    path: Path, start: int, is_davis: bool, chip_size: Size | None, size: Size, tally: Tally
) -> Iterator[Events]:
    width, height = chip_size or size
    last = None
    for data in chunks(path, start):
        records = whole_records(data, _RECORD_2, tally)
        address = records["address"].astype(np.int64)
        if is_davis:  # The other records are frames, IMU samples and triggers.
            wanted = address & (1 << 31 | 1 << 10) == 0
            x, y, on = address >> 12 & 0x3FF, address >> 22, address >> 11 & 1
        else:
            wanted = address < 1 << 15
            x, y, on = address >> 1 & 0x7F, address >> 8, ~address & 1
        if wanted.any():
            t = unwrapped(records["t"][wanted], 32, last)
            last = int(t[-1])
            # As jAER shows them: it mirrors x, and its y runs up.
            yield make_events(
                t, width - 1 - x[wanted], height - 1 - y[wanted], on[wanted], size, tally
            )


def _gyro_2(path: Path, start: int, full_scale: int, say: Say) -> Iterator[Velocities]:
    degrees = (full_scale or _USUAL_FULL_SCALE) / 32768
    axes: list[float] = []
    last = None
    for data in chunks(path, start):
        records = whole_records(data, _RECORD_2, Tally())
        records = records[records["address"] & _IMU_MASK_2 == _IMU_MASK_2]
        if not len(records):
            continue
        if not full_scale and last is None:
            say(f"does not give its gyro's range; jAER's usual {_USUAL_FULL_SCALE} deg/s is taken")
        times = unwrapped(records["t"], 32, last).tolist()
        last = times[-1]
        kinds = (records["address"] >> 28 & 7).tolist()
        values = ((records["address"] >> 12).astype(np.int16) * degrees).tolist()
        for time_us, kind, value in zip(times, kinds, values, strict=True):
            axes = [*axes, value] if kind == _GYRO_X_2 + len(axes) else []
            if len(axes) == 3:
                yield gyro_reading(time_us, axes)


def _read_3(path: Path, start: int, size: Size, tally: Tally) -> Iterator[Events]:
    for data, base_us in _blocks_3(path, start, _POLARITY_TYPE, LIBCAER.itemsize):
        records = np.frombuffer(data, LIBCAER)
        records = records[records["address"] & 1 == 1]
        t = records["t"].astype(np.int64) + base_us
        yield libcaer_events(records["address"], t, size, tally)


def _gyro_3(path: Path, start: int) -> Iterator[Velocities]:
    for data, base_us in _blocks_3(path, start, _IMU_TYPE, _IMU_3.itemsize):
        records = np.frombuffer(data, _IMU_3)
        for record in records[records["info"] & 1 == 1]:
            yield gyro_reading(int(record["t"]) + base_us, record["gyro"].tolist())


def _blocks_3(path: Path, start: int, wanted: int, size: int) -> Iterator[tuple[bytes, int]]:
    """The whole records in each block of one type, and the time that they count from."""
    with path.open("rb") as file:
        file.seek(start)
        while header := file.read(_BLOCK_3.size):
            if len(header) < _BLOCK_3.size:
                raise InputError("it ends in the middle of a block")
            kind, _, event_bytes, _, overflow, capacity, count, _ = _BLOCK_3.unpack(header)
            length = event_bytes * capacity
            if length > _MAX_BLOCK_BYTES or (kind == wanted and event_bytes != size):
                raise InputError(f"the block at byte {file.tell() - len(header):,} is damaged")
            data = file.read(length)
            if kind == wanted:
                yield data[: size * min(count, len(data) // size)], overflow << 31
            if len(data) < length:
                raise InputError("it ends in the middle of a block")
