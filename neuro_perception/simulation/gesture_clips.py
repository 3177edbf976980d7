"""Labelled studio clips: a raised arm makes a gesture, or something simple happens that is none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuro_perception.sensors.events import EventBatch, Size
from neuro_perception.simulation.arm_moves import ease, perform, wobble
from neuro_perception.simulation.event_camera import (
    TEXTURE_SIDE,
    Floats,
    Footage,
    Pixels,
    film,
    log_uniform,
    random_pixels,
    texture,
)
from neuro_perception.simulation.people import gesturer, walker

GESTURES = ("wave", "swipe_left", "swipe_right", "grab", "circle")
DISTRACTIONS = ("idle", "walkers", "camera", "noise")
VIEWS = ("close", "close, hovering", "far", "far, hovering", "4 m, hovering")
SPLITS = ("train", "validation", "test")  # No hand, background or sensor is in two of them.
FRAME_US = 4000
_ACTIONS = (*GESTURES * 2, "wave", "grab", *("idle", "walkers", "camera") * 2, "walkers", "noise")
_HARD_NUMBERS = 1 << 50  # Beyond those of all other clips.
BACKGROUNDS = 60
FRAME_S = FRAME_US / 1e6


@dataclass(frozen=True, eq=False)
class Clip:
    """`times_s` are the gesture's onset, when it becomes unmistakable, and its end."""

    label: str  # "none" for a distraction.
    times_s: tuple[float, float, float]
    scene: Footage
    pixels: Pixels
    seed: int

    @property
    def seconds(self) -> float:
        """The clip's length."""
        return len(self.scene.planes) * FRAME_S

    def batches(self) -> Iterator[EventBatch]:
        """The same events at every call."""
        return film(self.scene, self.pixels, np.random.default_rng(self.seed))


