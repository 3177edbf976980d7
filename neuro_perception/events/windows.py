"""Cuts a stream of events into the 10 ms windows that the spiking networks step on."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from neuro_perception.sensors.events import Events, copy_events, first_at, join_events

WINDOW_US = 10_000
LATE_WINDOWS = 30  # Events from further back mean that time has started again.


def by_window(events: Events) -> Iterator[tuple[int, Events]]:
    """Events whose times never fall, cut where a window ends, with each window's number."""
    while len(events):
        number = int(events["t"][0]) // WINDOW_US
        is_last = int(events["t"][-1]) // WINDOW_US == number
        count = len(events) if is_last else max(first_at(events, (number + 1) * WINDOW_US), 1)
        yield number, events[:count]
        events = events[count:]


class Window(NamedTuple):
    """Numbered from time 0."""

    number: int
    events: Events
    stride: int  # Each of them stands for so many.


class Windows:
    """Empty windows are not given, and none is given twice.

    Of one with over `most` events, every second is kept, or every fourth, and so on.
    """

    def __init__(self, most: float = math.inf) -> None:
        self.most = most
        self._number = self._closed = self._count = 0
        self._stride = 1
        self._parts: list[Events] = []

    def add(self, events: Events) -> Iterator[Window]:
        """Take events whose times never fall, and give the windows that they close."""
        while len(events):
            number = int(events["t"][0]) // WINDOW_US
            if number < self._closed - LATE_WINDOWS:
                yield from self.flush()
                self._closed = number
            number = max(number, self._closed)  # Late events join the first window that is open.
            if number != self._number:
                yield from self.flush()
            count = max(first_at(events, (number + 1) * WINDOW_US), 1)
            self._number = number
            self._keep(events[:count])
            events = events[count:]

    def _keep(self, events: Events) -> None:
        """Copies them, as the caller may reuse its array."""
        before, self._count = self._count, self._count + len(events)
        while self._count > self.most * self._stride:
            self._stride *= 2
            self._parts = [join_events(self._parts)[::2]] if self._parts else []
        self._parts.append(copy_events(events[-before % self._stride :: self._stride]))

    def flush(self) -> Iterator[Window]:
        """Close the open window."""
        if self._parts:
            window = Window(self._number, join_events(self._parts), self._stride)
            self._parts, self._count, self._stride = [], 0, 1
            self._closed = max(self._closed, self._number + 1)
            yield window

    def close_before(self, number: int) -> Iterator[Window]:
        """Close every window before that one."""
        self._closed = max(self._closed, number)
        if self._number < number:
            yield from self.flush()
