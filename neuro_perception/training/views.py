"""Looks at recorded sweeps through made-up cameras, with some of their rings held out."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuro_perception.depth.rings import RingSweep
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import optical_mount
from neuro_perception.training.crops import (
    CROP,
    MIN_TRUTH,
    Crop,
    Jitter,
    Rig,
    first_full,
    held_out_crop,
    random_rig,
    random_stride,
)

_VALIDATION_CAMERA = Camera.pinhole(1216, 352, 720.0, 720.0, 608.0, 150.0)
_STREET_RANGE_M = 10.0


def random_crop(
    sweeps: Sequence[RingSweep], jitter: Jitter, rng: Generator, size: tuple[int, int] = CROP
) -> Crop:
    """A random sweep, heading, mirror, stretch, lens, mounting and choice of rings."""

    odds = sweep_odds(sweeps)

    def attempt() -> Crop:
        sweep = sweeps[int(rng.choice(len(sweeps), p=odds))]
        scale = np.exp(rng.uniform(-0.3, 0.3))
        # Stretching keeps planes plane, and a few sweeps from being learnt by heart.
        stretch = scale * np.exp(rng.normal(0, 0.08, 3)) * (1, rng.choice([-1, 1]), 1)
        resize = np.diag([*stretch, 1])
        few = sweep.points[rng.integers(len(sweep.points), size=16)] @ resize[:3, :3]
        # A small scene has its camera close to the LiDAR, and some cameras are always close.
        spread = min(float(np.median(np.linalg.norm(few, axis=1))) / _STREET_RANGE_M, 1.0)
        rig = random_rig(few, spread * rng.choice([0.02, 1.0], p=[0.25, 0.75]), size, rng)
        stride = random_stride(rng, int(sweep.ring.max()) + 1)
        pose = rig.pose @ resize
        ahead = np.flatnonzero(sweep.points @ pose[2, :3].astype(np.float32) > -pose[2, 3])
        chosen = sweep.ring.take(ahead) % stride == rng.integers(stride)
        if rng.random() < 0.08:  # Sensors with coarser steps along a ring.
            chosen[rng.integers(2) :: 2] = False
        elif rng.random() < 0.1:  # Sensors with no rings.
            chosen = rng.random(len(ahead)) < rng.uniform(0.15, 0.6)
        points = sweep.points.take(ahead, axis=0)
        return held_out_crop(points, chosen, Rig(rig.camera, pose), jitter, rng)

    return first_full(attempt)


def sweep_odds(sweeps: Sequence[RingSweep]) -> NDArray[np.float64]:
    """Each sensor's share is the root of its returns, so that a long drive drowns no other out."""
    sizes = np.array([len(sweep.points) for sweep in sweeps], float)
    sensor = np.unique([sweep.sensor for sweep in sweeps], return_inverse=True)[1]
    odds: NDArray[np.float64] = sizes / np.sqrt(np.bincount(sensor, sizes))[sensor]
    return odds / float(odds.sum())


def validation_crops(sweeps: Sequence[RingSweep], stride: int) -> Iterator[Crop]:
    """Each sweep in four directions, with every `stride`-th ring in and the others as truth."""
    for sweep in sweeps:
        for heading in np.arange(4) * np.pi / 2:
            rig = Rig(_VALIDATION_CAMERA, optical_mount(heading, (0.27, 0.06, -0.08)))
            sparse = rig.project(sweep.points[sweep.ring % stride == 0])
            truth = rig.visible(sweep.points, by_parallax=False) * (sparse == 0)
            if min(np.count_nonzero(truth), 2 * np.count_nonzero(sparse)) >= MIN_TRUTH:
                yield rig.crop(sparse, truth)
