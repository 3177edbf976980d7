"""How an arm moves: each gesture, and the raising, waiting and lowering around it."""

from collections.abc import Callable

import numpy as np

from neuro_perception.simulation.event_camera import Floats, log_uniform
from neuro_perception.simulation.people import ArmPose

# From the time since the onset: a move's length, the time after which it cannot be mistaken for
# another, and its share of each field of `ArmPose`.
Move = tuple[float, float, dict[str, Floats]]


def ease(t: Floats, start: float, seconds: float) -> Floats:
    """From 0 to 1 with the least jerk, as arms move."""
    s = np.clip((t - start) / seconds, 0, 1)
    return np.asarray(s**3 * (10 - 15 * s + 6 * s * s))


def wobble(t: Floats, rng: np.random.Generator, low_hz: float, high_hz: float) -> Floats:
    """A smooth random signal whose rate of change has a root mean square of 1."""
    omega = 2 * np.pi * low_hz * (high_hz / low_hz) ** rng.random(4)
    return np.asarray(np.sin(np.outer(t, omega) + rng.uniform(0, 7, 4)) @ (0.5**0.5 / omega))


def _tilted(x: Floats, y: Floats, angle: float) -> dict[str, Floats]:
    return {"x": x * np.cos(angle) - y * np.sin(angle), "y": x * np.sin(angle) + y * np.cos(angle)}


def _to_and_fro(t: Floats, rng: np.random.Generator, hz: float) -> tuple[float, Floats, Floats]:
    seconds = max(rng.uniform(2, 3.5) / hz, rng.uniform(0.6, 1.3))
    phase = 2 * np.pi * hz * (t + 0.12 * wobble(t, rng, 0.5, 2)) + np.pi * rng.integers(2)
    strength = ease(t, 0, 0.3 / hz) - ease(t, seconds - 0.3 / hz, 0.3 / hz)
    return seconds, phase, strength * (1 + 0.7 * wobble(t, rng, 0.5, 2))


def _wave(t: Floats, rng: np.random.Generator) -> Move:
    hz = log_uniform(rng, 1.4, 5.5)
    seconds, phase, strength = _to_and_fro(t, rng, hz)
    from_elbow = rng.random()
    x = (0.008 + from_elbow * min(0.24 / hz, 0.12)) * strength * np.sin(phase)
    bend = rng.uniform(0.2, 0.55) * (1 - 0.8 * from_elbow) * strength
    fields = _tilted(x, x * x / 0.5, rng.normal(0, 0.2)) | {
        "bend": bend * np.sin(phase - rng.uniform(0, 0.9)),
        "turn": rng.normal(0, 0.3) * strength * np.sin(phase + rng.normal(0, 0.6)),
    }
    fields["curl"] = np.full(len(t), rng.uniform(0, 0.6) * (rng.random() < 0.3))
    return seconds, max(1.35 / hz, 0.4), fields


def _swipe(t: Floats, rng: np.random.Generator, direction: int) -> Move:
    seconds, travel = rng.uniform(0.3, 0.7), rng.uniform(0.32, 0.65)
    s = ease(t, 0, seconds) - 0.5
    fields = _tilted(direction * travel * s, rng.uniform(0, 0.25) * s * s, rng.normal(0, 0.13))
    flick = {"bend": direction * rng.uniform(0, 0.8) * s, "turn": rng.normal(0, 0.7) * s}
    return seconds, 0.72 * seconds, fields | flick


def _grab(t: Floats, rng: np.random.Generator, pulls: bool) -> Move:
    seconds = rng.uniform(0.25, 0.45)
    s = ease(t, 0, seconds)
    return (
        seconds,
        0.85 * seconds,
        {
            "curl": rng.uniform(0.8, 1) * s,
            "x": rng.normal(0, 0.012) * s,
            "y": (rng.uniform(0.08, 0.16) if pulls else rng.uniform(0, 0.08)) * s,
            "nearness": -rng.uniform(0, 0.1) * s,
        },
    )


def _circle(t: Floats, rng: np.random.Generator) -> Move:
    period, turns = rng.uniform(0.55, 1.15), rng.uniform(1.0, 1.6)
    seconds, radius = period * turns + 0.15, rng.uniform(0.07, 0.2)
    speed = ease(t, 0, 0.15) - ease(t, seconds - 0.15, 0.15)
    turned = speed.cumsum() * (t[1] - t[0]) / period + 0.1 * speed * wobble(t, rng, 0.5, 2)
    phase = rng.uniform(0, 7) + rng.choice([-1, 1]) * 2 * np.pi * turned
    x, y = radius * np.cos(phase), radius * rng.uniform(0.75, 1.25) * np.sin(phase)
    pointing = np.full(len(t), rng.uniform(0, 0.9) * (rng.random() < 0.4))
    return seconds, 0.85 * period + 0.07, _tilted(x, y, rng.uniform(0, 7)) | {"curl": pointing}


