"""The clips that `teach` learns from: short recordings, or stretches of a long one."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import NONE
from neuro_perception.sensors.events import EventBatch, first_at
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.recorded import MAX_SECONDS, Reader

PACES = 0.75, 0.87, 1.0, 1.15, 1.33
_AROUND_US = 300_000  # A gesture is taken with its wind-up and its return,
_CLEAR_US = 700_000  # and what lies this close to one is not taught as no gesture.
_LONGEST_US = 10_000_000  # Of a stretch without a gesture,
_SHORTEST_US = 300_000  # and the least that is worth having.


class Span(NamedTuple):
    """Times are the events' own."""

    label: str
    start_us: int
    end_us: int
    origin_us: int = 0  # From which its user counts.


class Lesson(NamedTuple):
    """One clip, at several speeds. `name` tells its user which it is."""

    name: str
    paced: list[Example]

    @classmethod
    def of(cls, name: str, label: str, batches: list[EventBatch], reader: Reader) -> "Lesson":
        def at(pace: float) -> Iterator[EventBatch]:
            for batch in batches:
                events = batch.events.copy()
                events["t"] = (events["t"] - batches[0].events["t"][0]) / pace
                yield EventBatch(events, batch.size)

        paces = PACES[1:-1] if label == NONE else PACES
        lesson = cls(name, [reader.example(label, at(pace)) for pace in paces])
        if label != NONE and not len(lesson.recorded):
            raise InputError(f"{name} shows no movement")
        return lesson

    @classmethod
    def of_span(cls, path: Path, span: Span, batches: list[EventBatch], reader: Reader) -> "Lesson":
        last_us = int(batches[-1].events["t"][-1]) if batches else span.end_us
        start_s, end_s = (max(us - span.origin_us, 0) / 1e6 for us in (span.start_us, last_us))
        return cls.of(f"{path} from {start_s:.1f} to {end_s:.1f} s", span.label, batches, reader)

    @property
    def recorded(self) -> Example:
        """At its own speed."""
        return self.paced[len(self.paced) // 2]


def lesson_spans(
    gestures: Sequence[Span], first_us: int, origin_us: int | None = None
) -> list[Span]:
    """The gestures, which are in order and do not overlap, and all between them as `none`."""
    origin_us = first_us if origin_us is None else origin_us
    last_us = first_us + MAX_SECONDS * 10**6
    first = Span(NONE, 0, first_us - _CLEAR_US)
    edges = [first, *gestures, Span(NONE, last_us + _CLEAR_US, 0)]
    spans = []
    for index, (before, span) in enumerate(itertools.pairwise(edges), start=1):
        end_us = min(span.start_us - _CLEAR_US, last_us)
        starts = range(max(before.end_us + _CLEAR_US, first_us), end_us - _SHORTEST_US, _LONGEST_US)
        spans += [Span(NONE, us, min(us + _LONGEST_US, end_us), origin_us) for us in starts]
        if span.label != NONE:
            after = edges[index + 1]
            start_us = max(span.start_us - _AROUND_US, (before.end_us + span.start_us) // 2)
            end_us = min(span.end_us + _AROUND_US, (span.end_us + after.start_us) // 2)
            spans.append(Span(span.label, start_us, max(end_us, span.end_us), origin_us))
    return spans


def cut(
    batches: Iterable[EventBatch], spans_from: Callable[[int], Sequence[Span]]
) -> Iterator[tuple[Span, list[EventBatch]]]:
    """Each span that starts in the recording, with its events. Only one is in memory at a time.

    `spans_from` gives them for the time of the first event.
    """
    waiting: list[Span] | None = None
    held: list[EventBatch] = []
    for batch in batches:
        events = batch.events
        if waiting is None:
            waiting = [*reversed(spans_from(int(events["t"][0])))]
        while waiting:
            first, end = (first_at(events, time_us) for time_us in waiting[-1][1:3])
            if first < end:
                held.append(EventBatch(events[first:end].copy(), batch.size))
            if end == len(events):
                break
            yield waiting.pop(), held
            held = []
    if waiting and held:
        yield waiting[-1], held
