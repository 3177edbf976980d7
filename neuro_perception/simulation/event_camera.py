"""A simulated event camera: textured planes and capsules, seen through imperfect pixels."""

import ctypes
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.native import address, available_instruction_sets, library
from neuro_perception.sensors.events import EVENT, EventBatch, Events, Size, first_at

TEXTURE_SIDE = 512
Floats = NDArray[Any]


@dataclass(frozen=True)
class Pixels:
    """How a sensor departs from the ideal. Brightness is a natural logarithm throughout."""

    threshold: float = 0.25
    off_ratio: float = 1.0  # Of the darker threshold to the brighter.
    mismatch: float = 0.1  # Relative spread of the thresholds between pixels.
    refractory_us: int = 300
    lag_s: float = 0.001  # The photoreceptor's time constant, which grows in low light.
    rebound: tuple[float, float] = 0.0, 0.0  # That an off, or an on, event draws its opposite.
    shot_hz: float = 0.1
    hot_pixels: int = 0
    flicker: float = 0.0  # Amplitude of the lamps.
    flicker_hz: float = 100.0


def random_pixels(rng: np.random.Generator) -> Pixels:
    """A sensor and its light: 20% are dim, 14% flicker, and 30% are badly biased."""
    is_dim, rings = rng.random() < 0.2, rng.random() < 0.3
    return Pixels(
        threshold=rng.uniform(0.14, 0.35),
        off_ratio=rng.uniform(0.75, 1.3),
        mismatch=rng.uniform(0.05, 0.6 if rings else 0.25),
        rebound=(rings * rng.uniform(0, 0.85), rings * rng.uniform(0, 0.6)),
        refractory_us=round(log_uniform(rng, 50, 4000)),
        lag_s=rng.uniform(0.005, 0.015) if is_dim else rng.uniform(0.0003, 0.003),
        shot_hz=log_uniform(rng, 0.5, 3) if is_dim else log_uniform(rng, 0.02, 0.6),
        hot_pixels=int(rng.integers(12)),
        flicker=rng.uniform(0.02, 0.1) * (rng.random() < 1 / 7),
        flicker_hz=float(rng.choice([100, 120])) + rng.uniform(-0.2, 0.2),
    )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """As likely in any octave."""
    return float(low * (high / low) ** rng.random())


@dataclass(frozen=True, eq=False)
class Footage:
    """What is in view in each frame, drawn in order. native/simulation/film.h names the columns."""

    size: Size
    frame_us: int  # A multiple of 8, up to 5,000.
    texture: NDArray[np.float32]
    planes: Floats  # (frames, planes, 12)
    capsules: Floats  # (frames, capsules, 9)


@functools.lru_cache(maxsize=64)
def texture(*seed: int) -> NDArray[np.float32]:
    """A repeating picture of unit spread: foliage-like noise, and the flat faces of things."""
    rng, side = np.random.default_rng(seed), TEXTURE_SIDE
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.fft.rfft2(rng.standard_normal((side, side))) / (frequency + 0.01) ** 1.5
    picture = np.fft.irfft2(spectrum)
    picture *= rng.uniform(0.2, 1.0) / picture.std()
    for _ in range(rng.integers(20, 200)):
        rows, columns = (
            (rng.integers(side) + np.arange(round(log_uniform(rng, 3, 160)))) % side for _ in "yx"
        )
        face = np.ix_(rows, columns)
        picture[face] = rng.normal() + rng.uniform(0, 0.7) * picture[face]
    for axis in (0, 1):  # The lens.
        picture = 2 * picture + np.roll(picture, 1, axis) + np.roll(picture, -1, axis)
    return np.asarray((picture - picture.mean()) / picture.std(), np.float32)


def film(scene: Footage, pixels: Pixels, rng: np.random.Generator) -> Iterator[EventBatch]:
    """The scene's events, from time 0."""
    (width, height), frames = scene.size, len(scene.planes)
    count, room = width * height, max(16 * width * height, 1 << 18)
    spread = np.exp(pixels.mismatch * rng.standard_normal((2, count), np.float32))
    on, off = (
        spread * np.array([[1], [pixels.off_ratio]], np.float32) * np.float32(pixels.threshold)
    )
    backdrop, image, seen = np.zeros((3, count), np.float32)
    reference = (rng.random(count, np.float32) - 0.5) * np.minimum(on, off)
    ready, unsorted = np.zeros(count, np.int64), np.empty(room, EVENT)
    corners = _corners(scene.texture)
    memory = scene.texture, on, off, corners, backdrop, image, seen, reference, ready, unsorted
    state = _Film(
        (width, height, scene.planes.shape[1], scene.capsules.shape[1]),
        (scene.frame_us, pixels.refractory_us),
        0,
        1 - np.exp(-scene.frame_us / 1e6 / pixels.lag_s),
        pixels.rebound,
        tuple(array.ctypes.data for array in memory),
    )
    phase = 2 * np.pi * pixels.flicker_hz * np.arange(frames) * scene.frame_us / 1e6
    planes, capsules, light = (
        np.ascontiguousarray(array, np.float32)
        for array in (scene.planes, scene.capsules, pixels.flicker * np.sin(phase))
    )
    noise = _noise(scene.size, frames * scene.frame_us, pixels, rng)
    isa = library().np_isa_find(available_instruction_sets()[0].encode())
    while (done := state.frame) < frames:
        noise, events = noise[first_at(noise, done * scene.frame_us) :], np.empty(room, EVENT)
        written = library().np_expose(
            isa,
            ctypes.byref(state),
            frames - done,
            address(planes[done:], np.float32, (frames - done, planes.shape[1], 12)),
            address(capsules[done:], np.float32, (frames - done, capsules.shape[1], 9)),
            light[done:].ctypes.data,
            noise.ctypes.data,
            len(noise),
            events.ctypes.data,
            room,
        )
        yield EventBatch(events[:written], scene.size)


class _Film(ctypes.Structure):
    _fields_ = (
        ("sizes", ctypes.c_int64 * 4),
        ("times", ctypes.c_int64 * 2),
        ("frame", ctypes.c_int64),
        ("follow", ctypes.c_double),
        ("rebound", ctypes.c_double * 2),
        ("memory", ctypes.c_void_p * 10),
    )


def _corners(picture: NDArray[np.float32]) -> NDArray[np.uint8]:
    """One load gives a tilted plane all four texels around a point."""
    codes = (32 * picture + 128.5).clip(0, 255).astype(np.uint8)
    return np.stack([np.roll(codes, (-y, -x), (0, 1)) for y in (0, 1) for x in (0, 1)], axis=2)


def _noise(size: Size, span_us: int, pixels: Pixels, rng: np.random.Generator) -> Events:
    """Shot noise that differs from pixel to pixel, and hot pixels, in order of time."""
    count = size[0] * size[1]
    hot_lots = round(200 / max(pixels.shot_hz, 0.02))
    hot = np.repeat(rng.integers(count, size=pixels.hot_pixels), hot_lots)
    uneven = rng.integers(count, size=count)
    lots = np.concatenate([uneven, hot])
    total = rng.poisson(len(lots) * pixels.shot_hz * span_us / 1e6)
    gaps = rng.standard_exponential(total + 1).cumsum()
    events = np.empty(total, EVENT)
    events["t"], events["on"] = gaps[:-1] * (span_us / gaps[-1]), rng.random(total) < 0.5
    events["y"], events["x"] = np.divmod(lots[rng.integers(len(lots), size=total)], size[0])
    return events
