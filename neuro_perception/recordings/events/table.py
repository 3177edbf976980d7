"""Events as text: a row each, with commas, semicolons, tabs or spaces between the columns."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.recordings.events.stream import FileStream
from neuro_perception.sensors.events import MAX_TIME_US, Events, Size, Tally, make_events

_ROWS_AT_A_TIME = 4096
_MAX_LINE = 4096
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "µs": 1.0, "ns": 1e-3}
_NAMES = (
    rf"(?:t|ts|time|timestamp)[ _(\[]*({'|'.join(_MICROSECONDS)})?[)\]]?",
    r"x(?:@(\d{1,9}))?",  # faery writes the size so.
    r"y(?:@(\d{1,9}))?",
    r"(?:p|pol|polarity|on)()",
)

_GROUPED = re.compile(r'(?<=")[1-9]\d{0,2}(,\d{3})+(?=")|(?<![^;])[1-9]\d{0,2}(\.\d{3})+(?=;)')


@dataclass(frozen=True)
class _Layout:
    first_row: int
    columns: list[int]  # Of t, x, y and the polarity.
    unit: str | None = None
    size: Size | None = None


def open_table(path: Path) -> list[FileStream]:
    """A header names the columns. Without one they are t x y p, or x y p t as Prophesee's are."""
    start = list(itertools.islice(_rows(path), _ROWS_AT_A_TIME))
    layout = _named_layout(start) or _plain_layout(start)
    times = _numbers(start[layout.first_row :], layout.columns, Tally())[:, 0]
    scale = _MICROSECONDS[layout.unit or _unit_of(times)]

    def read(size: Size, tally: Tally) -> Iterator[Events]:
        rows = itertools.islice(_rows(path), layout.first_row, None)
        while part := list(itertools.islice(rows, _ROWS_AT_A_TIME)):
            t, x, y, on = _numbers(part, layout.columns, tally).T
            t, x, y = np.rint([t * scale, x, y]).clip(-MAX_TIME_US, MAX_TIME_US).astype(np.int64)
            yield make_events(t, x, y, on > 0, size, tally)

    return [FileStream(layout.size, read)]


def _rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        is_first = True
        while line := file.readline(_MAX_LINE).lower():
            if "\0" in line and is_first:
                raise InputError("it is not UTF-8 text")
            is_first = False
            if grouped := _GROUPED.search(line):
                raise InputError(f"{grouped[0]} may be a thousand or a decimal: save it ungrouped")
            line = line.replace("true", "1").replace("false", "0").replace('"', "")
            # Where a semicolon or a tab parts the columns, a comma is the decimal mark.
            mark = next((mark for mark in ";\t," if mark in line.strip()), None)
            cells = line.split(mark) if mark == "," else line.replace(",", ".").split(mark)
            if any(map(str.strip, cells)):
                yield cells


def _named_layout(rows: list[list[str]]) -> _Layout | None:
    for index, cells in enumerate(rows[:100]):
        names = [cell.strip("#% ").strip() for cell in cells]
        names = names[1:] if names[0] == "" and cells[0].strip() else names  # As in `# t x y p`.
        found = [
            [(at, match[1]) for at, name in enumerate(names) if (match := re.fullmatch(rule, name))]
            for rule in _NAMES
        ]
        if all(found):
            if max(map(len, found)) > 1:
                raise InputError(f"its header has a column twice: {', '.join(names)}")
            columns, (unit, width, height, _) = zip(*(each[0] for each in found), strict=True)
            size = (int(width), int(height)) if width and height else None
            return _Layout(index + 1, list(columns), unit, size)
    return None


def _plain_layout(rows: list[list[str]]) -> _Layout:
    values = _numbers([row for row in rows if len(row) == 4], [0, 1, 2, 3], Tally())
    is_polarity = [np.isin(column, (-1, 0, 1)).sum() > 0.9 * len(column) for column in values.T]
    is_rising = [
        (column[-1:] > column[:1]).any() and np.mean(np.diff(column) < 0) <= 0.1
        for column in values.T
    ]
    orders = [c for c in ([0, 1, 2, 3], [3, 0, 1, 2]) if is_rising[c[0]] and is_polarity[c[3]]]
    if len(orders) != 1:
        raise InputError("its columns cannot be told apart: start it with a header like t_us,x,y,p")
    numeric = (i for i, row in enumerate(rows) if len(_numbers([row], orders[0], Tally())))
    return _Layout(next(numeric), orders[0])


def _unit_of(times: NDArray[Any]) -> str:
    if np.count_nonzero(times % 1) > len(times) / 2:
        return "s"
    return "ns" if np.count_nonzero(times > MAX_TIME_US) > len(times) / 2 else "us"


def _numbers(rows: list[list[str]], columns: list[int], tally: Tally) -> NDArray[np.float64]:
    """Rows that are comments are passed over. Other rows that are not numbers are counted."""
    parsed, rows = [], [row for row in rows if not row[0].startswith(("#", "%"))]
    for row in rows:
        with contextlib.suppress(ValueError, IndexError):
            parsed.append([float(row[column]) for column in columns])
    values = np.array(parsed, np.float64).reshape(-1, 4)
    values = values.compress((np.abs(values) < 1e30).all(axis=1), axis=0)
    tally["bad_rows"] += len(rows) - len(values)
    return values
