"""Simulated clips of moving objects from a turning camera, and of flight towards things."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.events import EventBatch
from neuro_perception.simulation.arm_moves import wobble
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
from neuro_perception.simulation.gesture_clips import SPLITS
from neuro_perception.simulation.people import capsule, random_look, walker

SIZE = 346, 260
FOCAL = 300.0
CAMERA = Camera.pinhole(*SIZE, FOCAL, FOCAL, 172.5, 129.5)
FRAME_US = 2000
SPEED = 5.0  # Of the flight, in metres a second.
CLOSING_SPEED = 10.0
_K = np.reshape(CAMERA.k, (3, 3))
_FRAME_S = FRAME_US / 1e6


@dataclass(frozen=True, eq=False)
class MotionClip:
    """Arrays have a row for each frame. Vectors are in the camera's optical frame."""

    scene: Footage
    pixels: Pixels
    seed: int
    gyro: Floats  # Radians a second, with a sensor's noise and bias.
    velocity: Floats  # Metres a second.
    boxes: Floats  # (frames, objects, 4): left, top, right and bottom; NaN while one is at rest.
    impact_s: float | None = None

    def batches(self) -> Iterator[EventBatch]:
        """The same events at every call."""
        return film(self.scene, self.pixels, np.random.default_rng(self.seed))


def turning_clip(split: str, number: int, seconds: float = 0.6) -> MotionClip:
    """A camera turning at 0 to 90 degrees a second, and up to two objects.

    They are 12 to 50 pixels across, and move at 200 to 700 a second against the background.
    """
    rng = np.random.default_rng([SPLITS.index(split), number, 2])
    t = np.arange(round(seconds / _FRAME_S)) * _FRAME_S
    axis = rng.normal(0, [0.5, 1, 0.3])
    rates = axis / np.linalg.norm(axis) + 0.1 * _wobbles(t, rng, 1, 6)
    rates *= np.radians(rng.uniform(0, 90)) / np.linalg.norm(rates, axis=1).max()
    attitude, things, boxes = _attitudes(rates), [], []
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        radius, heading = log_uniform(rng, 12, 50) / 2, rng.uniform(0, 2 * np.pi)
        velocity = log_uniform(rng, 200, 700) * np.array([np.cos(heading), np.sin(heading)])
        # It sets off from rest, or is on its way and may come in from outside.
        moment, rests = rng.uniform(0.15, seconds - 0.2), rng.random() < 0.5
        pixel = rng.uniform(0.15, 0.85, 2) * SIZE
        ray = np.linalg.solve(_K, [*pixel, 1])
        elapsed = np.maximum(t - moment, 0) if rests else t - moment
        rays = ray + np.outer(elapsed, [*velocity / FOCAL, 0])
        centre = _pixels(attitude, rays @ attitude[round(moment / _FRAME_S)].T)
        half = radius * rng.uniform(0, 0.6) * np.array([np.cos(3 * heading), np.sin(3 * heading)])
        things.append(
            capsule(centre - half, centre + half, (radius, radius), random_look(rng, 0.4))
        )
        extent = radius + np.abs(half)
        box = np.hstack([centre - extent, centre + extent])
        boxes.append(np.where((rests & (t < moment))[:, None], np.nan, box))
    planes = _backdrop(attitude, rng)[:, None]
    return _clip(split, planes, things, rates, 0 * rates, boxes, rng, None)