def _idle(t: Floats, rng: np.random.Generator) -> Move:
    """No gesture: the hand drifts, turns over or opens."""
    seconds = rng.uniform(0.7, 1.4)
    s, opens = ease(t, 0, seconds), rng.random() < 0.25
    return (
        seconds,
        seconds,
        {
            "x": rng.normal(0, 0.04) * s,
            "y": rng.normal(0, 0.08) * s,
            "nearness": rng.normal(0, 0.08) * s,
            "turn": rng.normal(0, 0.5) * s,
            "curl": opens * (1 - ease(t, 0, seconds / 2)),
        },
    )


def _pat(t: Floats, rng: np.random.Generator) -> Move:
    hz = rng.uniform(1.8, 3.5)
    seconds, phase, strength = _to_and_fro(t, rng, hz)
    y = rng.uniform(0.04, 0.09) * strength * np.sin(phase)
    return seconds, 1.35 / hz, _tilted(0 * y, y, rng.normal(0, 0.15))


def _push(t: Floats, rng: np.random.Generator) -> Move:
    seconds = rng.uniform(0.35, 0.6)
    return seconds, 0.72 * seconds, {"nearness": rng.uniform(0.5, 0.9) * ease(t, 0, seconds)}


def _chatter(t: Floats, rng: np.random.Generator) -> Move:
    hz = rng.uniform(2, 3.5)
    seconds, phase, strength = _to_and_fro(t, rng, hz)
    return seconds, 1.35 / hz, {"curl": 0.35 * strength * (1 - np.cos(phase))}


MOVES: dict[str, Callable[[Floats, np.random.Generator], Move]] = {
    "idle": _idle,
    "wave": _wave,
    "swipe_left": lambda t, rng: _swipe(t, rng, -1),
    "swipe_right": lambda t, rng: _swipe(t, rng, 1),
    "grab": lambda t, rng: _grab(t, rng, rng.random() < 0.25),
    "grab from afar": lambda t, rng: _grab(t, rng, True),  # The fingers alone are too small.
    "circle": _circle,
    # The shipped model has never seen these, so that they can try `teach`.
    "pat": _pat,
    "push": _push,
    "chatter": _chatter,
}


def perform(
    name: str, frame_s: float, rng: np.random.Generator
) -> tuple[ArmPose, tuple[float, float, float]]:
    """An arm that makes one move; and when that starts, becomes unmistakable, and ends."""
    raising = rng.uniform(0.4, 0.7) if rng.random() < 0.45 else 0.0
    onset = 0.2 + raising + rng.uniform(0.05, 0.3)
    t = np.arange(0, 4.5, frame_s)
    seconds, clear, fields = MOVES[name](t - onset, rng)
    end, after = onset + seconds, rng.random()
    count = round((end + (1.15 if after < 0.55 else 0.3)) / frame_s)
    pose = {key: fields.get(key, 0 * t)[:count].copy() for key in ArmPose.__annotations__}
    t = t[:count]
    lowered = 1 - ease(t, 0.2, raising) if raising else 0 * t
    pose["x"] += rng.normal(0, 0.06) * lowered
    leaving = ease(t, end + rng.uniform(0.05, 0.3), rng.uniform(0.45, 0.8))
    if after < 0.4:
        lowered = lowered + leaving
        pose["x"] += (rng.normal(0, 0.06) - rng.uniform(0, 0.5) * pose["x"]) * leaving
    elif after < 0.55:  # Back to the middle, at leisure.
        pose["curl"] *= 1 - leaving
        pose["x"] *= 1 - ease(t, end + 0.2, rng.uniform(1.2, 1.8))
    pose["y"] += rng.uniform(0.25, 0.45) * lowered
    for key, rate in (("x", 0.015), ("y", 0.015), ("bend", 0.1)):
        pose[key] += rng.uniform(0, rate) * wobble(t, rng, 0.3, 6)
    pose["turn"] += rng.normal(0, 0.8 if name.startswith("swipe") else 0.45)
    pose["curl"] += rng.uniform(0, 0.12)
    pose["nearness"] += 1
    return ArmPose(**pose), (onset, onset + clear, end)
