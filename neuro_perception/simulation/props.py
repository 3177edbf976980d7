"""Things that move as a hand might, and are none: they swing, shake, spin, fly and blow about.

A thing is about 1 long. x is to the right, and y down.
"""

import itertools
from collections.abc import Callable

import numpy as np

from neuro_perception.simulation.arm_moves import ease, wobble
from neuro_perception.simulation.event_camera import Floats, log_uniform
from neuro_perception.simulation.people import capsule, random_look

Rng = np.random.Generator
_Part = tuple[complex, complex, float, Floats]  # Two ends, a radius and a look.


def _look(rng: Rng) -> Floats:
    return np.asarray(random_look(rng, 0.4) * [1, rng.integers(2), rng.random() < 0.3])


def _shape(rng: Rng, kinds: tuple[str, ...]) -> list[_Part]:
    kind = rng.choice(kinds)
    look = _look(rng)
    if kind == "ball":
        half = rng.uniform(0, 0.25) * np.exp(1j * rng.uniform(0, 7)) * rng.integers(2)
        return [(-half, half, 0.5 - abs(half), look)]
    if kind == "rod":
        half = 0.6 * np.exp(1j * rng.normal(0, 0.6 if rng.random() < 0.6 else 3))
        return [(-half, half, log_uniform(rng, 0.015, 0.12), look)]
    if kind == "heap":
        ends = rng.normal(0, 0.25, (rng.integers(2, 7), 2, 2)) @ [1, 1j]
        return [(a, b, log_uniform(rng, 0.02, 0.22), _look(rng)) for a, b in ends]
    width, height = rng.uniform(0.2, 0.55, 2)
    flat = look * [1, 0, 0]
    parts: list[_Part] = []
    if kind == "mug":
        ring = width + rng.uniform(0.5, 0.8) * height * np.exp(1j * np.linspace(-1.6, 1.6, 6))
        parts += [(a, b, 0.04, look) for a, b in itertools.pairwise(ring)]
    radius = width / 4
    for x in np.linspace(radius - width, width - radius, 7):
        parts.append((complex(x, -height), complex(x, height), radius, flat))
    ink = flat + np.array([rng.normal(0, 0.7), 0, 0])
    for a, b in rng.uniform(-0.8, 0.8, (rng.integers(7), 2, 2)) @ [width, 1j * height]:
        parts.append((a, a + rng.uniform(0.1, 1) * (b - a), rng.uniform(0.01, 0.06), ink))
    return parts


_SOLIDS = "ball", "rod", "heap", "box", "box", "mug"


def _moved(
    parts: list[_Part], place: Floats, angle: Floats, size: Floats, width: Floats | float = 1.0
) -> list[Floats]:
    """`place` is complex. `width` squeezes a thing that turns about its upright axis."""

    def point(at: complex) -> Floats:
        moved = place + size * np.exp(1j * angle) * (width * at.real + 1j * at.imag)
        return np.stack([moved.real, moved.imag], axis=1)

    return [capsule(point(a), point(b), (r * size, r * size), look) for a, b, r, look in parts]


def _swinging(t: Floats, rng: Rng) -> list[Floats]:
    """A pendulum, in a plane or round a cone, from the side or from below."""
    parts = _shape(rng, ("ball",) * 5 + _SOLIDS)
    phase = 2 * np.pi * log_uniform(rng, 0.4, 1.8) * t + rng.uniform(0, 7)
    reach = log_uniform(rng, 0.7, 8)
    string = reach * rng.uniform(1.2, 5)
    across = reach * np.sin(phase)
    deep = rng.uniform(-1, 1) * np.sin(phase + rng.uniform(0, 7))
    size = 1 / (1 + rng.uniform(0, 0.55) * deep)
    angle = -np.arcsin(across / string)
    down = string * (np.cos(angle) - 1) + rng.uniform(0, 1) * rng.integers(2) * reach * deep
    if rng.random() < 0.3:
        parts.insert(0, (0j, -1j * string, rng.uniform(0.01, 0.06), _look(rng)))
    return _moved(parts, size * (across + 1j * down), angle, size)


