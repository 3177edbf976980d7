"""The online noise filter, native/events/noise.c."""

import ctypes
import struct
from typing import NamedTuple

from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.runtime.native import address, library, owned
from neuro_perception.sensors.events import EVENT, Events, Size, check_sensor_size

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
        """The filter's state."""
        data = ctypes.create_string_buffer(_REPORT.size)
        library().np_noise_read(self._handle, data)
        return NoiseReport(*_REPORT.unpack(data))
