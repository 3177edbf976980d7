"""The ingestion pipeline: a camera's events in, clean and upright ones out."""

import ctypes
import struct
from typing import NamedTuple

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.windows import WINDOW_US, by_window
from neuro_perception.runtime.native import address, library, owned
from neuro_perception.sensors.events import (
    EVENT,
    EventBatch,
    Events,
    Size,
    Tally,
    check_sensor_size,
    copy_events,
    join_events,
    thinned,
)

CALIBRATION_S = 2.0
_REPORT = struct.Struct("3q4d")


class NoiseReport(NamedTuple):
    """The events dropped so far by each test, and what the filter has learnt."""

    hot: int
    refractory: int
    unsupported: int
    hot_pixels: float
    background_hz: float  # Of one pixel.
    half_life_us: float
    calibrated: float


def noise_struct(size: Size, config: IngestConfig) -> bytes:
    """`np_noise_settings`."""
    times = (round(1e6 * s) for s in (config.refractory_s, config.max_half_life_s, CALIBRATION_S))
    sides = check_sensor_size(size)
    return struct.pack("5i2f", *sides, *times, config.min_support, config.hot_pixel_hz)


class NoiseFilter:
    """Follows event time, so its results do not depend on how the stream is cut into batches."""

    def __init__(self, size: Size, config: IngestConfig) -> None:
        handle = library().np_noise_create(noise_struct(size, config))
        self._handle = owned(self, handle, library().np_noise_destroy, "a noise filter")

    def filter(self, events: Events) -> Events:
        """Move the events that pass to the front of `events`, and return that part."""
        start = address(events, EVENT, (len(events),))
        return events[: library().np_noise_filter(self._handle, start, len(events))]

    def report(self) -> NoiseReport:
        data = ctypes.create_string_buffer(_REPORT.size)
        library().np_noise_read(self._handle, data)
        return NoiseReport(*_REPORT.unpack(data))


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


HURRIED_SHARE = 0.2  # Of `max_rate`, is kept of a flood that the processor cannot follow.
_MAX_HELD = 1 << 22  # Events, in case their time stands still.
_NO_EVENTS = np.empty(0, EVENT)


class EventIngest:
    """Calibrates afresh when the sensor's size changes.

    Each window has its share of `max_rate`. The events beyond what is left of that wait for the
    window's end, and are then thinned evenly. So the result does not depend on the batches.
    """

    def __init__(self, config: IngestConfig, tally: Tally) -> None:
        self.config, self._tally = config, tally
        self._stages: tuple[Size, Orientation, NoiseFilter] | None = None
        self._share = self._allowance = round(config.max_rate * WINDOW_US / 1e6)
        self._window = 0
        self._held: list[Events] = []

    @property
    def sensor_size(self) -> Size | None:
        """That of the last batch."""
        return self._stages[0] if self._stages else None

    def reconfigured(self, config: IngestConfig) -> "EventIngest":
        """This pipeline if the settings are its own, or a new one, once they fit the sensor."""
        if self.sensor_size:
            Orientation(self.sensor_size, config)
        return self if config == self.config else EventIngest(config, self._tally)

    def process(self, batch: EventBatch, hurry: bool = False) -> EventBatch:
        """Clean events whose times never fall. This overwrites the batch's array.

        With `hurry`, a stream beyond `max_rate` is shed further. One within it stays whole.
        """
        if self._stages is None or self._stages[0] != batch.size:
            orientation = Orientation(batch.size, self.config)
            self._tally["size_changes"] += self._stages is not None
            self._tally["shed"] += sum(map(len, self._held))
            self._held = []
            self._stages = batch.size, orientation, NoiseFilter(orientation.size, self.config)
        orientation = self._stages[1]
        self._tally["events_in"] += len(batch.events)
        return self._filtered(self._shed(orientation.apply(batch.events), hurry))

    def close_before(self, window: int, hurry: bool = False) -> EventBatch | None:
        """The events that earlier windows still held back, if any."""
        has_waited = self._held and window != self._window
        return self._filtered(self._turn_to(window, hurry)) if has_waited else None

    def noise_report(self) -> NoiseReport | None:
        """The filter's state, once there have been events."""
        return self._stages[2].report() if self._stages else None

    def _filtered(self, events: Events) -> EventBatch:
        assert self._stages is not None
        _, orientation, noise = self._stages
        events = noise.filter(events)
        self._tally["events_out"] += len(events)
        return EventBatch(events, orientation.size)

    def _shed(self, events: Events, hurry: bool) -> Events:
        parts, is_whole = [], not self._held
        for window, part in by_window(events):
            if window != self._window or sum(map(len, self._held)) > _MAX_HELD:
                parts.append(self._turn_to(window, hurry))
            parts.append(part[: self._allowance])
            if len(part) > self._allowance:
                self._held.append(copy_events(part[self._allowance :]))
                is_whole = False
            self._allowance -= len(parts[-1])
        return events if is_whole else join_events(parts)

    def _turn_to(self, window: int, hurry: bool) -> Events:
        """Close the open window, and return what is kept of the events that it held back."""
        held = join_events(self._held) if self._held else _NO_EVENTS
        count = min(len(held), self._share)
        earned = self._share * abs(window - self._window) - count
        self._allowance = max(min(self._allowance + earned, self._share), 0)
        self._window, self._held = window, []
        if count == len(held):
            return held
        count = round(count * HURRIED_SHARE) if hurry else count
        self._tally["shed"] += len(held) - count
        return thinned(held, count)
