"""How a whole person moves: gestures made from rest, with their wind-up and return, and all else.

A wrist's place is given from its shoulder: outwards, down, and away from the camera, in metres.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from neuro_perception.simulation.arm_moves import ease, wobble
from neuro_perception.simulation.event_camera import Floats, log_uniform
from neuro_perception.simulation.skeleton import (
    ARMS,
    HEAD,
    LEGS,
    NECK,
    SPINE,
    Skeleton,
    two_bones,
    unit,
)

Rng = np.random.Generator
_HANGING = np.array([0.06, 0.54, -0.06])
_START_S = 0.12
_LONGEST_S = 6.0
# What `_sketch` draws: the corners, and the least and the most of half the width and the height.
_FIGURES = (
    *[(np.array([(-1, -1), (1, 1), (1, -1), (-1, 1)]), (0.1, 0.16), (0.26, 0.32))] * 2,
    *[(np.array([(0, -1), (-1, 1), (1, 1), (0, -1)]), (0.17, 0.12), (0.36, 0.3))] * 3,
    (np.array([(-1, -1), (0, 1), (1, -1)]), (0.1, 0.16), (0.26, 0.32)),
)


class _Arm:
    """A wrist's path as strokes that may overlap, which rounds the corners as people do."""

    def __init__(self, t: Floats, rng: Rng) -> None:
        self._t = t
        self.rest = self._goal = _HANGING + rng.normal(0, 0.02, 3)
        self.path = np.tile(self.rest, (len(t), 1))
        self.curl = np.full(len(t), rng.uniform(0, 0.25))
        self.bend = np.zeros(len(t))  # At the wrist, outwards.

    def go(self, goal: Floats, start: float, seconds: float, bow: Floats | None = None) -> float:
        """Adds a stroke, which swerves by `bow` half way. Returns when it ends."""
        done = ease(self._t, start, seconds)
        self.path += np.outer(done, goal - self._goal)
        if bow is not None:
            self.path += np.outer(4 * done * (1 - done), bow)
        self._goal = goal
        return start + seconds

    def lift(self, goal: Floats, rng: Rng) -> float:
        """Raises the hand, forwards and often outwards. Returns when it is up."""
        bow = np.array([rng.uniform(-0.06, 0.26), 0, -rng.uniform(0.1, 0.22)])
        return self.go(goal, _START_S, rng.uniform(0.4, 0.8), bow)

    def lower(self, start: float, rng: Rng) -> float:
        """Lets it hang again."""
        bow = np.array([rng.uniform(-0.06, 0.2), 0, -rng.uniform(0.05, 0.2)])
        return self.go(self.rest, start, rng.uniform(0.45, 0.9), bow)


@dataclass
class _Body:
    """`arm` is the one that leads. Times are seconds, and arrays have a row for each frame."""

    t: Floats
    arm: _Arm
    other: _Arm
    side: int  # Of the leading arm in the picture: -1 for its left.
    tempo: float  # The move is played this much faster than its times say.
    times: tuple[float, float, float] = 0.0, 0.0, 0.0  # As a clip's.
    hips: Floats = field(init=False)  # The pelvis's shift.
    feet: Floats = field(init=False)  # (frames, 2, 3): each ankle's shift.
    stoop: Floats = field(init=False)  # Radians forwards.
    twist: Floats = field(init=False)  # Of the shoulders.
    facing: float = 0.0  # Radians from facing the camera.

    def __post_init__(self) -> None:
        self.hips = np.zeros((len(self.t), 3))
        self.feet = np.zeros((len(self.t), 2, 3))
        self.stoop, self.twist = np.zeros((2, len(self.t)))


def _within(rng: Rng, low: tuple[float, float, float], high: tuple[float, float, float]) -> Floats:
    return np.asarray(rng.uniform(low, high))