def walker_clip(split: str, number: int, seconds: float = 1.5) -> MotionClip:
    """Someone 4 to 9 m away. The camera is still in even clips, and else pans at 5 to 30°/s."""
    rng = np.random.default_rng([SPLITS.index(split), number, 5])
    t = np.arange(round(seconds / _FRAME_S)) * _FRAME_S
    rates = np.array([0, rng.choice([-1, 1]), 0]) + 0.1 * _wobbles(t, rng, 1, 6)
    rates *= np.radians(rng.uniform(5, 30)) * (number % 2)
    attitude = _attitudes(rates)
    parts = walker(t - seconds / 2, rng)
    distance = rng.uniform(4, 9)
    for end in (0, 3):
        for part in parts.transpose(1, 0, 2):
            rays = np.c_[part[:, end : end + 2], np.full(len(t), distance)]
            part[:, end : end + 2] = _pixels(attitude, rays)
        parts[..., end + 2] *= FOCAL / distance
    ends = parts[..., :6].reshape(len(t), -1, 3)
    box = np.hstack(
        [(ends[..., :2] - ends[..., 2:]).min(axis=1), (ends[..., :2] + ends[..., 2:]).max(axis=1)]
    )
    planes = _backdrop(attitude, rng)[:, None]
    return _clip(split, planes, list(parts.transpose(1, 0, 2)), rates, 0 * rates, [box], rng, None)


def flight_clip(
    split: str, number: int, has_ball: bool, seconds: float = 1.0, into: str = ""
) -> MotionClip:
    """A drone that rocks as it flies past poles. A ball 16 to 30 cm across hits it at the end.

    Or it flies `into` a "wall", or a "pole" 10 to 60 cm across.
    """
    rng = np.random.default_rng([SPLITS.index(split), number, 3])
    t = np.arange(round(seconds / _FRAME_S)) * _FRAME_S
    rates = np.radians(rng.uniform(2, 15)) / 3**0.5 * _wobbles(t, rng, 0.5, 4)
    attitude = _attitudes(rates)
    course = np.array([rng.normal(0, 0.1), 0, 1])
    course *= SPEED / np.linalg.norm(course)
    position, height = np.outer(t, course), rng.uniform(1.5, 5)
    things = []
    for _ in range(rng.poisson(0.25 * (SPEED * seconds + 30))):
        ahead, aside = rng.uniform(4, SPEED * seconds + 30), rng.uniform(1.5, 12)
        foot = course * ahead / SPEED + [rng.choice([-1, 1]) * aside, height, 0]
        ends = foot - position, foot - [0, rng.uniform(2, 9), 0] - position
        things.append((ahead, _solid(attitude, ends, rng.uniform(0.05, 0.3), rng)))
    solids = [solid for _, solid in sorted(things, key=lambda thing: -thing[0])]
    boxes = []
    if has_ball:
        bearing = course / SPEED + [*rng.uniform(-0.3, 0.3, 2), 0]
        path = np.outer(CLOSING_SPEED * (seconds - t), bearing / np.linalg.norm(bearing))
        path += [*rng.normal(0, 0.06, 2), 0]
        solids.append(ball := _solid(attitude, (path, path), rng.uniform(0.08, 0.15), rng))
        boxes.append(np.hstack([ball[:, :2] - ball[:, 2:3], ball[:, :2] + ball[:, 2:3]]))
    if into == "pole":
        radius = rng.uniform(0.05, 0.3)
        foot = course * seconds + [radius * rng.uniform(-0.7, 0.7), height, 0]
        ends = foot - position, foot - [0, height + rng.uniform(1, 5), 0] - position
        solids.append(_upright(attitude, ends, radius, rng))
        middle, half = _pixels(attitude, ends[0] * [1, 0, 1])[:, 0], solids[-1][:, 2]
        boxes.append(np.c_[middle - half, 0 * t, middle + half, 0 * t + SIZE[1] - 1])
    # A ray d meets the ground at (x, z) + height * (dx, dz) / dy.
    texels, to_ground = rng.uniform(8, 25), np.zeros((len(t), 3, 3))
    to_ground[:, 0, 0] = to_ground[:, 1, 2] = texels * height
    to_ground[:, :2, 1], to_ground[:, 2, 1] = texels * position[:, [0, 2]], 1
    haze = 0.8 * (texels * height / FOCAL) ** 0.5 / 2
    ground = _plane(to_ground @ attitude @ np.linalg.inv(_K), haze, rng)
    planes = np.stack([_backdrop(attitude, rng), ground], axis=1)
    if into == "wall":  # A ray d meets it at (x, y) + distance * (dx, dy) / dz.
        texels, to_wall = rng.uniform(60, 200), np.zeros((len(t), 3, 3))
        to_wall[:, 0, 0] = to_wall[:, 1, 1] = texels * course[2] * (seconds - t)
        to_wall[:, :2, 2], to_wall[:, 2, 2] = texels * position[:, :2], 1
        planes = _plane(to_wall @ attitude @ np.linalg.inv(_K), 0.0, rng)[:, None]
        solids = []
        boxes.append(np.tile([0, 0, SIZE[0] - 1, SIZE[1] - 1], (len(t), 1)))
    velocity = course @ attitude
    return _clip(split, planes, solids, rates, velocity, boxes, rng, seconds if boxes else None)


