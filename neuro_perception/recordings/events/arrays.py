"""Events in NumPy and HDF5 files: as records, as rows of four numbers, or an array a column."""

import collections
import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.columns import (
    Block,
    Table,
    is_polarity,
    named_columns,
    table_stream,
)
from neuro_perception.recordings.events.stream import FileStream, Say
from neuro_perception.recordings.numpy_files import numpy_arrays
from neuro_perception.sensors.events import Size, Tally

_ROWS_AT_A_TIME = 1 << 15
_MAX_CAMERAS = 16
_FACTS = "width", "height", "sensor_resolution", "geometry", "t_offset"


class Array(Protocol):
    """One that stays in its file."""

    shape: tuple[int, ...]
    dtype: Any

    def transposed(self) -> "Array": ...

    def blocks(self, rows: int) -> Iterator[NDArray[Any]]: ...


def open_numpy(path: Path, config: EventFileConfig, say: Say) -> list[FileStream]:
    """A `.npy` or `.npz` file."""
    arrays = numpy_arrays(path)
    tables = [_completed(each, arrays, {}) for each in _event_tables(arrays, config)]
    return [table_stream(table, config, say) for table in tables]


def open_hdf5(path: Path, config: EventFileConfig, say: Say) -> list[FileStream]:
    """Each group or dataset of events is a camera."""
    # It needs an optional extra, which the others must work without.
    from neuro_perception.recordings.events.hdf5 import hdf5_arrays, hdf5_attributes

    arrays = hdf5_arrays(path)
    tables = [
        _completed(each, arrays, hdf5_attributes(path, each.name, _FACTS))
        for each in _event_tables(arrays, config)
    ]
    return [table_stream(table, config, say) for table in tables]


def holds_events(path: Path, config: EventFileConfig) -> bool:
    """Sweeps are NumPy files too."""
    with contextlib.suppress(InputError, OSError):
        return bool(_event_tables(numpy_arrays(path), config))
    return False


def _event_tables(arrays: Mapping[str, Array], config: EventFileConfig) -> list[Table]:
    """Those whose names say so; or else those whose values do."""
    tables = [each for each in _tables(arrays) if "z" not in map(str.lower, each.names)]
    found = [each for each in tables if _is_named_as_events(each)] or [
        each for each in tables[: 4 * _MAX_CAMERAS] if config.columns or _looks_like_events(each)
    ]
    if not found:
        listed = ", ".join(f"{name} {arrays[name].shape}" for name in list(arrays)[:12])
        raise InputError(f"it has no events with t, x, y and p; its arrays are: {listed or 'none'}")
    if len(found) > _MAX_CAMERAS:
        raise InputError(f"it has {len(found):,} tables of events; the limit is {_MAX_CAMERAS}")
    return found


def _is_named_as_events(table: Table) -> bool:
    is_plain = table.names == [""] * 4 and re.search(r"events?(_?data)?$", table.name.lower())
    return bool(is_plain) or len(named_columns(table.names)) >= 3


def _looks_like_events(table: Table) -> bool:
    """Points are not whole numbers."""
    if len(table.names) != 4:
        return False
    starts = [table.start_of(index) for index in range(4)]
    whole = [each for each in starts if not (each % 1).any()]
    varied = [each for each in whole if len(each) and np.ptp(each) > 2]
    return len(whole) >= 3 and len(varied) >= 2 and any(map(is_polarity, whole))


def _tables(arrays: Mapping[str, Array]) -> Iterator[Table]:
    groups: dict[str, dict[str, Array]] = collections.defaultdict(dict)
    for path, array in arrays.items():
        group, _, name = path.rpartition("/")
        if array.dtype.names and len(array.shape) == 1:
            fields = [each for each in array.dtype.names if _is_number(array.dtype[each])]
            yield Table(fields, partial(_blocks_of_one, array, fields), name=path)
        elif _is_number(array.dtype) and array.shape and array.shape[1:] in ((), (1,)):
            groups[group][name] = array
        elif _is_number(array.dtype) and len(array.shape) == 2 and 4 in array.shape:
            rows = array if array.shape[1] == 4 else array.transposed()
            yield Table([""] * 4, partial(_blocks_of_one, rows, None), name=path)
    for group, members in groups.items():
        names = list(members)
        lengths = [members[name].shape[0] for name in names]
        named = {lengths[each[0]] for each in named_columns(names).values()}
        if len(named) > 1 and len(named_columns(names)) == 4:
            raise InputError(f"its t, x, y and p differ in length: {sorted(named)}")
        length = max(named or lengths)
        names = [name for name in names if members[name].shape[0] == length]
        if len(names) >= 4:
            yield Table(names, partial(_blocks_of_many, [members[n] for n in names]), name=group)


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def _blocks_of_one(
    array: Array, fields: list[str] | None, columns: Sequence[int], _: Tally
) -> Iterator[Block]:
    for block in array.blocks(_ROWS_AT_A_TIME):
        yield [block[fields[index]] if fields else block[:, index] for index in columns]


def _blocks_of_many(arrays: list[Array], columns: Sequence[int], _: Tally) -> Iterator[Block]:
    for parts in zip(*(arrays[index].blocks(_ROWS_AT_A_TIME) for index in columns), strict=True):
        yield [part.reshape(-1) for part in parts]


def _completed(table: Table, arrays: Mapping[str, Array], attributes: dict[str, Any]) -> Table:
    """With the sensor's size and the start of time, where small arrays or attributes give them."""
    facts = dict(attributes)
    for path, array in arrays.items():
        group, _, key = path.rpartition("/")
        is_above = not group or f"{table.name}/".startswith(f"{group}/")
        if key in _FACTS and is_above and array.shape in ((), (1,), (2,)):
            facts[key] = next(array.blocks(2))
    try:
        offset = int(np.ravel(facts.get("t_offset", 0))[0])
        return dataclasses.replace(table, size=_size(facts), time_offset=offset)
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise InputError(f"its {' or '.join(facts)} is not a usable number") from error


def _size(facts: dict[str, Any]) -> Size | None:
    if "width" in facts and "height" in facts:
        return int(np.ravel(facts["width"])[0]), int(np.ravel(facts["height"])[0])
    if "sensor_resolution" in facts:  # As an image's shape.
        height, width = facts["sensor_resolution"][:2]
        return int(width), int(height)
    sides = re.search(r"(\d{1,9})x(\d{1,9})", str(facts.get("geometry", "")))
    return (int(sides[1]), int(sides[2])) if sides else None