def _cycles(t: Floats, start: float, seconds: float, hz: float, rng: Rng) -> tuple[Floats, Floats]:
    """The phase and the strength of an uneven to and fro."""
    phase = 2 * np.pi * hz * (t - start + 0.1 * wobble(t, rng, 0.5, 2))
    strength = ease(t, start, 0.3 / hz) - ease(t, start + seconds - 0.3 / hz, 0.3 / hz)
    return phase, strength * (1 + 0.8 * wobble(t, rng, 0.3, 2))


def _swipe(body: _Body, rng: Rng, direction: int) -> float:
    outwards = direction * body.side
    outer = _within(rng, (0.12, -0.25, -0.42), (0.42, 0.15, -0.22))
    inner = _within(rng, (-0.48, -0.22, -0.4), (-0.2, 0.1, -0.2))
    start, goal = (inner, outer) if outwards > 0 else (outer, inner)
    start[1] = np.clip(start[1] + 0.05, goal[1] - 0.1, goal[1] + 0.2)
    raising = rng.uniform(0.35, 0.7)
    bow = np.array([-outwards * rng.uniform(-0.04, 0.16), 0, -0.15])
    body.arm.go(start, _START_S, raising, bow)
    sweep = _START_S + raising * rng.uniform(0.4, 0.9 if rng.random() < 0.75 else 1.6)
    seconds = rng.uniform(0.4, 0.85)
    end = body.arm.go(goal, sweep, seconds, np.array([0, -rng.uniform(0, 0.14), -0.12]))
    body.arm.bend += outwards * rng.uniform(0, 0.9) * (ease(body.t, sweep, seconds) - 0.5)
    # Until the hand stops, it could be the top of a circle or a wave's first stroke.
    body.times = sweep, end, end + 0.3
    return body.arm.lower(end + rng.uniform(-0.22, 0.35), rng)


def _wave(body: _Body, rng: Rng) -> float:
    hz = log_uniform(rng, 1.6, 4.8) / body.tempo
    reach = min(log_uniform(rng, 0.035, 0.4), 0.62 / hz / body.tempo)
    middle = _within(rng, (-0.08, -0.35, -0.4), (0.22, 0.05, -0.18))
    middle[0] -= rng.uniform(0, 0.4) * reach
    start = body.arm.lift(middle, rng) - rng.uniform(-0.05, 0.3)
    seconds = max(
        log_uniform(rng, 1.6, 3.5) / hz, rng.uniform(0.7, 3 if rng.random() < 0.25 else 1)
    )
    phase, strength = _cycles(body.t, start, seconds, hz, rng)
    phase += np.pi * (rng.random() < 0.7)
    swing = reach * strength * np.sin(phase)
    body.arm.path[:, 0] += swing
    body.arm.path[:, 1] += swing**2 * rng.uniform(0.5, 2) + rng.normal(0, 0.12) * swing
    body.arm.bend += rng.uniform(0.05, 0.6) * strength * np.sin(phase - rng.uniform(0, 0.9))
    body.times = start, start + max(1.3 / hz, 0.5), start + seconds + 0.08
    return body.arm.lower(start + seconds + rng.uniform(-0.15, 0.2), rng)