def _clip(
    split: str,
    planes: Floats,
    things: list[Floats],
    rates: Floats,
    velocity: Floats,
    boxes: list[Floats],
    rng: np.random.Generator,
    impact_s: float | None,
) -> MotionClip:
    def columns(parts: list[Floats], width: int) -> Floats:
        return np.stack(parts, axis=1) if parts else np.empty((len(planes), 0, width))

    picture = texture(SPLITS.index(split), int(rng.integers(60)))
    scene = Footage(SIZE, FRAME_US, picture, planes, columns(things, 9))
    gyro = rates + np.radians(rng.normal(0, 0.5, 3) + rng.normal(0, 0.3, rates.shape))
    pixels, seed = random_pixels(rng), int(rng.integers(1 << 62))
    return MotionClip(scene, pixels, seed, gyro, velocity, columns(boxes, 4), impact_s)


def _wobbles(t: Floats, rng: np.random.Generator, low_hz: float, high_hz: float) -> Floats:
    """Three smooth signals with a root mean square of about 1."""
    return np.stack([np.gradient(wobble(t, rng, low_hz, high_hz), t) for _ in "xyz"], axis=1)


def _attitudes(rates: Floats) -> Floats:
    """Camera to world. They agree half way through."""
    skew = np.cross(np.eye(3), rates[:, None] * _FRAME_S)
    attitudes = [np.eye(3)]
    for step in (np.eye(3) + skew + skew @ skew / 2)[:-1]:
        attitudes.append(attitudes[-1] @ step)
    return np.asarray(attitudes[len(rates) // 2].T @ np.array(attitudes))


def _pixels(attitude: Floats, rays: Floats) -> Floats:
    seen = np.einsum("fi,fij->fj", rays, attitude) @ _K.T
    return np.asarray(seen[:, :2] / np.maximum(seen[:, 2:], 1e-3))


def _solid(
    attitude: Floats, ends: tuple[Floats, Floats], radius: float, rng: np.random.Generator
) -> Floats:
    depth = ends[0][:, 2]
    size = np.where(depth > 0.3, FOCAL * radius / np.maximum(depth, 0.3), 0)
    start, end = (np.clip(_pixels(attitude, each), -1e4, 1e4) for each in ends)
    return capsule(start, end, (size, size), random_look(rng, 0.3))


def _upright(
    attitude: Floats, ends: tuple[Floats, Floats], radius: float, rng: np.random.Generator
) -> Floats:
    """A pole close ahead. Only what can be in view is drawn, as the rest may be behind the lens."""
    foot, top = (end.copy() for end in ends)
    for end in (foot, top):
        end[:, 1] = end[:, 1].clip(-end[:, 2], end[:, 2])
    return _solid(attitude, (foot, top), radius, rng)


def _backdrop(attitude: Floats, rng: np.random.Generator) -> Floats:
    to_texels = np.array(
        [
            [FOCAL, 0, rng.uniform(0, TEXTURE_SIDE)],
            [0, FOCAL, rng.uniform(0, TEXTURE_SIDE)],
            [0, 0, 1],
        ]
    )
    return _plane(to_texels @ attitude @ np.linalg.inv(_K), 0.0, rng)


def _plane(maps: Floats, haze: float, rng: np.random.Generator) -> Floats:
    look = np.tile([0, log_uniform(rng, 0.1, 0.45), haze], (len(maps), 1))
    return np.hstack([maps.reshape(-1, 9), look])
