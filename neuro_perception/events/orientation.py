"""The region of interest, flips and rotation, as one map of pixels."""

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.config import IngestConfig
from neuro_perception.runtime.native import address, library
from neuro_perception.sensors.events import EVENT, Events, Size


class Orientation:
    """Takes a sensor's pixels to those of an image of `size`."""

    def __init__(self, sensor: Size, config: IngestConfig) -> None:
        x, y, width, height = config.roi
        width, height = width or sensor[0] - x, height or sensor[1] - y
        if not (x < x + width <= sensor[0] and y < y + height <= sensor[1]):
            raise InputError(
                f"the roi {list(config.roi)} does not fit the {sensor[0]}x{sensor[1]} sensor"
            )
        across, down, one = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])
        if config.flip_x:
            across = (width - 1) * one - across
        if config.flip_y:
            down = (height - 1) * one - down
        for _ in range(config.rotation_deg // 90):
            across, down, width, height = (height - 1) * one - down, across, height, width
        self.size: Size = width, height
        self.map = np.array([across, down], np.int32).tobytes()
        self._is_idle = self.size == sensor and [*across, *down] == [1, 0, 0, 0, 1, 0]

    def apply(self, events: Events) -> Events:
        """Move the events in place, and return those inside the region."""
        if self._is_idle:
            return events
        start = address(events, EVENT, (len(events),))
        return events[: library().np_move_events(self.map, *self.size, start, len(events))]
