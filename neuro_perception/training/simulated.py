"""Crops from the scene simulator: a new LiDAR and camera for each, and only the rays they need."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from neuro_perception.depth.completion.stages import Image
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix
from neuro_perception.simulation.scenes.lidar import HDL_64, OS1_128, Beams, Lidar, random_lidar
from neuro_perception.simulation.scenes.mesh import Surface
from neuro_perception.simulation.scenes.photo import pixel_rays
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.training.crops import (
    CROP,
    Crop,
    Jitter,
    Rig,
    first_full,
    held_out_crop,
    random_rig,
    random_stride,
)

# Making a scene takes as long as 50 crops, so a window of scenes slides along as training goes.
_WINDOW, _STEPS_A_SCENE = 16, 40
_EXACT_SHARE = 0.12
_PIXELS_A_TRUTH = 30


@functools.lru_cache(maxsize=_WINDOW + 4)
def _scene(number: int) -> Scene:
    return Scene("train", number)


def simulated_crop(step: int, jitter: Jitter, rng: Generator, size: tuple[int, int] = CROP) -> Crop:
    """The truth is exact depth, or the returns of rings between those of the input, and the sky."""

    def attempt() -> Crop:
        scene = _scene(step // _STEPS_A_SCENE + int(rng.integers(min(1 + step, _WINDOW))))
        lidar, pose = random_lidar(rng), scene.viewpoint(rng)
        few = lidar.sweep(scene, pose, rng, lidar.sample(24, rng)).points
        if not len(few):
            return attempt()
        scale = 0.3 if scene.kind == "room" else 2.0 if rng.random() < 0.1 else 1.0
        scale *= 0.02 if rng.random() < 0.2 else 1.0
        rig = random_rig(few, scale, size, rng)
        is_real = bool(lidar.table_deg)
        if (
            (lidar.lasers == 128 and not is_real)
            or not lidar.is_repeating
            or rng.random() < _EXACT_SHARE
        ):
            believed = jitter.believed(rig, rng)
            sparse = believed.project(_sweep_in_view(scene, lidar, pose, rig, rng).points)
            return believed.crop(sparse, exact_depth(scene, pose, rig, rng))
        stride = min(max(random_stride(rng), 48 // lidar.lasers), 128 // lidar.lasers)
        dense = lidar.denser(stride)
        if is_real and (lidar.lasers > 64 or rng.random() < 0.6):
            dense = lidar
            stride = 2
        sweep = _sweep_in_view(scene, dense, pose, rig, rng)
        assert sweep.ring is not None
        chosen = sweep.ring % stride == rng.integers(stride)
        crop = held_out_crop(sweep.points, chosen, rig, jitter, rng)
        if scene.kind != "room":
            crop.truth[np.isinf(exact_depth(scene, pose, rig, rng)) & (crop.truth == 0)] = np.inf
        return crop

    return first_full(attempt)


def validation_sweeps(count: int) -> Iterator[Sweep]:
    """Whole sweeps of places that are never trained on."""
    for number in range(count):
        scene, rng = Scene("validation", number), np.random.default_rng(number)
        yield (HDL_64, OS1_128)[number % 2].sweep(scene, scene.viewpoint(rng), rng)


def _sweep_in_view(scene: Scene, lidar: Lidar, pose: Matrix, rig: Rig, rng: Generator) -> Sweep:
    y, x = np.indices((2, 2)).reshape(2, -1) * [[rig.camera.height], [rig.camera.width]]
    corners = pixel_rays(rig.camera, np.linalg.inv(rig.pose), y, x)
    around = corners[:, 0] + 1j * corners[:, 1]
    elevation, middle = np.arctan2(corners[:, 2], np.abs(around)), around.mean()
    margin = 0.25 if scene.kind == "room" else 0.08  # For parallax.
    half_angle = np.abs(np.angle(around / middle)).max() + margin
    directions, laser = lidar.beams(rng, float(np.angle(middle)), min(half_angle, np.pi))
    up = directions[:, 2]
    seen = np.flatnonzero((up > np.sin(elevation.min()) - margin) & (up < elevation.max() + margin))
    return lidar.sweep(scene, pose, rng, Beams(directions.take(seen, axis=0), laser[seen]))


def exact_depth(scene: Scene, pose: Matrix, rig: Rig, rng: Generator) -> Image:
    """At some of the pixels, and 0 at the others. The sky is infinitely far."""
    truth = np.zeros((rig.camera.height, rig.camera.width), np.float32)
    y, x = np.divmod(
        np.sort(rng.integers(truth.size, size=truth.size // _PIXELS_A_TRUTH)), len(truth.T)
    )
    eye = pose @ np.linalg.inv(rig.pose)
    hits = scene.cast(eye[:3, 3], pixel_rays(rig.camera, eye, y, x))
    # A window has two depths, and either is right.
    is_known = (hits.reach > 0.1) & (hits.reach < 100) & ~scene.is_of(hits, Surface.GLASS)
    truth[y, x] = np.where(is_known | np.isinf(hits.reach), hits.reach, 0)
    return truth
