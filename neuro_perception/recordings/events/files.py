"""Opens an event file of any kind."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import Timeline
from neuro_perception.notes import Notes
from neuro_perception.recordings.events import aedat, nmnist, prophesee, table
from neuro_perception.recordings.events.stream import EventStream, FileStream
from neuro_perception.sensors.events import (
    EVENT,
    MAX_SENSOR_SIDE,
    EventBatch,
    Size,
    Tally,
    check_sensor_size,
    join_events,
)

_OPENERS = {
    **dict.fromkeys((".aedat", ".aedat2", ".aedat3", ".aedat4"), aedat.open_aedat),
    ".raw": prophesee.open_raw,
    ".dat": prophesee.open_dat,
    **dict.fromkeys((".csv", ".tsv", ".txt"), table.open_table),
    ".bin": nmnist.open_nmnist,
}
SUFFIXES = tuple(_OPENERS)


def is_event_file(path: Path) -> bool:
    """Going by its name, and for a `.bin` by its contents too."""
    suffix = path.suffix.lower()
    return path.is_file() and suffix in _OPENERS and (suffix != ".bin" or nmnist.is_nmnist(path))


def file_streams(path: Path, notes: Notes, size: Size | None = None) -> list[EventStream]:
    """The file's cameras. `size` replaces the one that the file gives."""
    try:
        streams = _OPENERS[path.suffix.lower()](path)
        sizes = [check_sensor_size(size or s.size or _extent(s, path, notes)) for s in streams]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return [
        EventStream(f"events_{index}" if index else "events", partial(_batches, path, notes, *pair))
        for index, pair in enumerate(zip(streams, sizes, strict=True))
    ]


def _batches(
    path: Path, notes: Notes, stream: FileStream, size: Size, tally: Tally
) -> Iterator[EventBatch]:
    timeline, held = Timeline(tally), np.empty(0, EVENT)
    yield EventBatch(held, size)  # So that a file without events tells its size.
    try:
        for events in stream.read(size, tally):
            events = join_events([held, events]) if len(held) else events
            done = timeline.order(events, is_last=False)
            held = events[done:]
            yield EventBatch(events[:done], size)
    except (InputError, OSError) as error:
        notes.loss(f"{path}: {error}; keeping the events before that")
    timeline.order(held)
    yield EventBatch(held, size)


def _extent(stream: FileStream, path: Path, notes: Notes) -> Size:
    width = height = 1
    for batch in _batches(path, notes, stream, (MAX_SENSOR_SIDE, MAX_SENSOR_SIDE), Tally()):
        width = max(width, int(batch.events["x"].max(initial=0)) + 1)
        height = max(height, int(batch.events["y"].max(initial=0)) + 1)
    notes.remark(f"{path} does not give its sensor's size; its events span {width}x{height}")
    return width, height
