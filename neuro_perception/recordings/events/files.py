"""Opens an event file of any kind."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import Timeline
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import AUTO, EventFileConfig
from neuro_perception.recordings.events import aedat, arrays, nmnist, prophesee, table
from neuro_perception.recordings.events.stream import EventStream, FileStream, Gyro, Say
from neuro_perception.sensors.events import (
    EVENT,
    MAX_SENSOR_SIDE,
    EventBatch,
    Size,
    Tally,
    check_sensor_size,
    join_events,
)
from neuro_perception.sensors.odometry import Velocities

_Opener = Callable[[Path, EventFileConfig, Say], list[FileStream]]
_TABLES: dict[str, _Opener] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), table.open_table),
    **dict.fromkeys((".npy", ".npz"), arrays.open_numpy),
    **dict.fromkeys((".h5", ".hdf5"), arrays.open_hdf5),
}
_OPENERS: dict[str, _Opener] = {
    **dict.fromkeys((".aedat", ".aedat2", ".aedat3", ".aedat4"), aedat.open_aedat),
    ".raw": prophesee.open_raw,
    ".dat": prophesee.open_dat,
    **_TABLES,
    ".bin": nmnist.open_nmnist,
}
_ENCODINGS: dict[str, _Opener] = {
    **dict.fromkeys(("evt2", "evt3"), prophesee.open_raw),
    **dict.fromkeys(("dvs128", "davis"), aedat.open_aedat),
    "nmnist": nmnist.open_nmnist,
}
SUFFIXES = tuple(_OPENERS)
_DEFAULTS = EventFileConfig()
_CHECKED_CHUNKS = 16
_ANY_SIZE = MAX_SENSOR_SIDE, MAX_SENSOR_SIDE


def is_event_file(path: Path, config: EventFileConfig = _DEFAULTS) -> bool:
    """Going by its name, and by its contents too where sweeps have the same ending."""
    suffix = path.suffix.lower()
    if not path.is_file():
        return False
    if suffix in (".npy", ".npz"):
        return arrays.holds_events(path, config)
    if config.encoding != AUTO:
        return True
    return suffix in _OPENERS and (suffix != ".bin" or nmnist.is_nmnist(path))


def file_streams(
    path: Path, notes: Notes, size: Size | None = None, config: EventFileConfig = _DEFAULTS
) -> list[EventStream]:
    """The file's cameras. `size` replaces the one that the file gives."""
    suffix = path.suffix.lower()
    is_table = suffix in _TABLES
    if not is_table and (config.columns or config.time_unit != AUTO):
        notes.remark(f"{path} is no table, so --columns and --time-unit have no effect")
    if is_table and config.encoding != AUTO:
        notes.remark(f"{path} is a table, so --encoding has no effect")
    is_forced = config.encoding != AUTO and not is_table
    if suffix == ".bin" and not is_forced:  # With no name, as a data set has thousands.
        notes.remark(
            "a .bin whose pixels keep to 34x34 is read as N-MNIST (--encoding sets another)"
        )
    opener = _ENCODINGS[config.encoding] if is_forced else _OPENERS[suffix]
    try:
        streams = opener(path, config, lambda remark: notes.remark(f"{path} {remark}"))
        sizes = [check_sensor_size(size or s.size or _extent(s, path, notes)) for s in streams]
        if is_forced and streams:
            _check_encoding(streams[0], sizes[0], config.encoding)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    opened = []
    for index, (stream, stream_size) in enumerate(zip(streams, sizes, strict=True)):
        name = f"events_{index}" if index else "events"
        name = stream.name if stream.name and len(streams) > 1 else name
        batches = partial(_batches, path, name, notes, stream, stream_size)
        opened.append(EventStream(name, batches, stream.gyro and partial(_gyro, stream.gyro)))
    return opened


def _batches(
    path: Path, name: str, notes: Notes, stream: FileStream, size: Size, tally: Tally
) -> Iterator[EventBatch]:
    timeline, held = Timeline(tally), np.empty(0, EVENT)
    resets_before = tally["time_resets"]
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
    if resets := tally["time_resets"] - resets_before:
        notes.remark(f"{name}: time goes back {resets:,} times")
    yield EventBatch(held, size)


def _gyro(read: Gyro) -> Iterator[Velocities]:
    with contextlib.suppress(InputError, OSError):  # Reading the events names the damage.
        yield from read()


def _extent(stream: FileStream, path: Path, notes: Notes) -> Size:
    if stream.needs_size:
        raise InputError("its pixels count from the far corner: give --sensor-size WIDTH HEIGHT")
    width = height = 1
    with contextlib.suppress(InputError, OSError):  # As above.
        for events in stream.read(_ANY_SIZE, Tally()):
            width = max(width, int(events["x"].max(initial=0)) + 1)
            height = max(height, int(events["y"].max(initial=0)) + 1)
    notes.remark(f"{path} does not give its sensor's size; its events span {width}x{height}")
    return width, height


def _check_encoding(stream: FileStream, size: Size, encoding: str) -> None:
    """Any bytes decode to something, but those of another encoding do not to a camera's events."""
    tally = Tally()
    events = join_events(list(itertools.islice(stream.read(size, tally), _CHECKED_CHUNKS)))
    faults = tally["outside"] + tally["unknown_words"] + np.count_nonzero(np.diff(events["t"]) < 0)
    lines = min(len(np.unique(events[side])) for side in "xy")
    if faults >= 0.05 * len(events) or (lines == 1 and len(events) > 1000):
        raise InputError(
            f"it makes no sense as {encoding} of {size[0]}x{size[1]} pixels, with "
            f"{len(events):,} events and {faults:,} faults at its start: "
            "check --encoding and --sensor-size"
        )
