"""Seeded fuzz for the crop and the motion neurons: odd sensors, floods, and absurd ego-motion."""

import functools
from dataclasses import dataclass

import numpy as np

from neuro_perception.events.gestures.focus import Focus
from neuro_perception.events.motion.field import Ego, Field
from neuro_perception.events.motion.lens import Distortion, Pinhole
from neuro_perception.sensors.events import EVENT

THRESHOLD = 10


@dataclass
class SenseCase:
    size: tuple
    windows: list  # Of a number, an ego and events.

    def job(self):
        head = np.array([4, 1, len(self.windows), *self.size, Field(self.size, 200).shrink], "i4")
        parts = ((np.array([n], "i8"), ego.packed(), events) for n, ego, events in self.windows)
        return [head, *(blob for part in parts for blob in part)]

    def run(self):
        """For each window, the regions, the crop's voxels and what looms."""
        focus, field, results = Focus(self.size), Field(self.size, 200), []
        for number, ego, events in self.windows:
            field.measure(ego, number, events)
            field.step(ego, number, events, THRESHOLD)
            results += [
                np.array(field.regions() or []).tobytes(),
                focus.step(number, events)[0].tobytes(),
                np.array(field.looming()).tobytes(),
            ]
        return results


def window_events(rng, kind, size, step):
    count = rng.choice([0, 3, 400, 70_000 if step == 5 else 2000]) if kind else 500
    events = np.zeros(count, EVENT)
    if kind == 0:  # A ring that grows across a corner or an edge.
        angle, radius = rng.uniform(0, 7, count), 250 / (30 - step)
        centre = np.array(size) * (size[0] % 3) / 2.2
        x, y = (centre + radius * np.c_[np.cos(angle), np.sin(angle)]).T
    elif kind == 1:
        x, y = rng.integers(-1, np.array(size) + 2, (count, 2)).T
    else:
        x, y = (rng.choice([0, side - 1, side // 2, 65535], count) for side in size)
    events["x"], events["y"], events["on"] = (
        x.astype(int),
        y.astype(int),
        rng.integers(2, size=count),
    )
    events["t"] = 10_000 * step + np.sort(rng.integers(10_000, size=count))
    return events


@functools.cache
def sense_cases():
    rng, cases = np.random.default_rng(6), []
    sizes = (1, 1), (2, 1), (7, 9), (64, 48), (2048, 3), (5, 2048), (199, 131), (200, 200)
    for index in range(24):
        size, kind, windows = sizes[index % 8], index % 3, []
        for step in range(22):
            lens = Pinhole(*rng.choice([1e-3, 150, 1e6], 2), size[0] / 2, size[1] / 2)
            motion = rng.normal(0, 1, (2, 3)) * rng.choice([0, 0.01, 1, 100]) * bool(kind)
            number = step + (rng.choice([0, 0, 0, -70, 1000]) if kind == 2 else 0)
            bent = Distortion((1, -0.3, 9, -1e3), (0.3, 50, 0, 1)) if index % 2 else Distortion()
            windows.append(
                (int(number), Ego(lens, *motion, bent), window_events(rng, kind, size, step))
            )
        cases.append(SenseCase(size, windows))
    return cases
