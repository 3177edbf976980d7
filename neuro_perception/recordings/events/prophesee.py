"""Prophesee's RAW and DAT files."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.records import unwrapped, whole_records
from neuro_perception.events.decoding.words import WordDecoder
from neuro_perception.recordings.config import AUTO, EventFileConfig
from neuro_perception.recordings.events.stream import FileStream, Say, chunks, text_header
from neuro_perception.sensors.events import Events, Size, Tally, make_events

_DAT_RECORD = np.dtype([("t", "<u4"), ("address", "<u4")])
_DAT_CHANGE_TYPES = 0, 12
# Early recordings name only their plugin.
_SENSORS = {"gen3": (640, 480), "gen4": (1280, 720), "imx636": (1280, 720), "genx320": (320, 320)}


def open_raw(path: Path, config: EventFileConfig, say: Say) -> list[FileStream]:
    """EVT2 or EVT3 words after a text header."""
    lines, start = text_header(path, b"% ", "end")
    header = "\n".join(lines).lower()
    named = re.search(r"^(?:format +evt|evt +)([\d.]+)", header, re.MULTILINE)
    if not named and config.encoding == AUTO:
        raise InputError(
            "its header names no encoding, so it is no Prophesee RAW file; "
            "for bare words, give --encoding evt2 or evt3, and --sensor-size WIDTH HEIGHT"
        )
    encoding = "evt" + named[1].removesuffix(".0") if named else config.encoding
    if config.encoding not in (AUTO, encoding):
        say(f"names its encoding, {encoding}, so --encoding has no effect")
    if encoding not in ("evt2", "evt3"):
        raise InputError(f"{encoding} cannot be read: set the camera to EVT3, or convert to DAT")

    def read(size: Size, tally: Tally) -> Iterator[Events]:
        decoder = WordDecoder(encoding, size, tally)
        yield from map(decoder.decode, chunks(path, start))
        tally["cut_records"] += bool(decoder.rest)

    return [FileStream(_size_in(header), read)]


def open_dat(path: Path, config: EventFileConfig, say: Say) -> list[FileStream]:
    """Records of 8 bytes after a text header, a type and a size."""
    lines, start = text_header(path, b"% ", "end")
    header, kind = "\n".join(lines).lower(), next(chunks(path, start, 2), b"")
    if not lines or len(kind) < 2 or kind[0] not in _DAT_CHANGE_TYPES or kind[1] != 8:
        raise InputError(
            "it is not a Prophesee DAT file of change events; for records with no header, "
            "give --encoding and --sensor-size"
        )
    if not re.search(r"^version +2", header, re.MULTILINE):
        raise InputError("only version 2 of DAT can be read")

    def read(size: Size, tally: Tally) -> Iterator[Events]:
        last = None
        for data in chunks(path, start + 2):
            records = whole_records(data, _DAT_RECORD, tally)
            if len(records):
                t, address = unwrapped(records["t"], 32, last), records["address"]
                x, y, last = address & 0x3FFF, address >> 14 & 0x3FFF, int(t[-1])
                yield make_events(t, x, y, address >> 28 != 0, size, tally)

    return [FileStream(_size_in(header), read)]


def _size_in(header: str) -> Size | None:
    width, height = (
        re.search(rf"\b{side}[= ]+(\d{{1,9}})", header) for side in ("width", "height")
    )
    if width and height:
        return int(width[1]), int(height[1])
    if geometry := re.search(r"geometry +(\d{1,9})x(\d{1,9})", header):
        return int(geometry[1]), int(geometry[2])
    return next((size for name, size in _SENSORS.items() if name in header), None)
