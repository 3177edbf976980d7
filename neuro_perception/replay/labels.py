"""A table of the gestures that were really made."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import checked_label
from neuro_perception.files import delimiter_of, read_text, split_row
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.files import is_bag

MAX_BYTES = 1 << 20
_SAME_CLOCK_NS = 10**9
# A spreadsheet's errors, such as #REF! and #N/A, are no comments.
_COMMENT = re.compile(r'\s*"?(#(?![A-Z/0]+[!?]|N/A)|sep=)')
_COLUMNS = (
    r"label|gesture|class|name",
    r"(start|begin|from)([ _]?time)?[ _(\[]*(s|sec|seconds)?[)\]]?",
    r"(end|stop|to)([ _]?time)?[ _(\[]*(s|sec|seconds)?[)\]]?",
)


class Label(NamedTuple):
    name: str
    start_s: float
    end_s: float


def start_ns(recording: Path, topic: str, first_event_ns: int, notes: Notes) -> int:
    """Time counts from a bag's start, as in a player, if the events are on its clock."""
    if not is_bag(recording):
        return first_event_ns
    with Bag(recording, notes) as bag:
        first_ns, own_ns = (
            next((record.time_ns for record in bag.records(topics)), first_event_ns)
            for topics in (bag.topics, [topic])
        )
    is_same_clock = abs(own_ns - first_event_ns) < _SAME_CLOCK_NS
    return min(first_ns, first_event_ns) if is_same_clock else first_event_ns


def table_lines(path: Path) -> list[tuple[int, str]]:
    """A small table's lines with their numbers, less blank ones and comments."""
    return [
        (number, line.strip(" \x1a"))
        for number, line in enumerate(re.split(r"\r+\n|\r|\n", read_text(path, MAX_BYTES)), start=1)
        if line.strip(' \t,;"\x1a\xa0\ufeff') and not _COMMENT.match(line)
    ]


def read_labels(path: Path) -> list[Label]:
    """Rows of label, start and end in seconds. A header may order them otherwise, and add more."""
    lines = table_lines(path)
    if not lines:
        raise InputError(f"{path} is empty; for no gestures, give the header label,start_s,end_s")
    headers = [i for i, (_, line) in enumerate(lines) if _header(re.findall(r'[^\t;,|"]+', line))]
    if headers and not any(re.search(r"\d[\t;,|]+ *\d", line) for _, line in lines[: headers[0]]):
        del lines[: headers[0]]  # A title.
    delimiter = delimiter_of(lines[0][1])
    labels = []
    columns, width = None, 0
    for number, line in lines:
        try:
            cells = split_row(line, delimiter)
            if header := _header(cells):
                columns, width = header, len(cells)
                continue
            if delimiter == "," and len(cells) > max(width, 3):
                _check_decimal_commas(cells)
            labels.append(_label(cells, columns))
        except InputError as error:
            raise InputError(f"{path}: line {number}: {error}") from error
    return sorted(set(labels), key=lambda label: (label.start_s, label))


def _check_decimal_commas(cells: list[str]) -> None:
    """For a row that is too long. Of three numbers in a row, two may be the halves of one."""
    for first, second, third in zip(cells, cells[1:], cells[2:], strict=False):
        if _is_time(first) and second.isdigit() and _is_time(third):
            raise InputError(
                f"{first},{second},{third} has more numbers than a start and an end: write "
                "decimal points, or part the columns with semicolons, or name every column"
            )


def _header(cells: list[str]) -> list[int] | None:
    found = [
        [
            index
            for index, cell in enumerate(cells)
            if re.fullmatch(pattern, cell.lower().strip("\ufeff "))
        ]
        for pattern in _COLUMNS
    ]
    return [each[0] for each in found] if all(found) else None


def _label(cells: list[str], columns: list[int] | None) -> Label:
    if columns is None:
        if any(cells[3:]):
            raise InputError("with over three columns, a header must name label, start_s and end_s")
        is_label_last = len(cells) > 2 and not _is_time(cells[2])  # As Audacity writes them.
        columns = [2, 0, 1] if is_label_last and _is_time(cells[0]) else [0, 1, 2]
    if len(cells) <= max(columns):
        raise InputError("expected a label, a start and an end")
    name, start, end = (cells[column] for column in columns)
    label = Label(checked_label(name.removeprefix("'")), parse_seconds(start), parse_seconds(end))
    if label.end_s < label.start_s:
        raise InputError(f"it ends at {end}, before its start at {start}")
    return label


def _is_time(cell: str) -> bool:
    return re.fullmatch(r"[\d:.,]+ ?s?", cell) is not None


def parse_seconds(cell: str) -> float:
    """Also 1:02.5, and a decimal comma."""
    try:
        parts = [float(part) for part in cell.rstrip(" s").replace(",", ".").split(":")]
    except ValueError:
        parts = [math.nan]
    if len(parts) > 3 or not all(0 <= part < 1e10 for part in parts):
        raise InputError(f"{cell[:40]!r} is not a time in seconds")
    return sum(part * 60.0**power for power, part in enumerate(reversed(parts)))
