"""Labelled clips of a wider world than the studio: whole people, things and flawed recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from neuro_perception.sensors.events import EventBatch, Size, join_events
from neuro_perception.simulation.body_moves import GESTURE_MOVES, OTHER_MOVES, act
from neuro_perception.simulation.event_camera import (
    Floats,
    Footage,
    log_uniform,
    random_pixels,
    texture,
)
from neuro_perception.simulation.gesture_clips import (
    BACKGROUNDS,
    FRAME_S,
    FRAME_US,
    SPLITS,
    Clip,
    camera_turn,
    make_clip,
    placed,
    sliding_backdrop,
)
from neuro_perception.simulation.props import PROPS
from neuro_perception.simulation.skeleton import dressed, projected

Rng = np.random.Generator
EVERYDAY_ACTIONS = (
    *GESTURE_MOVES,
    *("wave", "swipe_left", "swipe_right", "circle") * 2,
    *("close wave", "close circle", "close circle", "close swipe", "close grab"),
    *OTHER_MOVES,
    *("reach", "sketch", "knock", "sit", "walk", "walk", "walk"),
    *PROPS,
    *("swinging", "swinging", "swinging", "shaking", "shaking", "vibration"),
)
_STUDIO_NUMBERS = 2 * 10**7  # Beyond those of the studio's own clips.


@dataclass(frozen=True, eq=False)
class FlawedClip(Clip):
    """A clip as a poor sensor and a busy computer record it."""

    kept: float = 1.0  # The share of the events that come at all.
    jitter_us: float = 0.0  # The mean of each event's own delay.
    gaps_us: tuple[tuple[int, int], ...] = ()  # From when to when nothing comes.

    def batches(self) -> Iterator[EventBatch]:
        """The same events at every call."""
        rng = np.random.default_rng([self.seed, 1])
        events = join_events([batch.events for batch in super().batches()])
        times = events["t"] + (self.jitter_us * rng.standard_exponential(len(events))).astype("i8")
        comes = rng.random(len(events)) < self.kept
        for start, end in self.gaps_us:
            comes &= (times < start) | (times >= end)
        chosen = np.flatnonzero(comes)
        chosen = chosen[np.argsort(times[chosen], kind="stable")]
        events = events.take(chosen)
        events["t"] = times[chosen]
        yield EventBatch(events, self.scene.size)


def everyday_action(number: int) -> str:
    """What happens in a split's clip."""
    return EVERYDAY_ACTIONS[number % len(EVERYDAY_ACTIONS)]


def everyday_clip(split: str, number: int) -> Clip:
    """Over a third hold a gesture."""
    rng = np.random.default_rng([SPLITS.index(split), number, 4])
    action = everyday_action(number)
    if action.startswith("close "):
        return _flawed(_close_hand(split, number, action.removeprefix("close "), rng), rng)
    size = (128, 128) if rng.random() < 0.7 else (176, 144)
    times = 0.0, 0.0, 0.0
    t = np.arange(round(rng.uniform(1.3, 2.0) / FRAME_S)) * FRAME_S
    if action in PROPS:
        capsules = _prop(action, t, size, rng)
    elif action == "vibration":
        capsules = np.empty((len(t), 0, 9))
    else:
        capsules, times = _person(action, size, rng)
        t = np.arange(len(capsules)) * FRAME_S
    slide = 300 * camera_turn(t, False, rng.random() < 0.12, rng)[:, :2]
    if action == "vibration" or rng.random() < 0.04:
        shake = np.sin(2 * np.pi * log_uniform(rng, 2, 30) * t[:, None] + rng.uniform(0, 7, 2))
        slide += shake * rng.normal(
            0, log_uniform(rng, 1.5, 8) if action == "vibration" else 0.5, 2
        )
    backdrop = texture(SPLITS.index(split), int(rng.integers(BACKGROUNDS)))
    planes = sliding_backdrop(slide, 0 * t, size, rng)
    planes[..., 10] *= 0.2 if rng.random() < 0.4 and action != "vibration" else 1  # A bare wall.
    scene = Footage(size, FRAME_US, backdrop, planes, placed(capsules, 1.0, slide[:, None]))
    label = action if action in GESTURE_MOVES else "none"
    return _flawed(Clip(label, times, scene, random_pixels(rng), int(rng.integers(1 << 62))), rng)


