"""Follows what the looming neurons find, and counts down to contact."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from neuro_perception.events.motion.ego import STEP_S
from neuro_perception.events.motion.tracks import Shift, Track

_LEAK = 0.87  # Of a threat's membrane, in a step.
_THRESHOLD = 0.9
_REST = 0.15


@dataclass
class _Threat:
    centre: Shift
    radius: float
    seconds: float
    half_height: float  # Of a pole or a wall; 0 for a ring.
    membrane: float = 0.0
    number: int = 0  # Given when it fires.

    def takes(self, centre: Shift, radius: float, is_ring: bool) -> bool:
        """Until it fires, only a ring of the foreseen place and size: chance makes the others."""
        apart = math.dist(self.centre, centre)
        if is_ring == bool(self.half_height):
            return bool(self.number) and is_ring and abs(self.centre[0] - centre[0]) < self.radius
        if not is_ring:
            return abs(self.centre[0] - centre[0]) < max(self.radius, radius)
        if self.number:
            return apart < self.radius
        return apart < max(0.3 * self.radius, 4) and abs(math.log(radius / self.radius)) < 0.12


class Looming:
    """A place's evidence charges one leaky neuron, which stays on from its first spike."""

    def __init__(self, warning_s: float, numbers: Iterator[int]) -> None:
        self.threats: list[_Threat] = []
        self.warning_s, self._numbers = warning_s, numbers

    def step(self, looms: list[list[float]], background: Callable[[Shift], Shift]) -> None:
        """`background` gives its shift at a point."""
        for threat in self.threats:
            (x, y), (dx, dy) = threat.centre, background(threat.centre)
            threat.centre, threat.membrane = (x + dx, y + dy), _LEAK * threat.membrane
            if not threat.half_height:
                threat.radius *= 1 + STEP_S / max(threat.seconds, 0.1)
            threat.seconds = max(threat.seconds - STEP_S, 0.0)
        for x, y, radius, steps, drive, half_height in looms:
            near = [t for t in self.threats if t.takes((x, y), radius, not half_height)]
            if not near:
                self.threats.append(_Threat((x, y), radius, steps * STEP_S, half_height))
            threat = max(near, key=lambda t: t.number) if near else self.threats[-1]
            if threat.half_height and not half_height:  # A ring in the pattern of a wall or a pole.
                continue
            threat.half_height = half_height
            threat.membrane += drive
            threat.seconds += drive / threat.membrane * (steps * STEP_S - threat.seconds)
            threat.centre, threat.radius = (x, y), radius
        for threat in self.threats:
            if threat.membrane >= _THRESHOLD and threat.seconds <= self.warning_s:
                threat.number = threat.number or next(self._numbers)
        self.threats = [threat for threat in self.threats if threat.membrane > _REST]

    def shown(self) -> list[tuple[Track, float]]:
        """Those that have fired, each with its time to contact."""
        return [
            (Track(t.number, _box(t), (0.0, 0.0), max(t.membrane, 1.0), seen=3), t.seconds)
            for t in self.threats
            if t.number
        ]


def _box(threat: _Threat) -> list[float]:
    (x, y), radius = threat.centre, threat.radius
    half_height = threat.half_height or radius
    return [x - radius, y - half_height, x + radius, y + half_height]
