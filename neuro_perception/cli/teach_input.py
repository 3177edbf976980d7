"""Reads what `teach` is given."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import NONE
from neuro_perception.replay.gesture_scores import on_event_clock, spelt_as
from neuro_perception.replay.labels import read_labels, start_ns
from neuro_perception.training.spiking.lessons import Lesson, Span, cut, lesson_spans
from neuro_perception.training.spiking.recorded import Reader

MAX_GESTURES = 100  # Recordings, or rows of a label file.
MAX_SECONDS = 20  # Of one gesture.


def lessons_of_recordings(sources: dict[str, list[Path]], reader: Reader) -> Iterator[Lesson]:
    """One for each recording of a gesture. Those of no gesture may be long, and are cut up."""
    if sum(map(len, sources.values())) > MAX_GESTURES:
        raise InputError(f"that is over {MAX_GESTURES} recordings: use `train gesture`")
    for label, paths in sources.items():
        for path in paths:
            if label == NONE:
                parts = cut(reader.batches(path), lambda first_us: lesson_spans([], first_us))
                yield from (Lesson.of_span(path, *part, reader) for part in parts)
            else:
                yield Lesson.of(str(path), label, [*reader.batches(path, MAX_SECONDS)], reader)


def lessons_of_label_file(
    path: Path, table: Path, known: Sequence[str], reader: Reader
) -> list[Lesson]:
    """The table's gestures, and all else as no gesture. Its times count as in `replay`."""
    rows = read_labels(table)
    labels = spelt_as(rows, [*(each.name for each in reversed(rows)), *known])
    made = [each for each in labels if each.name != NONE]
    if len(made) > MAX_GESTURES:
        raise InputError(f"{table} has over {MAX_GESTURES} gestures: use `train gesture`")
    for each in made:
        if each.end_s - each.start_s > MAX_SECONDS:
            raise InputError(f"{table}: {each.name} at {each.start_s:g} s is over {MAX_SECONDS} s")
    for before, after in itertools.pairwise(made):
        if after.start_s < before.end_s:
            raise InputError(f"{table}: two gestures overlap at {after.start_s:g} s")

    def spans_from(first_us: int) -> list[Span]:
        origin_ns = start_ns(path, reader.open(path).name, 1000 * first_us, reader.notes)
        gestures = [
            Span(name, round(1e6 * start_s), round(1e6 * end_s))
            for name, start_s, end_s in on_event_clock(made, origin_ns / 1e9)
        ]
        origin_us = gestures[0].start_us - round(1e6 * made[0].start_s) if made else first_us
        return lesson_spans(gestures, first_us, origin_us)

    lessons = [
        Lesson.of_span(path, *part, reader) for part in cut(reader.batches(path), spans_from)
    ]
    if (found := sum(each.recorded.label != NONE for each in lessons)) < len(made):
        raise InputError(
            f"{table}: {made[found].name} at {made[found].start_s:g} s comes after the last event "
            f"of {path}. Are the times in seconds?"
        )
    return lessons