def make_clip(
    split: str, number: int, action: str, view: str, size: Size, seconds: float = 2.0
) -> Clip:
    """`action` is a move or a distraction. `seconds` is the length of one without an arm."""
    rng = np.random.default_rng([SPLITS.index(split), number])
    is_close = view.startswith("close")
    # Lenses of 47 to 72 degrees. A small sensor looking far stands for part of a 346x260 one.
    focal = rng.uniform(0.69, 1.15) * (size[0] if is_close else max(size[0], 346))
    distance = 4.0 if view.startswith("4 m") else rng.uniform(1.3, 4.0)
    times = 0.0, 0.0, 0.0
    if action in ("walkers", "camera", "noise"):
        t = np.arange(round(seconds / FRAME_S)) * FRAME_S
        capsules = _walkers(t, action, size, focal, rng)
    else:
        move = "grab from afar" if action == "grab" and not is_close else action
        pose, times = perform(move, FRAME_S, rng)
        t = np.arange(len(pose.x)) * FRAME_S
        capsules, hand = gesturer(pose, rng, with_body=not is_close or rng.random() < 0.3)
        during = hand[(t >= times[0]) & (t <= times[2])]
        low, high = during.min(axis=0) - 0.07, during.max(axis=0) + 0.07
        # Close by, the hand is up to 0.65 of the picture's height, and a swipe may overrun it.
        scale = size[1] * log_uniform(rng, 0.17, 0.65) / 0.18 if is_close else focal / distance
        scale = min(scale, *(1.15 * np.array(size) / (high - low)))
        slack = np.maximum(np.array(size) - scale * (high - low), 0)
        origin = np.array(size) / 2 + slack * rng.uniform(-0.42, 0.42, 2) - scale * (low + high) / 2
        capsules = placed(capsules, scale, origin)
    turn = camera_turn(t, action == "camera", view.endswith("hovering"), rng)
    slide = focal * turn[:, :2]
    if slide.any():
        # The drone also drifts, which moves near things against the background.
        drift = np.stack([wobble(t, rng, 0.1, 0.5) for _ in "xy"], axis=1)
        moved = slide + rng.uniform(0, 0.04) * focal / distance * (drift - drift[len(t) // 2])
        capsules = placed(capsules, 1.0, moved[:, None])
    backdrop = texture(SPLITS.index(split), int(rng.integers(BACKGROUNDS)))
    planes = sliding_backdrop(slide, turn[:, 2], size, rng)
    scene = Footage(size, FRAME_US, backdrop, planes, capsules)
    label = "none" if action in DISTRACTIONS else action
    return Clip(label, times, scene, random_pixels(rng), int(rng.integers(1 << 62)))


def draw_conditions(split: str, number: int) -> tuple[str, str, Size]:
    """The action, view and sensor of a split's clip. Training favours small, quick sensors."""
    rng = np.random.default_rng([SPLITS.index(split), number, 1])
    action = _ACTIONS[number % len(_ACTIONS)]
    view = VIEWS[rng.choice(len(VIEWS), p=[0.35, 0.1, 0.2, 0.2, 0.15])]
    if split == "train":
        sizes = (128, 128) if view.startswith("close") else (176, 144), (240, 180), (346, 260)
        return action, view, sizes[rng.choice(3, p=[0.78, 0.12, 0.1])]
    sizes = (128, 128) if view.startswith("close") else (346, 260), (346, 260), (640, 480)
    return action, view, sizes[rng.choice(3, p=[0.55, 0.4, 0.05])]


def studio_clip(split: str, number: int) -> Clip:
    """Each number gives its own."""
    return make_clip(split, number, *draw_conditions(split, number))


def hard_clip(number: int) -> Clip:
    """A training clip of the hardest kinds, which are slow to make: far off, and hovering."""
    rng = np.random.default_rng([0, number, 2])
    action = "camera" if rng.random() < 0.3 else _ACTIONS[number % len(_ACTIONS)]
    view = "far" if action == "camera" and rng.random() < 0.5 else VIEWS[rng.integers(3, 5)]
    return make_clip("train", _HARD_NUMBERS + number, action, view, (346, 260))


def placed(capsules: Floats, scale: float, origin: Floats) -> Floats:
    """Scales and moves capsules, in place."""
    capsules[..., :6] *= scale
    capsules[..., 0:2] += origin
    capsules[..., 3:5] += origin
    return capsules


def _walkers(t: Floats, action: str, size: Size, focal: float, rng: np.random.Generator) -> Floats:
    count = {"walkers": int(rng.integers(1, 3)), "camera": int(rng.integers(2)), "noise": 0}[action]
    people = [np.empty((len(t), 0, 9))]
    for _ in range(count * max(round(t[-1] / 3), 1)):
        scale = focal / log_uniform(rng, 1.2, 9)
        origin = rng.uniform(0.25, 0.75, 2) * size + [0, scale * rng.uniform(0, 0.4)]
        people.append(placed(walker(t - t[-1] * rng.uniform(0.1, 0.9), rng), scale, origin))
    return np.concatenate(people, axis=1)


def camera_turn(t: Floats, is_swung: bool, hovers: bool, rng: np.random.Generator) -> Floats:
    """Yaw, pitch and roll. Hovering turns at 1 to 5 degrees a second, root mean square."""
    turn = np.zeros((len(t), 3))
    if hovers or is_swung:
        rate = np.radians(log_uniform(rng, 2, 30) if is_swung else rng.uniform(1, 5)) / 2**0.5
        turn[:, :2] = rate * np.stack([wobble(t, rng, 0.3, 3) for _ in "xy"], axis=1)
    if is_swung:
        for start in rng.uniform(0, t[-1], rng.poisson(0.4 * t[-1])):
            swing = np.radians(rng.normal(0, [12, 5]))
            turn[:, :2] += np.outer(ease(t, start, rng.uniform(0.3, 1.2)), swing)
        turn[:, 2] = (rng.random() < 0.25) * rng.uniform(0, 0.5) * wobble(t, rng, 0.3, 2)
    return np.asarray(turn - turn[len(t) // 2])


def sliding_backdrop(slide: Floats, roll: Floats, size: Size, rng: np.random.Generator) -> Floats:
    """The plane behind everything, as a camera that pans and rolls sees it."""
    planes = np.zeros((len(roll), 1, 12))
    cos, sin, (x, y) = np.cos(roll), np.sin(roll), np.array(size) / 2
    left, top = (rng.uniform(0, TEXTURE_SIDE, 2) - slide).T
    planes[:, 0, :3] = np.stack([cos, -sin, left - x * cos + y * sin], axis=1)
    planes[:, 0, 3:6] = np.stack([sin, cos, top - x * sin - y * cos], axis=1)
    planes[:, 0, 8], planes[:, 0, 10] = 1, log_uniform(rng, 0.06, 0.45)
    return planes