def _circle(body: _Body, rng: Rng) -> float:
    radius = rng.uniform(0.09, 0.3) if rng.random() < 0.5 else rng.uniform(0.22, 0.45)
    period = log_uniform(rng, 0.7, 1.5) + 0.8 * radius
    turns = rng.uniform(0.92, 1.25) if rng.random() < 0.85 else rng.uniform(1.25, 2)
    first = rng.choice([rng.normal(-np.pi / 2, 0.4), rng.uniform(0, 7)])
    centre = _within(rng, (-0.2, -0.15, -0.42), (0.1, 0.15, -0.26))
    sense = rng.choice([-1, 1])
    axes = radius * np.array([[1, 0, 0], [rng.normal(0, 0.14), rng.uniform(0.8, 1.25), 0]])
    dents = rng.normal(0, [0.05, 0.035]) * np.exp(1j * rng.uniform(0, 7, 2))

    def on_ring(phase: Floats) -> Floats:
        size = 1 + (np.exp(1j * np.outer(phase, [2, 3])) @ dents).real
        return np.asarray((size * np.array([np.cos(phase), np.sin(phase)])).T @ axes)

    entry, ahead = on_ring(np.array([first, first + sense]))
    if rng.random() < 0.4:  # The hand swings up and into the ring, and never stops.
        bow = (entry - ahead) * rng.uniform(0.5, 1.1) + [0, 0, -0.12]
        raising = rng.uniform(0.5, 0.85)
        start = (
            body.arm.go(centre + entry, _START_S, raising, bow) - rng.uniform(0.3, 0.5) * raising
        )
    else:
        start = body.arm.lift(centre + entry, rng) - rng.uniform(-0.1, 0.25)
    rise, fall = rng.uniform(0.12, 0.35), rng.uniform(0.12, 0.5)
    seconds = period * turns + (rise + fall) / 2
    speed = ease(body.t, start, rise) - ease(body.t, start + seconds - fall, fall)
    speed *= 1 + 0.22 * np.sin(body.t * rng.uniform(4, 12) + rng.uniform(0, 7))
    ring = on_ring(first + sense * 2 * np.pi * turns * speed.cumsum() / speed.sum())
    body.arm.path += ring - ring[0]
    body.arm.bend += rng.uniform(0, 0.6) * speed * ring[:, 0] / radius
    body.arm.curl += rng.uniform(0, 0.8) * (rng.random() < 0.5)
    body.times = start, start + 0.85 * period + rise / 2, start + seconds + 0.1
    body.arm.rest = body.arm.rest - (ring[-1] - ring[0])
    return body.arm.lower(start + seconds + rng.uniform(-0.2, 0.3), rng)


def _grab(body: _Body, rng: Rng) -> float:
    place = _within(rng, (-0.05, -0.3, -0.4), (0.25, -0.05, -0.2))
    start = body.arm.lift(place, rng) + rng.uniform(0.05, 0.3) * body.tempo
    seconds = rng.uniform(0.25, 0.45) * body.tempo
    end = body.arm.go(place + _within(rng, (-0.02, 0.08, 0), (0.02, 0.16, 0.08)), start, seconds)
    body.arm.curl += 0.9 * ease(body.t, start, seconds)
    body.times = start, end - 0.03, end + 0.12
    return body.arm.lower(end + rng.uniform(0.25, 0.5) * body.tempo, rng)


def _reach(body: _Body, rng: Rng) -> float:
    """Points, catches, scratches the head or drinks: never far to the side and level."""
    end = 0.0
    both = rng.random() < 0.35
    place = _within(rng, (-0.25, -0.55, -0.5), (0.3, 0.25, -0.05))
    for arm in (body.arm, body.other)[: 1 + both]:
        arm.curl += rng.uniform(0, 0.9) * (rng.random() < 0.5)
        now = arm.lift(place + rng.normal(0, 0.03, 3), rng)
        for _ in range(rng.integers(3)):
            goal = place + rng.normal(0, [0.05, 0.08, 0.22])
            goal[1] -= abs(goal[1] - place[1])  # A short pull down is a grab.
            now = arm.go(goal, now + rng.uniform(-0.12, 0.2), rng.uniform(0.22, 0.6))
        end = max(end, arm.lower(now + rng.uniform(-0.15, 0.4), rng))
    body.twist += rng.normal(0, 0.25) * (ease(body.t, 0.2, 0.5) - ease(body.t, end - 0.7, 0.7))
    return end


