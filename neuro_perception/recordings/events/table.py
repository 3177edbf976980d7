"""Events as text: a row each, with commas, semicolons, tabs or spaces between the columns."""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.files import delimiter_of, open_text, split_row
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.columns import (
    Block,
    Table,
    is_polarity,
    named_columns,
    table_stream,
)
from neuro_perception.recordings.events.stream import FileStream, Say
from neuro_perception.sensors.events import Size, Tally

_ROWS_AT_A_TIME = 4096
_MAX_LINE = 4096
_MAX_TITLE_ROWS = 100
_COMMENTS = "#", "%"
_GROUPED = re.compile(r'(?<=")[1-9]\d{0,2}(,\d{3})+(?=")|(?<![^;])[1-9]\d{0,2}(\.\d{3})+(?=;)')


def open_table(path: Path, config: EventFileConfig, say: Say) -> list[FileStream]:
    """A header names the columns, after any title."""
    lines = list(itertools.islice(_lines(path), _ROWS_AT_A_TIME))
    if lines and "\0" in lines[0]:
        raise InputError("it is not text")
    rows = [_cells(line) for line in lines]
    widths = collections.Counter(len(row) for row in rows if _is_data(row))
    width = max(widths, key=lambda each: (each >= 4, widths[each]), default=0)
    first, names = _header(lines, rows, width)
    blocks = partial(_blocks, path, first)
    table = Table(names + [""] * (width - len(names)), blocks, _size_in(names))
    polarity = named_columns(names).get("p")
    is_too_wide = polarity and width > len(names) and not config.columns
    if is_too_wide and polarity and not is_polarity(table.start_of(polarity[0])):
        raise InputError(
            f"its rows have {width} cells, and its header {len(names)}: with decimal commas, "
            "part the columns with semicolons; or give their order with --columns"
        )
    return [table_stream(table, config, say)]


def _lines(path: Path) -> Iterator[str]:
    """Those that hold anything."""
    with open_text(path) as file:
        for line in iter(partial(file.readline, _MAX_LINE), ""):
            if line.strip(' \t\n,;"\x1a\xa0\ufeff'):
                yield line.lstrip("\ufeff")


def _cells(line: str) -> list[str]:
    if grouped := _GROUPED.search(line):
        raise InputError(f"{grouped[0]} may be a thousand or a decimal: save it ungrouped")
    line = line.lower().replace("true", "1").replace("false", "0").replace("\0", "?")
    cells = [cell.replace(",", ".") for cell in split_row(line, delimiter_of(line))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_data(cells: list[str]) -> bool:
    numbers = sum(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", cell) is not None for cell in cells)
    return numbers >= min(len(cells), 4) > 0 and not cells[0].startswith(_COMMENTS)


def _header(lines: list[str], rows: list[list[str]], width: int) -> tuple[int, list[str]]:
    """The number of the first row of events, and the columns' names."""
    for index, line in enumerate(lines[:_MAX_TITLE_ROWS]):
        if len(named_columns(names := _names(line))) == 4:
            return index + 1, names
    first = next((i for i, row in enumerate(rows) if len(row) == width and _is_data(row)), 0)
    names = _names(lines[first - 1]) if first else []
    # A comment or a title can have as many words by chance.
    is_header = first and (len(named_columns(names)) > 1 or delimiter_of(lines[first - 1]) != " ")
    return first, names if is_header and len(names) == width else []


def _names(line: str) -> list[str]:
    """As in `# t x y p` and `time (s) x y p`."""
    return _cells(re.sub(r" +(?=[(\[])", "_", re.sub(r'^( *"?)[#% ]+', r"\1", line)))


def _size_in(names: list[str]) -> Size | None:
    """faery writes it as `x@346,y@260`."""
    sides = dict(re.findall(r"\b([xy])@(\d{1,9})", " ".join(names)))
    return (int(sides["x"]), int(sides["y"])) if len(sides) == 2 else None


def _blocks(path: Path, first: int, columns: Sequence[int], tally: Tally) -> Iterator[Block]:
    """Rows that are comments are passed over. Other rows that are not numbers are counted."""
    lines = itertools.islice(_lines(path), first, None)
    lines_of_events = (line for line in lines if not line.lstrip(' "').startswith(_COMMENTS))
    while part := list(itertools.islice(lines_of_events, _ROWS_AT_A_TIME)):
        values = _numbers(part, columns)
        values = values.compress((np.abs(values) < 1e30).all(axis=1), axis=0)
        tally["bad_rows"] += len(part) - len(values)
        yield list(values.T)


def _numbers(lines: list[str], columns: Sequence[int]) -> NDArray[np.float64]:
    if (delimiter := delimiter_of(lines[0])) != ";":  # A spreadsheet's 1.500 needs a closer look.
        with contextlib.suppress(ValueError):  # Plain numbers, ten times as fast.
            mark = None if delimiter == " " else delimiter
            return np.loadtxt(lines, comments=None, delimiter=mark, usecols=columns, ndmin=2)
    parsed = []
    for cells in map(_cells, lines):
        with contextlib.suppress(ValueError, IndexError):
            parsed.append([float(cells[column]) for column in columns])
    return np.array(parsed, np.float64).reshape(-1, len(columns))
