"""Looks at sweeps through made-up cameras: some rings are the input, the others the truth."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.config import DepthConfig
from neuro_perception.depth.stages import FEATURE_CHANNELS, Image, network_size
from neuro_perception.depth.view import View
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import transform_matrix
from neuro_perception.training.examples import Batch, make_example, stages_for
from neuro_perception.training.rings import RingSweep

CROP = 192, 512
_CONFIG = DepthConfig()
_BODY_TO_OPTICAL = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]], float)
_STRIDES, _STRIDE_ODDS = (2, 3, 4, 5, 6), (0.46, 0.16, 0.3, 0.04, 0.04)
_VALIDATION_CAMERA = Camera.pinhole(1216, 352, 720.0, 720.0, 608.0, 150.0)
_MIN_TRUTH = 100
_ATTEMPTS = 200


def random_view(sweeps: Sequence[RingSweep], jitter_deg: float, rng: np.random.Generator) -> Batch:
    """A crop with a random sweep, heading, mirror, lens, mounting and choice of rings."""
    for _ in range(_ATTEMPTS):
        example = _try_view(sweeps[int(rng.integers(len(sweeps)))], jitter_deg, rng)
        if len(example.truth) >= _MIN_TRUTH:
            return example
    raise InputError("the sweeps are too sparse to train on: no view of them has enough returns")


def validation_views(sweeps: Sequence[RingSweep], stride: int) -> Iterator[Batch]:
    """Each sweep in four directions, with every `stride`-th ring in and the others as truth."""
    view = View(_VALIDATION_CAMERA, _CONFIG)
    for sweep in sweeps:
        chosen = sweep.ring % stride == 0
        for heading in np.arange(4) * np.pi / 2:
            pose = _pose(heading, np.array([0.27, 0.06, -0.08]))
            sparse = _projected(sweep.points[chosen], view, pose)
            truth = _visible(sweep.points, view, pose, by_parallax=False) * (sparse == 0)
            example = make_example(sparse, truth, view.projection(pose).epipole, view.max_gap)
            if len(example.truth) >= _MIN_TRUTH:
                yield example


def _try_view(sweep: RingSweep, jitter_deg: float, rng: np.random.Generator) -> Batch:
    camera, pose = _random_rig(sweep.points, rng)
    view = View(camera, _CONFIG)
    stride = rng.choice(_STRIDES, p=_STRIDE_ODDS)
    chosen = sweep.ring % stride == rng.integers(stride)
    if rng.random() < 0.15:  # Sensors with coarser steps along a ring.
        chosen[rng.integers(2) :: 2] = False
    believed = pose
    if rng.random() < 0.2:
        believed = _turn(rng.normal(0, jitter_deg, 3), rng.normal(0, 0.1 * jitter_deg, 3)) @ pose
    sparse = _projected(np.compress(chosen, sweep.points, axis=0), view, believed)
    # Users also bring images that are already projected, where no hidden return can be dropped.
    knows_lidar = rng.random() < 0.5
    truth = _visible(sweep.points, view, pose, by_parallax=knows_lidar)
    # A few input returns stay in the truth, so that the network learns to leave them be.
    y, x = np.nonzero(sparse > 0)
    dropped = rng.random(len(y)) < 0.85
    truth[y[dropped], x[dropped]] = 0
    epipole = view.projection(believed).epipole * np.float32(knows_lidar)
    return make_example(sparse, truth, epipole, view.max_gap)


def _random_rig(points: Image, rng: np.random.Generator) -> tuple[Camera, NDArray[np.float64]]:
    """A window of some camera's image, around a return; far ones, the hard ones, more often."""
    few = points[rng.integers(len(points), size=16)].astype(np.float64)
    ranges = np.linalg.norm(few, axis=1)
    anchor = few[rng.choice(len(few), p=ranges / ranges.sum())]
    scale = np.exp(rng.uniform(-1.4, 0) if rng.random() < 0.15 else rng.uniform(-0.25, 0.25))
    resize = np.diag([scale, scale * rng.choice([-1, 1]), scale, 1])
    anchor = resize[:3, :3] @ anchor
    heading = np.arctan2(anchor[1], anchor[0]) + rng.uniform(-0.55, 0.55)
    offset = scale * rng.normal([0.15, 0, -0.06], [0.2, 0.1, 0.08])
    tilt = _turn(rng.normal(0, [2, 0, 6 if rng.random() < 0.15 else 0.7]), np.zeros(3))
    pose = tilt @ _pose(heading, offset)
    x, y, z = pose[:3, :3] @ anchor
    focal = np.exp(rng.uniform(np.log(300), np.log(1400))) if rng.random() < 0.4 else 700.0
    focal *= rng.uniform(0.85, 1.15)
    height, width = CROP
    z = max(z, 0.5 * np.hypot(x, y))
    cx, cy = width / 2 - focal * x / z, height * rng.uniform(0.15, 0.6) - focal * y / z
    return Camera.pinhole(width, height, focal, focal, cx, cy), pose @ resize


def _pose(heading: float, position: NDArray[Any]) -> NDArray[np.float64]:
    """LiDAR to optical frame, for a level camera at `position` from it in the heading's axes."""
    cos, sin = np.cos(heading), np.sin(heading)
    pose = np.eye(4)
    pose[:3, :3] = _BODY_TO_OPTICAL @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
    pose[:3, 3] = _BODY_TO_OPTICAL @ -position
    return pose


def _turn(degrees: NDArray[Any], offset: NDArray[Any]) -> NDArray[np.float64]:
    quaternion = np.append(np.radians(degrees) / 2, 1)
    return transform_matrix(offset, quaternion / np.linalg.norm(quaternion))


def _projected(points: Image, view: View, pose: NDArray[np.float64]) -> Image:
    stages = stages_for(view.camera.height, view.camera.width)
    return stages.project(points, view.projection(pose)).copy()


def _visible(points: Image, view: View, pose: NDArray[np.float64], *, by_parallax: bool) -> Image:
    """All returns, less those 1.5 m and a quarter of their depth behind a close neighbour."""
    depth = _projected(points, view, pose)
    padded = np.pad(np.where(depth > 0, depth, np.inf), ((3, 3), (2, 2)), constant_values=np.inf)
    y, x = np.nonzero(depth > 0)
    window = np.arange(7)[:, None] * padded.shape[1] + np.arange(5)
    nearest = padded.take(window.reshape(-1, 1) + (y * padded.shape[1] + x)).min(axis=0)
    behind = depth[y, x] - nearest > np.maximum(1.5, depth[y, x] / 4)
    if by_parallax:
        unused = np.empty((*network_size(*depth.shape), FEATURE_CHANNELS), np.int8)
        stages_for(*depth.shape).prepare(depth, view.projection(pose).epipole, view.max_gap, unused)
    depth[y[behind], x[behind]] = 0
    return depth
