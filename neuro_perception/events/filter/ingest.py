"""The ingestion pipeline: a camera's events in, clean and upright ones out."""

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.noise import NoiseFilter, NoiseReport
from neuro_perception.runtime.native import address, library
from neuro_perception.sensors.events import EVENT, EventBatch, Events, Size, Tally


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


BURST_S = 0.01  # Of `max_rate`, may come at once.
HURRIED_SHARE = 0.2  # Of `max_rate`, is kept of a flood that the processor cannot follow.


class EventIngest:
    """Calibrates afresh when the sensor's size changes."""

    def __init__(self, config: IngestConfig, tally: Tally) -> None:
        self._config, self._tally = config, tally
        self._stages: tuple[Size, Orientation, NoiseFilter] | None = None
        self._allowance = 0.0
        self._last_us: int | None = None

    @property
    def sensor_size(self) -> Size | None:
        """That of the last batch."""
        return self._stages[0] if self._stages else None

    def reconfigured(self, config: IngestConfig) -> "EventIngest":
        """This pipeline if the settings are its own, or a new one, once they fit the sensor."""
        if self.sensor_size:
            Orientation(self.sensor_size, config)
        return self if config == self._config else EventIngest(config, self._tally)

    def process(self, batch: EventBatch, hurry: bool = False) -> EventBatch:
        """Clean events whose times never fall. This overwrites the batch's array.

        With `hurry`, a stream beyond `max_rate` is shed further. One within it stays whole.
        """
        if self._stages is None or self._stages[0] != batch.size:
            orientation = Orientation(batch.size, self._config)
            self._tally["size_changes"] += self._stages is not None
            self._stages = batch.size, orientation, NoiseFilter(orientation.size, self._config)
        _, orientation, noise = self._stages
        events = noise.filter(self._shed(orientation.apply(batch.events), hurry))
        self._tally["events_in"] += len(batch.events)
        self._tally["events_out"] += len(events)
        return EventBatch(events, orientation.size)

    def noise_report(self) -> NoiseReport | None:
        """The filter's state, once there have been events."""
        return self._stages[2].report() if self._stages else None

    def _shed(self, events: Events, hurry: bool) -> Events:
        if not len(events):
            return events
        (first, last), rate = events["t"][[0, -1]].tolist(), self._config.max_rate
        idle_s = BURST_S if self._last_us is None else abs(first - self._last_us) / 1e6
        self._allowance = min(self._allowance + rate * idle_s, rate * BURST_S)
        self._allowance += rate * (last - first) / 1e6
        count, self._last_us = min(len(events), int(self._allowance)), last
        self._allowance -= count
        if count == len(events):
            return events
        count = round(count * HURRIED_SHARE) if hurry else count
        self._tally["shed"] += len(events) - count
        return events.take(np.arange(count) * len(events) // max(count, 1))
