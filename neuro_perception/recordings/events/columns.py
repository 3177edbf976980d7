"""Events from a table of numbers: which column is which, the time's unit, and the rows' order."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import TOLERANCE_US
from neuro_perception.recordings.config import AUTO, EventFileConfig
from neuro_perception.recordings.events.stream import FileStream, Say
from neuro_perception.recordings.events.time_unit import MICROSECONDS, guess_unit, unit_in
from neuro_perception.sensors.events import MAX_TIME_US, Events, Size, Tally, make_events

MAX_COLUMNS = 64
Block = list[NDArray[Any]]  # Some rows, column by column.

_ROLES = {
    "t": r"(?:t|ts|times?|time[ _]?stamps?|stamps?)(?P<rest>[ _(\[].*|[mnuµμ]?s)?",
    "x": r"(?:x|xs|x[ _]?(?:pos|coord|addr)\w*|col|column)(?:@\d{1,9}| ?[(\[_]px[)\]]?)?",
    "y": r"(?:y|ys|y[ _]?(?:pos|coord|addr)\w*|row)(?:@\d{1,9}| ?[(\[_]px[)\]]?)?",
    "p": r"p|ps|pols?|polarity|polarities|on",
}
_USUAL_ORDERS = (0, 1, 2, 3), (3, 0, 1, 2)  # t x y p, and Prophesee's x y p t.
_SAMPLE_ROWS = 1 << 17
_LEAST_ROWS = 100  # From which an order is no accident.


@dataclass(frozen=True)
class Table:
    """`blocks` reads the columns with the given numbers, from the first row on."""

    names: list[str]  # Empty where a column has none.
    blocks: Callable[[Sequence[int], Tally], Iterator[Block]]
    size: Size | None = None
    name: str = ""
    time_offset: int = 0  # In the time's unit.

    def start_of(self, column: int) -> NDArray[np.float64]:
        """A column's first block."""
        return _floats(next(self.blocks([column], Tally()), [np.empty(0)])[0])


def named_columns(names: Sequence[str]) -> dict[str, list[int]]:
    """The columns whose names mean t, x, y and p, where any do."""
    names = [name.strip().lower() for name in names]
    found = {
        role: [index for index, name in enumerate(names) if _means(name, role)] for role in _ROLES
    }
    for role in "xy":  # Beside a `y`, a `row` counts the rows.
        found[role] = [i for i in found[role] if names[i].startswith(role)] or found[role]
    return {role: columns for role, columns in found.items() if columns}


def _means(name: str, role: str) -> bool:
    match = re.fullmatch(_ROLES[role], name)
    rest = match.groupdict().get("rest") if match else None
    return bool(match) and (not rest or bool(unit_in(rest, whole=True)))


def is_polarity(values: NDArray[Any]) -> bool:
    """Whether nearly all are 1, or 0 or -1."""
    return bool(np.isin(values, (-1, 0, 1)).sum() > 0.9 * len(values))


def is_rising(values: NDArray[Any]) -> bool:
    """Whether they could be times."""
    return bool((values[-1:] > values[:1]).any() and np.mean(values[1:] < values[:-1]) <= 0.1)


def table_stream(table: Table, config: EventFileConfig, say: Say) -> FileStream:
    """Whatever the table and the config leave open is told from the values, and said."""
    if len(table.names) > MAX_COLUMNS:
        raise InputError(f"it has {len(table.names):,} columns; the limit is {MAX_COLUMNS}")
    names = _given_names(table, config.columns) if config.columns else table.names
    columns = _columns(table, names, say)
    polarities = np.unique(table.start_of(columns[3]))
    if len(polarities) == 2 and polarities[0] > 0:
        raise InputError(
            "its polarities are {:g} and {:g}: darker must be 0 or -1".format(*polarities)
        )
    unit = unit_in(names[columns[0]]) if config.time_unit == AUTO else config.time_unit
    if not unit:
        unit, remark = guess_unit(*_sample(table, columns))
        if unit != "us" or "@" not in names[columns[1]]:  # faery's header means microseconds.
            say(remark)
    scale = MICROSECONDS[unit]
    _check_order(table.blocks(columns, Tally()), scale)

    def read(size: Size, tally: Tally) -> Iterator[Events]:
        for t, x, y, on in table.blocks(columns, tally):
            times = _whole((_floats(t) + table.time_offset) * scale)
            yield make_events(times, _whole(x), _whole(y), _floats(on) > 0, size, tally)

    return FileStream(table.size, read, table.name)