def _sketch(body: _Body, rng: Rng) -> float:
    """Draws a cross, a tick or a triangle in the air: straight strokes, with corners between."""
    figure, low, high = _FIGURES[rng.integers(len(_FIGURES))]
    corners = figure * rng.uniform(low, high) * [rng.choice([-1, 1]), 1]
    corners += rng.normal(0, 0.025, corners.shape)
    centre = _within(rng, (-0.18, -0.15, -0.42), (0.08, 0.08, -0.3))
    first, *others = centre + np.pad(corners, ((0, 0), (0, 1))) + rng.normal(0, 0.03, (1, 3))
    now = body.arm.lift(first, rng)
    for goal in others:
        start = now + rng.uniform(-0.15, 0.08)
        now = body.arm.go(goal, start, rng.uniform(0.35, 0.6), rng.normal(0, 0.04, 3))
    body.arm.curl += rng.uniform(0, 0.8)
    return body.arm.lower(now - rng.uniform(0, 0.2), rng)


def _throw(body: _Body, rng: Rng) -> float:
    """Throws or serves overarm, or swings a bat with both hands."""
    is_bat = rng.random() < 0.35
    if is_bat:
        back = _within(rng, (0, -0.25, -0.25), (0.2, 0.2, -0.05))
        through = _within(rng, (-0.5, -0.2, -0.35), (-0.35, 0.25, -0.15))
    else:
        back = _within(rng, (0, -0.55, -0.15), (0.35, -0.15, 0.2))
        through = _within(rng, (-0.3, 0.05, -0.5), (0.05, 0.45, -0.25))
    start = body.arm.lift(back, rng) + rng.uniform(-0.15, 0.25)
    seconds = rng.uniform(0.3, 0.6)
    bow = np.array([rng.normal(0, 0.06), rng.uniform(-0.22, 0.05) * (not is_bat), -0.2])
    now = body.arm.go(through, start, seconds, bow)
    end = body.arm.lower(now + rng.uniform(-0.2, 0.25), rng)
    body.arm.curl += rng.uniform(0.2, 0.9)
    if is_bat:
        together = ease(body.t, _START_S, 0.5) - ease(body.t, end - 0.6, 0.6)
        held = body.arm.path * [-1, 1, 1] - [0.32, 0, 0]
        body.other.path += together[:, None] * (held - body.other.path)
        body.other.curl += 0.8
    elif rng.random() < 0.4:
        up = body.other.lift(_within(rng, (-0.15, -0.5, -0.45), (0.1, 0, -0.25)), rng)
        body.other.lower(up - 0.1, rng)
    turned = ease(body.t, _START_S, start) - 2 * ease(body.t, start, seconds)
    body.twist += body.side * rng.uniform(0, 0.6) * (turned + ease(body.t, end - 0.6, 0.6))
    return end


def _serve(body: _Body, rng: Rng) -> float:
    """Swings the arm wide to behind the head, strikes upwards and follows through across.

    The ball may be tossed with the other hand, or picked up first.
    """
    now = _START_S
    if rng.random() < 0.35:
        seconds = rng.uniform(0.5, 0.9)
        down = ease(body.t, now, seconds) - ease(body.t, now + seconds, seconds)
        body.hips += np.outer(down, _within(rng, (-0.1, 0.15, 0), (0.1, 0.5, 0.3)))
        body.stoop += rng.uniform(0.5, 1.3) * down
        now += 1.4 * seconds
    elif rng.random() < 0.6:
        up = body.other.lift(_within(rng, (-0.3, -0.55, -0.4), (0.05, -0.1, -0.15)), rng)
        body.other.lower(up - rng.uniform(-0.1, 0.15), rng)
        now += rng.uniform(0, 0.4)
    cocked = _within(rng, (-0.05, -0.35, -0.1), (0.25, -0.08, 0.15))
    bow = _within(rng, (0, 0, -0.12), (0.36, 0.1, 0.12))
    now = body.arm.go(cocked, now, rng.uniform(0.55, 0.95), bow) - rng.uniform(0, 0.25)
    top = _within(rng, (-0.2, -0.58, -0.35), (0.12, -0.3, -0.1))
    strike = body.arm.go(top, now, rng.uniform(0.2, 0.4)) - rng.uniform(0.03, 0.18)
    through = _within(rng, (-0.45, 0.2, -0.35), (0.05, 0.5, -0.15))
    bow = _within(rng, (-0.2, -0.05, -0.25), (0.05, 0, -0.1))
    now = body.arm.go(through, strike, rng.uniform(0.35, 0.7), bow)
    end = body.arm.lower(now - rng.uniform(0, 0.3), rng)
    body.arm.curl += rng.uniform(0.2, 0.9)
    turned = ease(body.t, _START_S, strike) - 2 * ease(body.t, strike, 0.5)
    body.twist += body.side * rng.uniform(0, 0.6) * (turned + ease(body.t, end - 0.6, 0.6))
    return end


