"""What every source of training crops shares: their form, their lenses and their miscalibration."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.stages import FEATURE_CHANNELS, Image, network_size
from neuro_perception.depth.completion.view import Gaps, View
from neuro_perception.depth.rings import hidden_pixels
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix, optical_mount, turn_matrix
from neuro_perception.training.examples import stages_for

CROP = 224, 320
MIN_TRUTH = 100
_CONFIG = DepthConfig()
_STRIDES, _STRIDE_ODDS = (2, 3, 4, 5, 6), (0.55, 0.11, 0.3, 0.02, 0.02)
# In pixels. A long lens puts little of a scene into a crop, so it teaches less.
_FOCALS, _FOCAL_ODDS = (370, 510, 710, 1100, 1700), (0.25, 0.12, 0.45, 0.1, 0.08)
_ATTEMPTS = 200
_MOST_TRUTH = 3000


class Crop(NamedTuple):
    """Two sparse depth images in metres, 0 where nothing is known, and the fill's settings."""

    sparse: Image
    truth: Image
    epipole: Image  # Zero where hidden returns are to stay.
    gaps: Gaps


@dataclass(frozen=True)
class Rig:
    """A camera, and the transform from the LiDAR to it."""

    camera: Camera
    pose: Matrix

    @functools.cached_property
    def view(self) -> View:
        return View(self.camera, _CONFIG)

    def project(self, points: Image) -> Image:
        """The sparse image of some returns."""
        stages = stages_for(self.camera.height, self.camera.width)
        return stages.project(points, self.view.projection(self.pose)).copy()

    def crop(self, sparse: Image, truth: Image, knows_lidar: bool = True) -> Crop:
        """Users also bring projected images, from which no hidden return can be dropped."""
        epipole = self.view.projection(self.pose).epipole * np.float32(knows_lidar)
        return Crop(sparse, truth, epipole, self.view.gaps())

    def visible(self, points: Image, *, by_parallax: bool) -> Image:
        """All returns, less those that the camera cannot see."""
        depth = self.project(points)
        hidden = hidden_pixels(depth)
        if by_parallax:
            unused = np.empty((*network_size(*depth.shape), FEATURE_CHANNELS), np.int8)
            stages_for(*depth.shape).prepare(depth, *self.crop(depth, depth)[2:], unused)
        depth[hidden] = 0
        return depth


@dataclass(frozen=True)
class Jitter:
    """Standard deviations of the calibration's errors, in a share of the crops."""

    share: float = 0.0
    degrees: float = 0.0
    pixels: float = 0.0
    milliseconds: float = 0.0

    def believed(self, rig: Rig, rng: Generator) -> Rig:
        """The rig as its wrong calibration and clocks have it."""
        if rng.random() >= self.share:
            return rig
        error = turn_matrix(rng.normal(0, self.degrees, 3), rng.normal(0, 0.1 * self.degrees, 3))
        late_s, speed, turn = (
            rng.normal(0, self.milliseconds / 1e3),
            *rng.uniform((0, -20), (15, 20)),
        )
        moved = turn_matrix((0, 0, turn * late_s), (speed * late_s, 0, 0))
        shift = np.outer([*rng.normal(0, self.pixels, 2), 0], (0, 0, 1)).ravel()
        camera = replace(rig.camera, k=tuple(rig.camera.k + shift), p=())
        return Rig(camera, error @ rig.pose @ moved)


def first_full(attempt: Callable[[], Crop]) -> Crop:
    """The first crop that has enough to learn from."""
    for _ in range(_ATTEMPTS):
        crop = attempt()
        if ((crop.truth > 0) & np.isfinite(crop.truth)).sum() >= MIN_TRUTH and (
            crop.sparse > 0
        ).sum() >= MIN_TRUTH // 2:
            return crop
    raise InputError("the sweeps are too sparse to train on: no view of them has enough returns")


def thinned(crop: Crop, rng: Generator) -> Crop:
    """With no more truth than pays for its time."""
    crop.truth.ravel()[rng.permutation(np.flatnonzero(crop.truth > 0))[_MOST_TRUTH:]] = 0
    return crop


def random_rig(few: NDArray[Any], scale: float, size: tuple[int, int], rng: Generator) -> Rig:
    """A window of some camera's image around one of a few returns; far, hard ones more often."""
    ranges = np.linalg.norm(few.astype(np.float64), axis=1)
    anchor = few[rng.choice(len(few), p=ranges / ranges.sum())]
    heading = np.arctan2(anchor[1], anchor[0]) + rng.uniform(-0.55, 0.55)
    offset = scale * rng.normal([0.2, 0, -0.06], [0.15, 0.09, 0.07])
    tilt = turn_matrix(rng.normal(0, [2, 0, 8 if rng.random() < 0.12 else 0.7]))
    pose = tilt @ optical_mount(heading, offset)
    x, y, z = pose[:3, :3] @ anchor
    focal = rng.choice(_FOCALS, p=_FOCAL_ODDS) * np.exp(rng.uniform(-0.22, 0.22))
    height, width = size
    z = max(z, 0.5 * np.hypot(x, y))
    cx, cy = width / 2 - focal * x / z, height * rng.uniform(0.15, 0.75) - focal * y / z
    return Rig(Camera.pinhole(width, height, focal, focal, cx, cy), pose)


def random_stride(rng: Generator, rings: int = 64) -> int:
    """One ring in so many is the input. That leaves at least eight, or half."""
    return min(int(rng.choice(_STRIDES, p=_STRIDE_ODDS)), max(rings // 8, 2))


def held_out_crop(
    points: Image, chosen: NDArray[np.bool_], rig: Rig, jitter: Jitter, rng: Generator
) -> Crop:
    """The chosen returns are the input, and the others that the camera can see are the truth."""
    believed, knows_lidar = jitter.believed(rig, rng), rng.random() < 0.45
    sparse = believed.project(np.compress(chosen, points, axis=0))
    truth = rig.visible(points, by_parallax=knows_lidar)
    # A few input returns stay in the truth, so that the network learns to leave them be.
    inputs = np.flatnonzero(sparse > 0)
    truth.ravel()[inputs[rng.random(len(inputs)) < 0.9]] = 0
    return believed.crop(sparse, truth, knows_lidar)
