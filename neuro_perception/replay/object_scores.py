"""Moving objects that were found, against a table of labelled boxes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.focus import Box
from neuro_perception.events.motion.detector import MovingObject, Sighting
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.files import delimiter_of, split_row
from neuro_perception.replay.labels import parse_seconds, table_lines

MIN_OVERLAP = 0.3  # Intersection over union.
COLUMNS = "time_s", *Box._fields


class LabelledBox(NamedTuple):
    time_s: float
    box: Box | None  # None says that nothing moves at this time.
    name: str  # Of the thing; empty if the table has no ids.


def read_boxes(path: Path) -> list[LabelledBox]:
    """A header names the `COLUMNS` in any order, and perhaps `id`. Others are ignored."""
    lines = table_lines(path)
    starts = (i for i, (_, line) in enumerate(lines) if re.search(r"\btime_s\b", line.lower()))
    (_, header), *rows = lines[next(starts, 0) :] or [(0, "")]
    delimiter = delimiter_of(header)
    names = [name.lower() for name in split_row(header, delimiter)]
    if missing := [name for name in COLUMNS if name not in names]:
        raise InputError(f"{path} needs a header with {', '.join(COLUMNS)}, and lacks {missing[0]}")
    boxes = []
    for number, line in (each for each in rows if each[1] != header):
        try:
            cells = split_row(line, delimiter)
            if any(cells[len(names) :]):
                raise InputError("it has more cells than the header: are there decimal commas?")
            boxes.append(_labelled(defaultdict(str, zip(names, cells, strict=False))))
        except InputError as error:
            raise InputError(f"{path}: line {number}: {error}") from error
    if not boxes:
        raise InputError(f"{path} has no rows; a row with only a time says that nothing moves then")
    return list(dict.fromkeys(boxes))


def _labelled(row: dict[str, str]) -> LabelledBox:
    time_s, cells = parse_seconds(row["time_s"]), [row[name] for name in Box._fields]
    if not any(cells):
        return LabelledBox(time_s, None, "")
    try:
        box = Box(*(float(cell.replace(",", ".")) for cell in cells))
    except ValueError:
        box = Box(*[math.nan] * 4)
    if not (math.isfinite(sum(box)) and min(box.width, box.height) > 0):
        raise InputError("x and y must be numbers, and width and height numbers over 0")
    return LabelledBox(time_s, box, row["id"])


def overlap(a: Box | MovingObject, b: Box | MovingObject) -> float:
    """Intersection over union."""
    width = min((a.width + b.width) / 2 - abs(a.x - b.x), a.width, b.width)
    height = min((a.height + b.height) / 2 - abs(a.y - b.y), a.height, b.height)
    common = max(width, 0) * max(height, 0)
    return common / (a.width * a.height + b.width * b.height - common)


class ObjectScores:
    """Only the times in the table are scored, each against the window that ends nearest to it."""

    def __init__(self, boxes: Sequence[LabelledBox], first_s: float) -> None:
        """Times that all lie before `first_s`, the recording's start, count from there."""
        shift = first_s if all(each.time_s < first_s for each in boxes) else 0
        self._truth: dict[int, list[tuple[Box, str]]] = {}
        for time_s, box, name in boxes:
            end_us = round(1e6 * (time_s + shift) / WINDOW_US) * WINDOW_US
            self._truth.setdefault(end_us, []).extend([(box, name)] if box else [])
        self.last_s = max(self._truth) / 1e6
        self._found: dict[int, tuple[MovingObject, ...]] = {}

    def add(self, sightings: Iterable[Sighting]) -> None:
        self._found |= {s.time_us: s.objects for s in sightings if s.time_us in self._truth}

    def summary(self) -> dict[str, Any]:
        right = id_changes = 0
        ids: dict[str, int] = {}
        for time_us, truth in sorted(self._truth.items()):
            for name, thing in _matches(truth, self._found.get(time_us, ())):
                right += 1
                id_changes += bool(name) and ids.get(name, thing.id) != thing.id
                ids[name] = thing.id
        labelled, found = (sum(map(len, each.values())) for each in (self._truth, self._found))
        scores: dict[str, Any] = {"times": len(self._truth), "labelled": labelled, "right": right}
        scores |= {"missed": labelled - right, "false": found - right}
        scores |= {"precision": round(right / found, 4)} if found else {}
        scores |= {"recall": round(right / labelled, 4)} if labelled else {}
        return scores | ({"id_changes": id_changes} if any(ids) else {})


def _matches(
    truth: Sequence[tuple[Box, str]], found: Sequence[MovingObject]
) -> Iterable[tuple[str, MovingObject]]:
    """One to one, the best overlap first."""
    pairs = [
        (overlap(box, o), i, j) for i, (box, _) in enumerate(truth) for j, o in enumerate(found)
    ]
    taken: dict[int, int] = {}
    for share, i, j in sorted(pairs, reverse=True):
        if share >= MIN_OVERLAP and i not in taken and j not in taken.values():
            taken[i] = j
    return [(truth[i][1], found[j]) for i, j in taken.items()]