def _repeat(body: _Body, rng: Rng, kind: str) -> float:
    """One hand knocks or beckons; two clap, box, or lift something again and again."""
    hz = {"knock": log_uniform(rng, 2, 5), "clap": log_uniform(rng, 1.8, 4.5)}.get(
        kind, log_uniform(rng, 0.7, 2.2)
    )
    place = {
        "knock": _within(rng, (-0.15, -0.3, -0.42), (0.15, 0.15, -0.25)),
        "clap": _within(rng, (-0.15, -0.1, -0.38), (-0.12, 0.25, -0.25)),
    }.get(kind, _within(rng, (-0.12, -0.1, -0.32), (0.08, 0.15, -0.2)))
    start = _START_S + rng.uniform(0.35, 0.6)
    seconds = rng.uniform(0.7, 1.4)
    phase, strength = _cycles(body.t, start, seconds, hz, rng)
    stroke = {
        "knock": _within(rng, (-0.025, -0.03, 0.02), (0.025, 0.05, 0.07)),
        "clap": np.array([rng.uniform(0.04, 0.14), rng.normal(0, 0.01), 0]),
        "box": _within(rng, (-0.06, -0.06, -0.16), (0.0, 0.02, -0.08)),
        "lift": _within(rng, (-0.02, 0.08, -0.05), (0.04, 0.2, 0.05)),
    }[kind]
    end = 0.0
    for index, arm in enumerate((body.arm, body.other)[: 1 + (kind != "knock")]):
        arm.go(place, _START_S, start, np.array([rng.uniform(0, 0.15), 0, -0.12]))
        arm.path += np.outer(
            strength * (1 - np.cos(phase + np.pi * index * (kind == "box"))), stroke
        )
        arm.curl += 0.8 * (kind != "clap")
        end = max(end, arm.lower(start + seconds - 0.1, rng))
    if kind == "box":
        body.twist += rng.uniform(0, 0.35) * strength * np.cos(phase)
    return end


def _fold(body: _Body, rng: Rng) -> float:
    """Crosses the arms, or carries something from side to side with both."""
    carries = rng.random() < 0.4
    hold = rng.uniform(0.1, 0.7)
    end = 0.0
    height = rng.uniform(-0.1, 0.3)
    for arm in (body.arm, body.other):
        across = rng.uniform(-0.16, 0) if carries else rng.uniform(-0.42, -0.2)
        place = np.array([across, height + rng.normal(0, 0.04), -rng.uniform(0.18, 0.32)])
        now = arm.go(place, _START_S, rng.uniform(0.5, 0.8), np.array([0.08, 0, -0.15]))
        end = max(end, arm.lower(now + hold + 0.5 * carries, rng))
    swing = ease(body.t, 0.3, 0.5) - 2 * ease(body.t, 0.8, 0.5 + hold) + ease(body.t, 1.4 + hold, 1)
    body.twist += carries * rng.normal(0, 0.7) * swing
    return end