def _person(action: str, size: Size, rng: Rng) -> tuple[Floats, tuple[float, float, float]]:
    person, hand, times = act(action, FRAME_S, rng)
    is_near = rng.random() < 0.3
    distance = rng.uniform(0.9, 1.6) if is_near else rng.uniform(1.6, 4)
    capsules = dressed(person, distance + 1.5 * (action == "walk"), rng)
    path = projected(person.joints[:, hand], distance)[0]
    if action in GESTURE_MOVES:
        path = path[round(times[0] / FRAME_S) : round(times[2] / FRAME_S)]
    elif action in ("sit", "walk"):
        path = projected(person.joints[:, :12], distance)[0].reshape(-1, 2)
    else:
        path = path[path[:, 1] <= np.median(path[:, 1])]
    low = path.min(axis=0) - 0.08
    high = path.max(axis=0) + 0.08
    # Near by, the hand may leave the view for a part of its way.
    scale = log_uniform(rng, 110, 300) if is_near else log_uniform(rng, 55, 130)
    scale = min(scale, *((1.3 if is_near else 1) * np.array(size) / (high - low)))
    if action in ("sit", "walk") and rng.random() < 0.5:
        scale = log_uniform(rng, 18, 70)
    capsules = placed(capsules, scale, -scale * (low + high) / 2)
    if action not in GESTURE_MOVES and rng.random() < (0.5 if action in ("sit", "walk") else 0.1):
        _roll(capsules, np.pi / 2 * rng.integers(1, 4) if action in ("sit", "walk") else np.pi)
    _roll(capsules, rng.normal(0, 0.06))
    slack = np.maximum(np.array(size) - scale * (high - low), 10)
    return placed(capsules, 1.0, np.array(size) / 2 + slack * rng.uniform(-0.4, 0.4, 2)), times


def _prop(action: str, t: Floats, size: Size, rng: Rng) -> Floats:
    capsules = np.stack(PROPS[action](t, rng), axis=1)
    capsules[..., 6:] *= log_uniform(rng, 0.6, 2)
    extent = np.ptp(capsules[:, -1, :2], axis=0).max()
    least = 4 if action in ("swinging", "flying") else 14
    scale = min(log_uniform(rng, least, 90), rng.uniform(0.6, 1.4) * size[0] / (extent + 0.5))
    if rng.random() < 0.2:
        _roll(capsules, rng.uniform(0, 7))
    return placed(capsules, scale, rng.uniform(0.35, 0.65, 2) * size)


def _close_hand(split: str, number: int, move: str, rng: Rng) -> Clip:
    """A studio clip, slower and larger, so that the hand may be partly out of view."""
    move = str(rng.choice(["swipe_left", "swipe_right"])) if move == "swipe" else move
    clip = make_clip(split, _STUDIO_NUMBERS + number, move, "close", (128, 128))
    slower = rng.uniform(1, {"circle": 1.7, "wave": 1.15}.get(move, 1.25))
    # A circle may be under way when the recording starts.
    first_s = (clip.times_s[0] + 0.1) * (move == "circle" and rng.random() < 0.5)
    at = np.arange(first_s / FRAME_S, len(clip.scene.planes) - 1, 1 / slower)
    before = at.astype(int)
    capsules = clip.scene.capsules[before]
    capsules += (at - before)[:, None, None] * (clip.scene.capsules[before + 1] - capsules)
    capsules[..., 6:] *= rng.uniform(0.6, 1.1)
    zoom, shift = (rng.uniform(1, 1.8), 15) if move == "circle" else (rng.uniform(1, 1.15), 8)
    capsules = placed(capsules, zoom, 64 * (1 - zoom) + rng.normal(0, shift, 2))
    scene = replace(clip.scene, planes=clip.scene.planes[before], capsules=capsules)
    onset, clear, end = (slower * max(time - first_s, 0) for time in clip.times_s)
    return replace(clip, scene=scene, times_s=(onset, clear, end))


def _roll(capsules: Floats, angle: float) -> None:
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    for end in (slice(0, 2), slice(3, 5)):
        capsules[..., end] = capsules[..., end] @ rotation


def _flawed(clip: Clip, rng: Rng) -> Clip:
    is_poor = rng.random() < 0.45
    starts = rng.uniform(0, 1e6 * clip.seconds, rng.integers(1, 4) * (rng.random() < 0.15))
    kept = log_uniform(rng, 0.35, 1) if is_poor else 1.0
    # A lower threshold makes up for most of the loss: the events are ragged, but not few.
    pixels = replace(clip.pixels, threshold=clip.pixels.threshold * rng.uniform(0.7, 1) * kept**0.7)
    return FlawedClip(
        **vars(replace(clip, pixels=pixels)),
        kept=kept,
        jitter_us=log_uniform(rng, 2000, 25_000) if is_poor else 0.0,
        gaps_us=tuple((int(start), int(start + log_uniform(rng, 2e4, 1.2e5))) for start in starts),
    )
