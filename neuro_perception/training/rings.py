"""Sorts a sweep's points into rings, so that some can be held out as truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from neuro_perception.errors import InputError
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


def sort_into_rings(sweep: Sweep) -> RingSweep | None:
    """Use the driver's rings, else the turns in the point order, else random groups of points.

    Returns None for a sweep with too few returns to learn from.
    """
    keep = (np.abs(sweep.points) < 1e4).all(axis=1) & sweep.points.any(axis=1)
    if keep.sum() < _MIN_POINTS:
        return None
    points = np.ascontiguousarray(sweep.points[keep])
    elevation = np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1]))
    guesses = [] if sweep.ring is None else [sweep.ring[keep]]
    for guess in (*guesses, _turns(points), _separate_elevations(elevation)):
        if (ring := _ranked(guess, elevation)) is not None:
            return RingSweep(points, ring)
    return RingSweep(
        points, np.random.default_rng(0).integers(_GROUPS, size=len(points), dtype=np.int16)
    )


def split_sweeps(
    sweeps: Iterable[Sweep], most: int, most_held: int
) -> tuple[list[RingSweep], list[RingSweep]]:
    """Those to train on, and the last ones, up to a fifth. Long input is thinned evenly."""
    kept: list[RingSweep] = []
    every = 1
    for index, sweep in enumerate(tqdm(sweeps, "reading", unit=" sweeps", disable=None)):
        if index % every == 0 and (rings := sort_into_rings(sweep)):
            kept.append(rings)
            if len(kept) > most:
                kept, every = kept[::2], 2 * every
    if len(kept) < 2:
        raise InputError(f"training needs 2 sweeps of 1,000 returns or more, and found {len(kept)}")
    held = min(most_held, max(len(kept) // 5, 1))
    return kept[:-held], kept[-held:]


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
