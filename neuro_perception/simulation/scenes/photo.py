"""What a camera sees of a scene: exact depth, and a colour image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix
from neuro_perception.simulation.scenes.mesh import Surface
from neuro_perception.simulation.scenes.scene import Hits, Scene

_GRAIN = np.random.default_rng(0).normal(size=1 << 16).astype(np.float32)


def pixel_rays(
    camera: Camera, pose: NDArray[Any], y: NDArray[Any], x: NDArray[Any]
) -> NDArray[Any]:
    """Of a pinhole camera whose optical frame is at `pose`. Each advances one metre in depth."""
    unproject = pose[:3, :3] @ np.linalg.inv(np.reshape(camera.k, (3, 3)))
    return np.asarray(np.stack([x, y, np.ones_like(x)], axis=1) @ unproject.T, np.float32)


def photograph(
    scene: Scene, camera: Camera, pose: Matrix, rng: np.random.Generator, light: float = 1.0
) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    """Depth, NaN in the sky, and an RGB image. A `light` of 0.001 is a night without lamps."""
    size = camera.height, camera.width
    y, x = np.indices(size).reshape(2, -1)
    rays = pixel_rays(camera, pose, y, x)
    hits = scene.cast(pose[:3, 3], rays)
    is_sky = np.isinf(hits.reach)
    points = (pose[:3, 3] + rays * np.where(is_sky, 0, hits.reach)[:, None]).astype(np.float32)
    colour = scene.colours[hits.part] * _shading(scene, hits, points, rays, rng)[:, None]
    sky = rng.uniform(0.7, 1.3) * (1 - rng.random() * np.array([0.5, 0.3, 0.0], np.float32))
    haze = np.where(is_sky, 1, hits.reach.clip(max=600) / 2000)[:, None]
    radiance = (colour + haze * (sky - colour)).reshape(*size, 3).astype(np.float32)
    for _ in range(2):  # The lens's blur, along each axis.
        padded = np.pad(radiance, ((1, 1), (0, 0), (0, 0)), mode="edge")
        radiance = (0.6 * radiance + 0.2 * (padded[2:] + padded[:-2])).transpose(1, 0, 2)
    exposed = radiance * np.float32(light * rng.uniform(0.2, 0.35) / radiance.mean())
    noise = rng.standard_normal(exposed.shape, np.float32) * rng.uniform(1, 3)
    image = (255 * exposed ** (1 / 1.8) + noise).clip(0, 255).astype(np.uint8, order="C")
    return np.where(is_sky, np.float32("nan"), hits.reach).reshape(size), image


def _shading(
    scene: Scene, hits: Hits, points: NDArray[Any], rays: NDArray[Any], rng: np.random.Generator
) -> NDArray[Any]:
    """Sun, shadows and blotches: plenty of edges in the image that are none in depth."""
    sun = rng.normal((0, 0, 1.2), (1, 1, 0.2))
    sun = (sun / np.linalg.norm(sun)).astype(np.float32)
    normal = hits.normal * -np.sign(np.einsum("ij,ij->i", hits.normal, rays))[:, None]
    direct = (normal @ sun).clip(0) * rng.uniform(0, 1.6)
    if scene.kind != "room":
        lit = np.flatnonzero(direct > 0)
        blockers = scene.cast(points[lit] + 0.02 * normal[lit], np.tile(sun, (len(lit), 1)))
        direct[lit[np.isfinite(blockers.reach)]] = 0
    texture = np.zeros(len(points), np.float32)
    for cell_m in (0.04, 0.23, 1.3):
        cells = np.floor(points / cell_m + 0.37).astype(np.int32) @ np.array([7, 1031, 20011])
        texture += _GRAIN[(cells + hits.part) & 0xFFFF]
    contrast = np.where(scene.is_of(hits, Surface.LEAF), 0.2, 0.1 * np.abs(_GRAIN[hits.part]))
    shading: NDArray[Any] = (0.45 + 0.15 * normal[:, 2] + direct) * np.exp(contrast * texture)
    return shading
