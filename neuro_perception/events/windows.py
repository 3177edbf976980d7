"""Cuts a stream of events into the 10 ms windows that the spiking networks step on."""

from collections.abc import Iterator

from neuro_perception.events.voxels import WINDOW_US
from neuro_perception.sensors.events import Events, copy_events, first_at, join_events

LATE_WINDOWS = 30  # Events from further back mean that time has started again.


def by_window(events: Events) -> Iterator[tuple[int, Events]]:
    """Events whose times never fall, cut where a window ends, with each window's number."""
    while len(events):
        number = int(events["t"][0]) // WINDOW_US
        is_last = int(events["t"][-1]) // WINDOW_US == number
        count = len(events) if is_last else max(first_at(events, (number + 1) * WINDOW_US), 1)
        yield number, events[:count]
        events = events[count:]


class Windows:
    """Windows are numbered from time 0. Empty ones are not given, and none is given twice."""

    def __init__(self) -> None:
        self._number = self._closed = 0
        self._parts: list[Events] = []

    def add(self, events: Events) -> Iterator[tuple[int, Events]]:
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
            part, events = events[:count], events[count:]
            # The last part waits for the next call, by when the caller may have reused its array.
            self._number = number
            self._parts.append(part if len(events) else copy_events(part))

    def flush(self) -> Iterator[tuple[int, Events]]:
        """Close the open window."""
        if self._parts:
            parts, self._parts = self._parts, []
            self._closed = max(self._closed, self._number + 1)
            yield self._number, join_events(parts)

    def close_before(self, number: int) -> Iterator[tuple[int, Events]]:
        """Close every window before that one."""
        self._closed = max(self._closed, number)
        if self._number < number:
            yield from self.flush()
