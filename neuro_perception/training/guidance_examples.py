"""Simulated pixels for the guidance scorer, with images as unhelpful as real ones can be."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.guidance.reference import (
    evidence_at,
    pattern_for,
    unsure_pixels,
)
from neuro_perception.depth.completion.reference.project import project
from neuro_perception.depth.completion.runner import DepthRunner
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.completion.view import View
from neuro_perception.sensors.transforms import optical_mount
from neuro_perception.simulation.scenes.lidar import HDL_64, random_lidar
from neuro_perception.simulation.scenes.photo import photograph
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.simulation.street import CAMERA

_PIXELS = 1200  # From each depth image.
_HALF_VIEW = 0.8  # Radians of a sweep to either side.
_SHIFTS = 0, 1, 2, 4  # Spreads of the image's misalignment, in pixels.


def scene_examples(number: int, runner: DepthRunner) -> Iterator[list[Image]]:
    """The fields of `Evidence` and then the true depth, for several sweeps of a training scene.

    Half have exact truth. The others have held-out rings, which like a real LiDAR's pass
    through glass and foliage.
    """
    rng, scene = np.random.default_rng(number), Scene("train", number)
    pose, view = scene.viewpoint(rng), View(CAMERA, DepthConfig())
    offset = rng.normal((0.1, 0, -0.08), (0.15, 0.1, 0.08)) * (0.3 if scene.kind == "room" else 1)
    mount = optical_mount(0.0, offset)
    exact, image = photograph(scene, CAMERA, pose @ np.linalg.inv(mount), rng)
    projection = view.projection(mount)
    for lidar in (HDL_64, random_lidar(rng)):
        sweep = lidar.sweep(scene, pose, rng, lidar.beams(rng, 0.0, _HALF_VIEW))
        order = np.arange(len(sweep.points)) if sweep.ring is None else sweep.ring
        every, even, odd = (
            project(sweep.points[keep], projection)
            for keep in (order >= 0, order % 2 == 0, order % 2 == 1)
        )
        odd[odd - _least_nearby(every) > np.maximum(1.5, odd / 4)] = 0  # Hidden from the camera.
        for sparse, truth in ((every, exact), (even, odd)):
            workspace = runner.workspace(exact.shape)
            report, depth, confidence = workspace.densify(
                sparse, projection.epipole, view.gaps(runner.version)
            )
            y, x = unsure_pixels(np.where(truth > 0, depth, np.float32(0)), confidence)
            chosen = rng.permutation(len(y))[:_PIXELS]
            y, x, picture = y[chosen], x[chosen], _spoiled(image, rng)
            pattern = pattern_for(picture, report.ring_gap)
            yield [*evidence_at(depth, confidence, picture, pattern, y, x), truth[y, x]]


def _least_nearby(sparse: Image) -> Image:
    least: NDArray[Any] = np.where(sparse > 0, sparse, np.float32(1e9))
    for axis, reach in enumerate((3, 2)):
        least = np.min([np.roll(least, by, axis) for by in range(-reach, reach + 1)], axis=0)
    return least


def _spoiled(image: Rgb, rng: Generator) -> Rgb:
    """Misaligned, with edges that are none in depth, paler, badly exposed, or blurred."""
    shift = np.rint(rng.normal(0, rng.choice(_SHIFTS), 2)).astype(int)
    light: NDArray[Any] = np.roll(image, shift, (0, 1)).transpose(2, 0, 1).astype(np.float32, "C")
    light /= 255
    grey = light.mean(axis=0)
    light = grey + (light - grey) * max(rng.uniform(-0.2, 1), 0)
    light *= (2 * np.roll(grey[::-1], rng.integers(1000), 1) + 0.05) ** rng.uniform(0, 0.8)
    if rng.random() < 0.1:
        for axis in (1, 2):
            for by in (1, -2, 4):
                light = (light + np.roll(light, by, axis)) / 2
    light = (light * 2 ** rng.uniform(-0.7, 1)) ** 2 ** rng.uniform(-0.3, 1)
    if rng.random() < 0.08:  # Night: little but noise.
        light = rng.uniform(0, 0.05) * light + rng.uniform(0, 0.03) * rng.random(light.shape)
    picture: Rgb = (255 * light).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
    return picture
