"""Hands a recording's events out at the pace at which they happened."""

from collections.abc import Iterator

from neuro_perception.events.decoding.timeline import Timeline
from neuro_perception.sensors.events import EventBatch, Tally, first_at


class Replay:
    """Times start at `start_us`, keep their recorded spacing at any speed, and never fall."""

    def __init__(self, batches: Iterator[EventBatch], start_us: int) -> None:
        self._batches = (batch for batch in batches if len(batch.events))
        self._start_us, self._timeline = start_us, Timeline(Tally())
        self._timeline.last_us = start_us
        self._held: EventBatch | None = None
        self._has_begun = self.has_ended = False

    def next_batch(self, elapsed_us: float) -> EventBatch | None:
        """More of the events within so long of the start, or None when no more are due."""
        held = self._held or self._read()
        if held is None:
            return None
        count = first_at(held.events, self._start_us + elapsed_us)
        self._held = (
            EventBatch(held.events[count:], held.size) if count < len(held.events) else None
        )
        return EventBatch(held.events[:count], held.size) if count else None

    def _read(self) -> EventBatch | None:
        batch, line = next(self._batches, None), self._timeline
        if batch is None:
            self.has_ended = True
            return None
        behind_us = line.last_us - (int(batch.events["t"][0]) + line.offset_us)
        if behind_us > 0 or not self._has_begun:
            line.offset_us, self._has_begun = line.offset_us + behind_us, True
        line.order(batch.events)
        return batch
