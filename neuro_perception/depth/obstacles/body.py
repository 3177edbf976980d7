"""The vehicle's own body: masking its returns, and finding it from those that never move."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.depth.obstacles.ground import heights_over_ground
from neuro_perception.sensors.sweep import Sweep

REACH_M = 3.5
_CUBE_M = 0.15
_MARGIN_M = 0.1
_Cubes = set[tuple[int, ...]]


def without_body(sweep: Sweep, box: Sequence[float]) -> Sweep:
    """`box` is the lowest x, y and z, then the highest, in the cloud's frame."""
    if not any(box):
        return sweep
    at = np.flatnonzero((box[0] <= sweep.points[:, 0]) & (sweep.points[:, 0] <= box[3]))
    near, points = sweep.points[at], sweep.points.copy()
    points[at[((box[:3] <= near) & (near <= box[3:])).all(axis=1)]] = np.nan
    return replace(sweep, points=points)


def find_body(sweeps: Sequence[Sweep]) -> list[float] | None:
    """A box round the near returns that all sweeps have; empty if there are none.

    None if the vehicle stands still, since then nothing moves.
    """
    seen = [_cubes(sweep) for sweep in sweeps]
    still = functools.reduce(set.intersection, map(_grown, seen[1:]), seen[0])
    far = {cube for cube in seen[0] if math.hypot(*cube[:2]) * _CUBE_M > REACH_M}
    if len(sweeps) < 2 or len(far & still) >= 0.7 * len(far):
        return None
    # A wall along the road never moves either, but it goes on into the distance.
    front = far & still
    while front:
        still -= front
        front = _grown(_grown(front)) & still
    if len(still) < 3:
        return []
    cubes = np.array(list(still))
    corners = cubes.min(axis=0) * _CUBE_M - _MARGIN_M, (cubes.max(axis=0) + 1) * _CUBE_M + _MARGIN_M
    return [round(float(each), 2) for each in np.concatenate(corners)]


def _cubes(sweep: Sweep) -> _Cubes:
    """Those that hold something above the ground, nearby."""
    heights = heights_over_ground(sweep.points, ObstacleConfig(obstacle_range=15.0))
    cubes = np.floor(sweep.points[heights > 0.25] / _CUBE_M).astype(int)
    return set(map(tuple, cubes.tolist()))


def _grown(cubes: _Cubes) -> _Cubes:
    steps = [each for each in itertools.product((-1, 0, 1), repeat=3) if np.abs(each).sum() < 2]
    return {(x + a, y + b, z + c) for x, y, z in cubes for a, b, c in steps}
