"""Sorts a sweep's points into rings, so that some can be held out as truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import Image
from neuro_perception.sensors.sweep import Sweep

_RING_COUNTS = range(12, 257)
_GROUPS = 60  # Every stride divides it.
_MAX_RING_SPREAD = np.radians(1.0)
_MIN_POINTS = 1000


@dataclass(frozen=True, eq=False)
class RingSweep:
    """Real returns only, with rings numbered from the lowest up."""

    points: NDArray[np.float32]
    ring: NDArray[np.int16]
    sensor: str = ""  # The sweep's frame.


def sort_into_rings(sweep: Sweep) -> RingSweep | None:
    """Use the driver's rings, else the turns in the point order, else random groups of points.

    Returns None for a sweep with too few returns.
    """
    x, y, z = np.abs(sweep.points.T)
    largest = np.maximum(np.maximum(x, y), z)
    keep = (largest < 1e4) & (largest > 0)
    if keep.sum() < _MIN_POINTS:
        return None
    points = sweep.points.compress(keep, axis=0)
    elevation = np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1]))

    def guesses() -> Iterator[NDArray[Any]]:
        if sweep.ring is not None:
            yield sweep.ring[keep]
        yield _turns(points)
        yield _separate_elevations(elevation)

    for guess in guesses():
        if (ring := _ranked(guess, elevation)) is not None:
            return RingSweep(points, ring, sweep.frame_id)
    groups = np.random.default_rng(0).integers(_GROUPS, size=len(points), dtype=np.int16)
    return RingSweep(points, groups, sweep.frame_id)


def hidden_pixels(depth: Image) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns that are no truth: 1.5 m and a quarter of their depth behind a close neighbour."""
    y, x = np.divmod(np.flatnonzero(depth > 0), depth.shape[1])
    padded = np.full((len(depth) + 6, depth.shape[1] + 4), np.inf, np.float32)
    padded[y + 3, x + 2] = depth[y, x]
    window = np.arange(7)[:, None] * padded.shape[1] + np.arange(5)
    nearest = padded.take(window.reshape(-1, 1) + (y * padded.shape[1] + x)).min(axis=0)
    behind = depth[y, x] - nearest > np.maximum(1.5, depth[y, x] / 4)
    return y[behind], x[behind]


def _turns(points: NDArray[np.float32]) -> NDArray[Any]:
    """KITTI stores ring after ring, each one full turn from straight ahead."""
    azimuth = np.arctan2(points[:, 1], points[:, 0])
    travelled = np.maximum.accumulate(np.unwrap(azimuth.astype(np.float64)))
    return np.floor(np.maximum(travelled, 0) / (2 * np.pi))


def _separate_elevations(elevation: NDArray[Any]) -> NDArray[Any]:
    """Beams that leave from one point have one elevation each."""
    order = np.sort(elevation)
    return np.searchsorted(order[1:][np.diff(order) > np.radians(0.05)], elevation, side="right")


def _ranked(labels: NDArray[Any], elevation: NDArray[Any]) -> NDArray[np.int16] | None:
    """The labels in order of elevation, or None if they are not rings."""
    _, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) not in _RING_COUNTS:
        return None
    means = np.bincount(index, elevation) / sizes
    if np.median(np.abs(elevation - means[index])) > _MAX_RING_SPREAD:
        return None
    return np.argsort(np.argsort(means))[index].astype(np.int16)
