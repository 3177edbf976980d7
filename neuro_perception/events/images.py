"""Dense pictures of events, as polarities x rows x columns with darker first."""

import numpy as np
from numpy.typing import NDArray

from neuro_perception.sensors.events import MAX_TIME_US, Events, Size


def event_frame(events: Events, size: Size) -> NDArray[np.int64]:
    """How many events each pixel had."""
    shape = 2, size[1], size[0]
    return np.bincount(_flat(events, size), minlength=np.prod(shape)).reshape(shape)


class TimeSurface:
    """How lately each pixel had an event."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self._last_us = np.full((2, size[1], size[0]), -MAX_TIME_US, np.int64)

    def add(self, events: Events) -> None:
        """Take the next events, in order of time."""
        self._last_us.put(_flat(events, self.size), events["t"])

    def at(self, now_us: int, decay_us: float) -> NDArray[np.float32]:
        """`exp(-age / decay_us)`, and 0 for events after `now_us`, as before a bag looped."""
        age = now_us - self._last_us
        recent = np.flatnonzero((age >= 0) & (age < 16 * decay_us))
        surface = np.zeros(age.shape, np.float32)
        surface.put(recent, np.exp(-age.take(recent) / decay_us))
        return surface


def blank_preview(size: Size) -> NDArray[np.uint8]:
    """A grey picture for people, rows x columns."""
    return np.full((size[1], size[0]), 128, np.uint8)


def draw_events(preview: NDArray[np.uint8], events: Events) -> None:
    """White where a pixel last grew brighter, and black where darker."""
    preview[events["y"], events["x"]] = 255 * events["on"]


def _flat(events: Events, size: Size) -> NDArray[np.int64]:
    row = events["on"].astype(np.int64) * size[1] + events["y"]
    index: NDArray[np.int64] = row * size[0] + events["x"]
    return index