def _sit(body: _Body, rng: Rng) -> float:
    """Sits, squats, bows or stands up."""
    seconds = rng.uniform(0.6, 1.3)
    down = ease(body.t, _START_S, seconds)
    end = _START_S + seconds
    if rng.random() < 0.5:
        down -= ease(body.t, end + rng.uniform(0, 0.3), seconds)
        end += seconds + 0.3
    down = 1 - down if rng.random() < 0.4 else down
    body.hips += np.outer(down, _within(rng, (-0.05, 0.05, 0), (0.05, 0.5, 0.35)))
    body.stoop += rng.uniform(0, 2.4) * down * (1 - down) + rng.uniform(-0.5, 1.2) * down
    forwards = _within(rng, (-0.08, -0.5, -0.45), (0.05, -0.1, -0.2)) * (rng.random() < 0.6)
    for arm in (body.arm, body.other):
        arm.path += np.outer(down, forwards)
    body.facing = rng.normal(0, 0.3) if rng.random() < 0.5 else rng.uniform(0, 7)
    return end + 0.1


def _walk(body: _Body, rng: Rng) -> float:
    """Walks or jogs in any direction, or on the spot."""
    jogs = rng.random() < 0.4
    seconds = rng.uniform(1.8, 3)
    phase = 2 * np.pi * (rng.uniform(0.9, 1.4) if jogs else rng.uniform(0.5, 0.9)) * body.t
    pace = rng.uniform(0.4, 1.3) * (rng.random() < 0.7)
    body.hips[:, 2] = -pace * (body.t - seconds / 2)
    body.hips[:, 1] = 0.03 + rng.uniform(0.005, 0.05 if jogs else 0.02) * np.cos(2 * phase)
    body.hips[:, 0] = rng.uniform(0.01, 0.05) * np.cos(phase)
    body.twist += rng.uniform(0, 0.25) * np.sin(phase)
    swing = _within(rng, (0, 0.03, 0.05), (0.12, 0.14, 0.22))
    held = np.array([-0.06, -0.25, -0.2]) * (jogs or rng.random() < 0.3)
    step = rng.uniform(0.03, 0.25)
    for index, arm in enumerate((body.arm, body.other)):
        own = phase + np.pi * index
        arm.path += held + np.outer(np.sin(own), swing)
        arm.curl += 0.7 * jogs
        body.feet[:, index, 2] = body.hips[:, 2] - 0.25 * pace * np.sin(own)
        body.feet[:, index, 1] = -step * np.maximum(np.cos(own), 0)
    body.facing = rng.normal(np.pi * rng.integers(2), 0.2 if rng.random() < 0.6 else 2)
    return seconds


# Each poses the body, and returns when it is at rest again.
GESTURE_MOVES: dict[str, Callable[[_Body, Rng], float]] = {
    "wave": _wave,
    "swipe_left": lambda body, rng: _swipe(body, rng, -1),
    "swipe_right": lambda body, rng: _swipe(body, rng, 1),
    "grab": _grab,
    "circle": _circle,
}
OTHER_MOVES: dict[str, Callable[[_Body, Rng], float]] = {
    "reach": _reach,
    "sketch": _sketch,
    "throw": _throw,
    "serve": _serve,
    "knock": lambda body, rng: _repeat(body, rng, "knock"),
    "clap": lambda body, rng: _repeat(body, rng, "clap"),
    "box": lambda body, rng: _repeat(body, rng, "box"),
    "lift": lambda body, rng: _repeat(body, rng, "lift"),
    "fold": _fold,
    "sit": _sit,
    "walk": _walk,
}


def act(name: str, frame_s: float, rng: Rng) -> tuple[Skeleton, int, tuple[float, float, float]]:
    """Someone who makes one move, the joint of their leading hand, and the times of a gesture."""
    tempo = log_uniform(rng, 0.95, 1.45)
    t = np.arange(0, _LONGEST_S, frame_s * tempo)
    body = _Body(t, _Arm(t, rng), _Arm(t, rng), int(rng.choice([-1, 1])), tempo)
    body.facing = rng.normal(0, 0.15)
    count = round((GESTURE_MOVES | OTHER_MOVES)[name](body, rng) / t[1])
    onset, clear, end = (each / tempo for each in body.times)
    return _posed(body, count, rng), ARMS[body.side > 0] + 3, (onset, clear, end)


