"""What an event camera gives: changes of brightness, pixel by pixel."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError

# Microseconds; pixels from the top left; 1 for brighter and 0 for darker. C's `np_event`.
EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("on", "<u4")], align=True)
MAX_SENSOR_SIDE = 2048  # The most that EVT3 can address.
MAX_TIME_US = 1 << 52  # Past the year 2100, and far from overflowing in nanoseconds.

Events = NDArray[np.void]
Size = tuple[int, int]  # Width and height.
Tally = Counter[str]  # What was seen or skipped, by the keys of `DAMAGE` among others.

DAMAGE = {
    "outside": "events outside the sensor were skipped",
    "unknown_words": "damaged or unknown words were skipped",
    "bad_times": "events with an impossible time were skipped",
    "cut_records": "records were cut off",
    "bad_rows": "rows that are not four numbers were skipped",
    "bad_packets": "packets were unusable",
    "lost_packets": "packets were lost",
}


@dataclass(frozen=True, eq=False)
class EventBatch:
    """Events inside a sensor of the given size."""

    events: Events
    size: Size
    arrival_ns: int = 0  # When a bag recorded them.


def check_sensor_size(size: Size) -> Size:
    """Refuse a sensor that is empty or too large, before anything is allocated for it."""
    if not 1 <= min(size) <= max(size) <= MAX_SENSOR_SIDE:
        raise InputError(
            f"the sensor's size is {size[0]}x{size[1]}; each side must be 1 to {MAX_SENSOR_SIDE:,}"
        )
    return size


def make_events(t: Any, x: Any, y: Any, on: Any, size: Size, tally: Tally) -> Events:
    """Events from columns of whole numbers. Impossible ones are left out, and counted."""
    events = np.empty(len(t), EVENT)
    events["t"], events["x"], events["y"], events["on"] = t, x, y, on
    inside = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    usable = inside & (t > -MAX_TIME_US) & (t < MAX_TIME_US)
    if usable.all():
        return events
    tally["outside"] += int((~inside).sum())
    tally["bad_times"] += int((inside & ~usable).sum())
    return events.compress(usable)


def checked_events(events: Any, size: Size) -> Events:
    """A copy of a caller's structured array, with the fields t, x, y and p."""
    names = getattr(getattr(events, "dtype", None), "names", None) or ()
    if not {*"txyp"} <= {*names}:
        has = f"its fields are {', '.join(names)}" if names else "it has no fields"
        raise InputError(f"events must be a structured array with t, x, y and p, but {has}")
    t, x, y, p = columns = [events[name].reshape(-1) for name in "txyp"]
    for name, column in zip("txyp", columns, strict=True):
        if column.dtype.kind not in "iub" or len(column) != events.size:
            raise InputError(f"the events' {name} must be whole numbers, not {events.dtype[name]}")
    if events.size and max(-int(t.min()), int(t.max())) >= MAX_TIME_US:
        raise InputError("the events' times are too large to be microseconds")
    for name, column, side in zip("xy", (x, y), size, strict=True):
        if events.size and not 0 <= int(column.min()) <= int(column.max()) < side:
            raise InputError(
                f"the events' {name} runs from {column.min()} to {column.max()}, "
                f"but the sensor is {size[0]}x{size[1]}"
            )
    copy = np.empty(len(t), EVENT)
    copy["t"], copy["x"], copy["y"], copy["on"] = t, x, y, p > 0
    return copy


_WORD = np.complex128  # As long as an event.


def copy_events(events: Events) -> Events:
    """As plain words, for the same reason as `join_events`."""
    return events.view(_WORD).copy().view(EVENT)


def thinned(events: Events, count: int) -> Events:
    """So many of them, evenly spread."""
    return events.take(np.arange(count) * len(events) // max(count, 1))


def join_events(parts: list[Events]) -> Events:
    """One array of them all. Numpy copies plain words far faster than named fields."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([np.empty(0, _WORD), *(p.view(_WORD) for p in parts)]).view(EVENT)


def join_batches(batches: list[EventBatch]) -> list[EventBatch]:
    """As few batches as can be, without one that changes size or goes back in time."""
    runs: list[tuple[Size, list[Events]]] = []
    last_us = -MAX_TIME_US
    for batch in batches:
        times = batch.events["t"]
        if not runs or runs[-1][0] != batch.size or (len(times) and times[0] < last_us):
            runs.append((batch.size, []))
        if len(times):
            runs[-1][1].append(batch.events)
            last_us = times[-1]
    return [EventBatch(join_events(parts), size) for size, parts in runs]


PORTION = 1 << 15  # Events. A backlog is worked off in parts that stay in the cache.


def in_portions(batches: Iterable[EventBatch], least: int) -> Iterator[EventBatch]:
    """As `join_batches`, but it hands them on as soon as it holds `least` events."""
    held: list[EventBatch] = []
    count = 0
    for batch in batches:
        held.append(batch)
        if (count := count + len(batch.events)) >= least:
            yield from join_batches(held)
            held, count = [], 0
    yield from join_batches(held)


def first_at(events: Events, time_us: float) -> int:
    """How many of the events, in order of time, come before `time_us`."""
    return bisect.bisect_left(events["t"], time_us)  # Numpy's search would copy the column.


def describe_damage(tally: Tally) -> list[str]:
    """A line for each kind of damage that was counted."""
    return [f"{tally[key]:,} {text}" for key, text in DAMAGE.items() if tally[key]]
