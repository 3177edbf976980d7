"""Generated events: moving discs, a sensor's noise, and the EVT3 words that a camera would send."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuro_perception.files import write_atomically
from neuro_perception.sensors.events import (
    EventBatch,
    Events,
    Size,
    Tally,
    join_events,
    make_events,
)


def in_order(*parts: Events) -> Events:
    """All the events by time, then by row and column, as a sensor reads them out."""
    events = join_events(list(parts))
    return events.take(np.lexsort((events["x"], events["y"], events["t"])))


def moving_discs(size: Size, seconds: float, discs: int, rng: np.random.Generator) -> Events:
    """Bright discs that circle at 300 to 1,000 pixels a second. An edge fires 3 events a pixel."""
    parts, side = [], min(size)
    for _ in range(discs):
        radius, orbit, speed = rng.uniform([side / 20, side / 8, 300], [side / 8, side / 4, 1000])
        centre = rng.uniform(0.3, 0.7, (2, 1)) * np.reshape(size, (2, 1))
        count = round(3 * 4 * radius * speed * seconds)
        t = rng.uniform(0, seconds, count)
        phase, on = rng.uniform(0, 2 * np.pi) + speed / orbit * t, rng.integers(2, size=count)
        # The edge fires most where it faces the motion, brighter in front and darker behind.
        facing = phase + np.pi * (on - 0.5) + np.arcsin(rng.uniform(-1, 1, count))
        x, y = np.rint(centre + orbit * _unit(phase) + radius * _unit(facing)).astype(int)
        parts.append(make_events((t * 1e6).astype(np.int64), x, y, on, size, Tally()))
    return in_order(*parts)


def sensor_noise(
    size: Size, span_us: tuple[int, int], hz: float, hot_pixels: int, rng: np.random.Generator
) -> Events:
    """Shot noise at a mean of `hz` a pixel, which differs between pixels; hot ones at 200 Hz."""
    rates = rng.lognormal(0, 0.5, size[0] * size[1])
    rates *= hz / rates.mean()
    rates[rng.choice(len(rates), hot_pixels, replace=False)] = 200
    counts = rng.poisson(rates * (span_us[1] - span_us[0]) / 1e6)
    y, x = np.divmod(np.repeat(np.arange(len(rates)), counts), size[0])
    t, on = rng.integers(*span_us, len(x)), rng.integers(2, size=len(x))
    return in_order(make_events(t, x, y, on, size, Tally()))


def evt3_words(events: Events) -> NDArray[np.uint16]:
    """Events in order of time, with runs along a row as vectors. Gaps must be under 16 s."""
    t, x, y, on = (events[name].astype(np.int64) for name in ("t", "x", "y", "on"))

    def changes(column: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.diff(column, prepend=-1).astype(bool)

    starts = changes(t) | changes(y) | changes(on) | changes(x // 12) | (np.diff(x, prepend=0) < 1)
    first = np.flatnonzero(starts)
    mask, is_vector = np.add.reduceat(1 << x % 12, first), np.diff(first, append=len(t)) > 1
    t, x, y, on = t[first], x[first], y[first], on[first]
    words_and_needs = [
        (0x8000 | t >> 12 & 0xFFF, changes(t >> 12)),
        (0x6000 | t & 0xFFF, changes(t)),
        (y, changes(y)),
        (0x2000 | on << 11 | x, ~is_vector),
        (0x3000 | on << 11 | x - x % 12, is_vector),
        (0x4000 | mask, is_vector),
    ]
    words, needs = (np.stack(part, axis=1) for part in zip(*words_and_needs, strict=True))
    result: NDArray[np.uint16] = words[needs].astype("<u2")
    return result


def write_evt3(path: Path, batch: EventBatch) -> None:
    """As a Prophesee RAW file."""
    header = "% evt 3.0\n% format EVT3;width={};height={}\n% end\n".format(*batch.size)
    write_atomically(path, header.encode() + evt3_words(batch.events).tobytes())


def _unit(angle: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.stack([np.cos(angle), np.sin(angle)])
