"""N-MNIST's recordings: 5 bytes an event, and no header."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from neuro_perception.events.decoding.records import whole_records
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.stream import CHUNK_BYTES, FileStream, Say, chunks
from neuro_perception.sensors.events import Events, Size, Tally, make_events

_SIDE = 34
_OVERFLOW_Y, _OVERFLOW_US = 240, 1 << 13
_RECORD = np.dtype([("x", "u1"), ("y", "u1"), ("time", "u1", 3)])


def is_nmnist(path: Path) -> bool:
    """KITTI's sweeps are `.bin` too, but their bytes do not keep to 34 x 34."""
    records = whole_records(next(chunks(path, 0), b""), _RECORD, Tally())
    fits = (np.maximum(records["x"], records["y"]) < _SIDE) | (records["y"] == _OVERFLOW_Y)
    return bool(records["x"].any() and fits.mean() > 0.99)


def open_nmnist(path: Path, config: EventFileConfig, say: Say) -> list[FileStream]:
    """One recording. N-Caltech101's have the same records, from a larger sensor."""

    def read(size: Size, tally: Tally) -> Iterator[Events]:
        overflows = 0
        for data in chunks(path, 0, _RECORD.itemsize * CHUNK_BYTES):
            records = whole_records(data, _RECORD, tally)
            marks = records["y"] == _OVERFLOW_Y
            word = records["time"] @ np.array([1 << 16, 1 << 8, 1], np.int64)
            t = (word & 0x7FFFFF) + _OVERFLOW_US * (overflows + marks.cumsum())
            overflows += int(marks.sum())
            x, y, on = records["x"][~marks], records["y"][~marks], word[~marks] >> 23
            yield make_events(t[~marks], x, y, on, size, tally)

    return [FileStream((_SIDE, _SIDE) if is_nmnist(path) else None, read)]