def _turned(points: Floats, angle: Floats, first: int) -> Floats:
    """(frames, points, 3), turned in the plane of axis `first` and z."""
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    turned = points.copy()
    turned[..., first] = cos * points[..., first] - sin * points[..., 2]
    turned[..., 2] = sin * points[..., first] + cos * points[..., 2]
    return turned


def _posed(body: _Body, count: int, rng: Rng) -> Skeleton:
    """Its first `count` frames."""
    t = body.t[:count]
    hips = body.hips[:count]
    joints = np.zeros((len(t), 20, 3))  # From the pelvis.
    joints[:, [HEAD, NECK, SPINE], 1] = -0.68, -0.5, -0.15
    curl, turn = np.zeros((2, len(t), 2))
    for arm, side in ((body.arm, body.side), (body.other, -body.side)):
        towards = np.array([rng.uniform(0.15, 0.9), 1, rng.uniform(0.1, 0.5)])
        elbow, wrist = two_bones(arm.path[:count], rng.uniform(0.54, 0.6), towards)
        raised = np.clip((0.35 - wrist[:, 1]) / 0.4, 0, 1)[:, None]
        pointing = unit(unit(wrist - elbow) + raised * [0, -rng.uniform(0, 1.5), 0.3])
        bent = (pointing[:, 0] + 1j * pointing[:, 1]) * np.exp(1j * arm.bend[:count])
        pointing[:, :2] = np.stack([bent.real, bent.imag], axis=1)
        # The shoulder goes a little way with the hand.
        shoulder = [0.18, -0.42, 0] + rng.uniform(0.03, 0.14) * (wrist - wrist[0])
        limb = np.stack([0 * wrist, elbow, wrist, wrist + 0.08 * pointing], axis=1)
        index = int(side > 0)
        joints[:, ARMS[index] : ARMS[index] + 4] = (shoulder[:, None] + limb) * [side, 1, 1]
        curl[:, index] = arm.curl[:count]
        turn[:, index] = rng.normal(0, 0.55) + rng.uniform(0, 0.8) * wobble(t, rng, 0.3, 2)
    sway = rng.uniform(0, 0.06) * (body.arm.path[:count, 0] - body.arm.path[0, 0]) * body.side
    joints[:, :12, 0] += sway[:, None] * -joints[:, :12, 1].clip(-0.7, 0)
    joints = _turned(_turned(joints, body.twist[:count], 0), body.stoop[:count], 1) + hips[:, None]
    for index, hip in enumerate(LEGS):
        aside = np.array([0.18 * index - 0.09, 0.06, 0])
        root = hips + aside
        reach = aside + [0, 0.95, 0] + body.feet[:count, index] - root
        knee, ankle = two_bones(reach, 0.86, np.array([0, 0, -1.0]))
        limb = np.stack([0 * knee, knee, ankle, ankle + np.array([0, 0.05, -0.12])], axis=1)
        joints[:, hip : hip + 4] = root[:, None] + limb
    # Nobody stands quite still, and no two joints shake alike.
    shakes = np.stack([wobble(t, rng, 0.4, 7) for _ in range(8)], axis=1)
    mixing = rng.normal(0, rng.uniform(0, 0.012), (8, 20, 3)) + rng.normal(0, 0.006, (8, 1, 3))
    joints += (shakes @ mixing.reshape(8, -1)).reshape(-1, 20, 3)
    joints = _turned(joints, np.full(len(t), body.facing), 0) * rng.uniform(0.88, 1.1)
    return Skeleton(joints + np.array([0, 0.4, 0]), curl, turn)