def _given_names(table: Table, text: str) -> list[str]:
    names = re.split(r"\s*[,;]\s*|\s+", text.strip())
    if len(named_columns(names)) < len(_ROLES):
        raise InputError(f"--columns must name t, x, y and p, unlike {text!r}")
    if len(names) > len(table.names):
        raise InputError(f"--columns names {len(names)} columns, but it has {len(table.names)}")
    return names


def _columns(table: Table, names: list[str], say: Say) -> Sequence[int]:
    """Those of t, x, y and the polarity."""
    named = named_columns(names)
    if any(len(each) > 1 for each in named.values()):
        raise InputError(f"it has a column twice: {', '.join(names)}; --columns names them anew")
    if len(named) == len(_ROLES):
        return [named[role][0] for role in _ROLES]
    unknown = [index for index in range(len(names)) if [index] not in named.values()]
    orders = _fitting_orders(table, named, unknown)
    if not named:
        orders = [order for order in orders if order in _USUAL_ORDERS] or orders
    listed = ", ".join(repr(names[index][:40]) for index in unknown if names[index])
    if len(orders) != 1:
        cause = f"of its columns {', '.join(names)[:200]}, it is not clear what {listed} mean(s)"
        raise InputError(
            f"{cause if listed else 'its columns cannot be told apart'}: "
            "start it with a header like t_us,x,y,p, or give their order with --columns"
        )
    roles = dict(zip(orders[0], _ROLES, strict=True))
    taken = ",".join(roles.get(index, "_") for index in range(len(names)))
    cause = f"has the unknown column(s) {listed}" if listed else "does not name its columns"
    say(f"{cause}; they are read as {taken} (--columns sets another order)")
    return orders[0]


def _fitting_orders(
    table: Table, named: dict[str, list[int]], unknown: list[int]
) -> list[tuple[int, ...]]:
    if len(unknown) > len(_ROLES):
        return []
    starts = {index: table.start_of(index) for index in unknown}
    fitting = {
        "t": [index for index in unknown if is_rising(starts[index])],
        "p": [index for index in unknown if is_polarity(starts[index])],
    }
    choices = (named.get(role) or fitting.get(role, unknown) for role in _ROLES)
    return [
        order
        for order in itertools.product(*choices)
        if len(set(order)) == len(_ROLES) and (order[1] < order[2] or named.keys() & {"x", "y"})
    ]


def _sample(table: Table, columns: Sequence[int]) -> Block:
    """The first times and places."""
    blocks, count = [[np.empty(0)] * 3], 0
    for block in table.blocks(columns, Tally()):
        blocks.append([_floats(column) for column in block[:3]])
        if (count := count + len(block[0])) >= _SAMPLE_ROWS:
            break
    return [np.concatenate(parts)[:_SAMPLE_ROWS] for parts in zip(*blocks, strict=True)]


def _check_order(blocks: Iterator[Block], scale: float) -> None:
    """Reads on only for as long as the rows might be sorted by another column than the time."""
    rises, falls = np.zeros(4, np.int64), np.zeros(4, np.int64)
    last, rows, leaps = np.empty((4, 0)), 0, 0
    for block in blocks:
        values = np.c_[last, np.array([_floats(column) for column in block])]
        steps, last = np.diff(values), values[:, -1:]
        rises += (steps > 0).sum(axis=1)
        falls += (steps < 0).sum(axis=1)
        leaps += int(np.count_nonzero(steps[0] * scale < -TOLERANCE_US))
        rows += len(block[0])
        if rows >= _SAMPLE_ROWS and np.minimum(rises, falls)[1:].all():
            break
    if rows < _LEAST_ROWS or not falls[0]:
        return
    steady = [role for i, role in enumerate(_ROLES) if i and bool(rises[i]) != bool(falls[i])]
    if steady:
        order = f"sorted by {steady[0]}"
    elif falls[0] > max(10 * rises[0], _LEAST_ROWS):
        order = "in reverse order"
    elif leaps > 0.05 * rows:
        order = "in no order"
    else:
        return
    raise InputError(f"its rows are {order}: sort them by time, from the earliest on")


def _floats(values: NDArray[Any]) -> NDArray[np.float64]:
    """What is no number becomes one that no event can have."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(values.astype(np.float64), nan=-1e30).clip(-1e30, 1e30)


def _whole(values: NDArray[Any]) -> NDArray[np.int64]:
    return np.rint(_floats(values)).clip(-MAX_TIME_US, MAX_TIME_US).astype(np.int64)