def _shaking(t: Floats, rng: Rng) -> list[Floats]:
    """Something that rattles, rocks, or is turned in jerks on a table."""
    hz = log_uniform(rng, 1.2, 8)
    phase = 2 * np.pi * hz * (t + 0.25 * wobble(t, rng, 0.5, 3))
    beat = np.sin(phase) * (1 + 2 * wobble(t, rng, 0.4, 2))
    jerks = (np.maximum(beat + rng.uniform(-0.5, 1), 0)).cumsum() * (t[1] - t[0])
    mode = rng.random()
    place = log_uniform(rng, 0.02, 0.3) * beat * np.exp(1j * rng.normal(0, 0.6))
    angle = rng.normal(0, 0.06) * beat + rng.normal(0, 0.1)
    spin = rng.uniform(0, 7) + rng.normal(0, 1.0) * jerks + rng.normal(0, 0.08) * beat
    parts = _shape(rng, _SOLIDS)
    if mode < 0.45:
        return _moved(parts, place, angle, 1 + 0 * t)
    place = 0.2 * place + rng.uniform(0, 0.5) * (np.sin(spin) + 0.3j * np.cos(spin))
    if mode < 0.65:
        return _moved(parts, place, 0.6 * spin, 1 + 0 * t)
    return _moved(parts, place, 0.3 * angle, 1 + 0 * t, np.cos(spin + rng.uniform(0, 7)))


def _spinning(t: Floats, rng: Rng) -> list[Floats]:
    """A fan, a wheel, or something that goes round on one."""
    angle = rng.choice([-1, 1]) * 2 * np.pi * log_uniform(rng, 0.3, 4) * t
    if rng.random() < 0.5:
        orbit = log_uniform(rng, 0.3, 3) * (
            np.cos(angle) + 1j * rng.uniform(0.3, 1) * np.sin(angle)
        )
        return _moved(_shape(rng, _SOLIDS), orbit, angle * rng.integers(2), 1 + 0 * t)
    blades = rng.integers(2, 7)
    look = _look(rng)
    radius = log_uniform(rng, 0.02, 0.15)
    tips = 0.7 * np.exp(2j * np.pi * np.arange(blades) / blades)
    return _moved([(0.2 * tip, tip, radius, look) for tip in tips], 0j * t, angle, 1 + 0 * t)


def _flying(t: Floats, rng: Rng) -> list[Floats]:
    """Something thrown, pushed or driven past, which may stop or come back."""
    place = 0j * t
    start = 0.05
    way = rng.choice([-1, 1]) * np.exp(1j * rng.normal(0, 0.4)) * log_uniform(rng, 1.5, 9)
    while start < t[-1]:
        seconds = rng.uniform(0.3, 1.0)
        done = ease(t, start, seconds)
        place += way * done - 1j * abs(way) * rng.uniform(0, 1) * rng.integers(2) * done * (
            1 - done
        )
        way *= -np.exp(1j * rng.normal(0, 0.4))
        start += seconds + rng.uniform(-0.1, 0.4)
    angle = rng.normal(0, 2) * rng.integers(2) * t
    return _moved(_shape(rng, ("ball", *_SOLIDS)), place - place.mean(), angle, 1 + 0 * t)


def _blowing(t: Floats, rng: Rng) -> list[Floats]:
    """A plant, or a curtain's folds, in gusts."""
    hz = log_uniform(rng, 0.7, 4)
    gust = rng.uniform(0.04, 0.25) * (1 + 1.5 * wobble(t, rng, 0.3, 1))
    hangs = rng.random() < 0.4
    look = _look(rng)
    parts = []
    for x in rng.uniform(-0.6, 0.6, rng.integers(3, 8)):
        sway = gust * np.sin(2 * np.pi * hz * rng.normal(1, 0.08) * t + rng.normal(4 * x, 0.5))
        stem: list[_Part] = [(0j, -1j, rng.uniform(0.008, 0.05 if hangs else 0.02), look)]
        for _ in range(0 if hangs else rng.integers(1, 4)):
            at = -1j * rng.uniform(0.3, 1)
            stem.append((at, at + complex(*rng.normal(0, 0.12, 2)), rng.uniform(0.02, 0.07), look))
        root = x - 0.5j if hangs else 0.3 * x + 0.5j
        parts += _moved(stem, root + 0 * t, sway + (np.pi if hangs else x), 1 + 0 * t)
    return parts


PROPS: dict[str, Callable[[Floats, Rng], list[Floats]]] = {
    "swinging": _swinging,
    "shaking": _shaking,
    "spinning": _spinning,
    "flying": _flying,
    "blowing": _blowing,
}
