"""ROC areas and speed of our noise filter and dv-processing's, on a recording with noise added.

The recording's own events count as signal, its own noise included, and the added ones as noise.
Each of the peer's filters gets its best settings for each case. Ours keeps its defaults.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import dv_processing as dv
import numpy as np
from numpy.typing import NDArray

from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import NoiseFilter
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.sensors.events import EVENT, Events, Size, Tally, join_events
from neuro_perception.simulation.events import in_order, sensor_noise

NOISES = {"0.5 Hz": (0.5, 0), "5 Hz": (5.0, 0), "1 Hz, 0.1% hot": (1.0, 0.001)}
POINTS = 20
Keys = NDArray[np.int64]
Run = Callable[[], tuple[Keys, float]]  # What passed, and the seconds that filtering took.


def keys_of(t: Any, x: Any, y: Any, on: Any) -> Keys:
    return t.astype(np.int64) << 23 | x.astype(np.int64) << 12 | y.astype(np.int64) << 1 | on


def our_keys(events: Events) -> Keys:
    return keys_of(*(events[name] for name in EVENT.names))


class Case:
    def __init__(self, signal: Events, noise: Events, size: Size) -> None:
        self.size, self.events = size, in_order(signal, noise)
        self.noise_keys = np.setdiff1d(our_keys(noise), our_keys(signal))
        self.totals = self.split(our_keys(self.events))
        self.store = dv.EventStore()
        for t, x, y, on in self.events.tolist():
            self.store.push_back(t, x, y, bool(on))

    def split(self, keys: Keys) -> NDArray[np.int64]:
        """How many are noise, and how many signal."""
        noise = np.sum(
            self.noise_keys.take(self.noise_keys.searchsorted(keys), mode="clip") == keys
        )
        return np.array([noise, len(keys) - noise])

    def ours(self, **settings: float) -> tuple[Keys, float]:
        noise_filter, events = NoiseFilter(self.size, IngestConfig(**settings)), self.events.copy()
        start = time.perf_counter()
        kept = noise_filter.filter(events)
        seconds = time.perf_counter() - start
        return our_keys(kept), seconds

    def peer(self, kind: Any, milliseconds: float, *settings: float) -> tuple[Keys, float]:
        noise_filter = kind(self.size, timedelta(milliseconds=milliseconds), *settings)
        start = time.perf_counter()
        noise_filter.accept(self.store)
        kept = noise_filter.generateEvents()
        seconds = time.perf_counter() - start
        if kept.isEmpty():
            return np.empty(0, np.int64), seconds
        rows = kept.numpy()
        return keys_of(*(rows[name] for name in ("timestamp", "x", "y", "polarity"))), seconds

    def curve(self, runs: Iterable[Run]) -> tuple[float, float]:
        """The ROC area, and the median millions of events a second."""
        results = [(self.split(keys) / self.totals, s) for keys, s in (run() for run in runs)]
        noise, signal = np.transpose(sorted([(0, 0), (1, 1), *(tuple(r) for r, _ in results)]))
        area = np.diff(noise) @ (signal[1:] + signal[:-1]) / 2
        return float(area), len(self.events) / np.median([s for _, s in results]) / 1e6


def peer_curves(case: Case) -> dict[str, tuple[float, float]]:
    curves = {
        name: case.curve(partial(case.peer, kind, ms) for ms in np.geomspace(0.01, 1000, POINTS))
        for name, kind in (
            ("background activity", dv.noise.BackgroundActivityNoiseFilter),
            ("k-noise", dv.noise.KNoiseFilter),
        )
    }
    decay = partial(case.peer, dv.noise.FastDecayNoiseFilter)
    curves["fast decay"] = max(
        case.curve(partial(decay, ms, cell, 1 + over) for over in np.geomspace(0.01, 300, POINTS))
        for ms, cell in itertools.product((2, 6, 20, 60), (2, 4, 8))
    )
    return curves


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path)
    print("recording | added noise | filter | ROC area | million events/s")
    for path in parser.parse_args().recordings:
        batches = list(open_events(path, Notes()).batches(Tally()))
        signal, size = join_events([batch.events for batch in batches]), batches[0].size
        signal["t"] -= signal["t"][0]
        for label, (hz, hot_share) in NOISES.items():
            span, hot = (0, int(signal["t"][-1])), round(hot_share * size[0] * size[1])
            case = Case(signal, sensor_noise(size, span, hz, hot, np.random.default_rng(0)), size)
            supports = 0, *np.geomspace(0.01, 300, POINTS - 1)
            ours = case.curve(partial(case.ours, min_support=support) for support in supports)
            for name, (area, speed) in {"ours": ours, **peer_curves(case)}.items():
                print(f"{path.name} | {label} | {name} | {area:.3f} | {speed:.0f}", flush=True)


if __name__ == "__main__":
    main()
