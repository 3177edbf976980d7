"""iniVation's AEDAT 2.0, 3.1 and 4. All come out with the origin at the top left."""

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
from neuro_perception.recordings.events.stream import FileStream, chunks, text_header
from neuro_perception.sensors.events import Events, Size, Tally, make_events

VERSION_4 = b"#!AER-DAT4.0"
_SENSORS = {
    **dict.fromkeys(("dvs128", "tmpdiff128", "davis128"), (128, 128)),
    "davis240": (240, 180),
    "davis346": (346, 260),
    **dict.fromkeys(("davis640", "dvxplorer"), (640, 480)),
}
_RECORD_2 = np.dtype([("address", ">u4"), ("t", ">u4")])
_BLOCK_3 = struct.Struct("<HHIIIIII")
_POLARITY_TYPE = 1
_MAX_BLOCK_BYTES = 64 << 20


def version_line(path: Path) -> bytes:
    """The start of the file."""
    return next(chunks(path, 0, len(VERSION_4)), b"")


def open_aedat(path: Path) -> list[FileStream]:
    """The version is in the first line, whatever the file is called."""
    first = version_line(path)
    if first == VERSION_4:
        # It needs an optional extra, which the others must work without.
        from neuro_perception.recordings.events.aedat4 import Aedat4

        return Aedat4(path).event_streams()
    if first not in (b"#!AER-DAT2.0", b"#!AER-DAT3.1"):
        raise InputError(f"it is not AEDAT 2.0, 3.1 or 4: it starts with {first!r}")
    lines, start = text_header(path, b"#", "!END-HEADER")
    source = " ".join(line.lower() for line in lines if line.startswith(("AEChip", "Source")))
    chip = next((name for name in _SENSORS if name in source), "")
    if first.endswith(b"3.1"):
        if any(line.startswith("Format") and not line.endswith("RAW") for line in lines):
            raise InputError("it is compressed AEDAT 3.1, and only the RAW format can be read")
        return [FileStream(_SENSORS.get(chip), partial(_read_3, path, start))]
    if not chip or chip == "dvxplorer":
        raise InputError("its `# AEChip:` line, which sets the layout, names no DVS128 or DAVIS")
    return [FileStream(_SENSORS[chip], partial(_read_2, path, start, chip))]


def _read_2(path: Path, start: int, chip: str, size: Size, tally: Tally) -> Iterator[Events]:
    (width, height), last = _SENSORS[chip], None
    for data in chunks(path, start):
        records = whole_records(data, _RECORD_2, tally)
        address = records["address"].astype(np.int64)
        if chip.startswith("davis"):  # The other records are frames, IMU samples and triggers.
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


def _read_3(path: Path, start: int, size: Size, tally: Tally) -> Iterator[Events]:
    with path.open("rb") as file:
        file.seek(start)
        while header := file.read(_BLOCK_3.size):
            if len(header) < _BLOCK_3.size:
                raise InputError("it ends in the middle of a block")
            kind, _, event_bytes, _, overflow, capacity, count, _ = _BLOCK_3.unpack(header)
            length = event_bytes * capacity
            if length > _MAX_BLOCK_BYTES or (kind == _POLARITY_TYPE and event_bytes != 8):
                raise InputError(f"the block at byte {file.tell() - len(header):,} is damaged")
            data = file.read(length)
            if kind == _POLARITY_TYPE:
                records = np.frombuffer(data, LIBCAER, min(count, len(data) // 8))
                records = records[records["address"] & 1 == 1]
                t = records["t"].astype(np.int64) + (overflow << 31)
                yield libcaer_events(records["address"], t, size, tally)
            if len(data) < length:
                raise InputError("it ends in the middle of a block")
