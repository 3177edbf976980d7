"""Follows the ground outwards from the vehicle, with no height or plane given."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.runtime.native import address, library

BEAMS = 720
RING_M = 0.5
MAX_SLOPE = 0.2
_SECTORS = 180
_MAX_RISE_M = 0.6  # Across a stretch that is not seen. More would take a car's bonnet for a road.
_BEARINGS = np.exp(2j * np.pi * ((np.arange(_SECTORS) + 0.5) / _SECTORS - 0.5))
# The ground's possible rises along x and y, as complex numbers. The first is none.
_TILTS = np.array(
    sorted((0.04 * complex(x, y) for x in range(-4, 5) for y in range(-4, 5)), key=abs)
)
_PLACED = np.dtype([*((axis, "f4") for axis in "xyz"), ("place", "i4")])  # `np_placed_point`.


class Cloud(NamedTuple):
    """Points in a sensor's frame."""

    points: Image  # (N, 3)
    confidence: Image  # (N,). With 0, a point may be ground, and is never an obstacle.
    pose: ArrayLike  # Into a frame with z up.
    least_range: float = 0.0
    opens_bearings: bool = True  # Otherwise it counts only on those of the clouds before it.


class _Start(NamedTuple):
    """Where the ground is followed from."""

    heights: Image  # In each sector.
    ring: int


class PolarGrid:
    """Some clouds in rings and sectors round the vehicle, with the lowest point of each cell."""

    def __init__(self, clouds: Sequence[Cloud], config: ObstacleConfig) -> None:
        rings = int(config.obstacle_range / RING_M) + 3
        self.settings = struct.pack(
            "3i7f",
            *(rings, _SECTORS, BEAMS, RING_M, MAX_SLOPE, _MAX_RISE_M),
            *(config.obstacle_range, *config.obstacle_band, config.obstacle_voxel),
        )
        self.placed = np.empty(sum(len(each.points) for each in clouds), _PLACED)
        lowest = np.full(rings * _SECTORS + 1, np.inf, np.float32)
        # Infinite on the bearings that are seen.
        self.ranges, first = np.full(BEAMS + 1, np.nan, np.float32)[:-1], 0
        self._lowest = lowest[:-1].reshape(rings, _SECTORS)
        for cloud in clouds:
            points, count = np.require(cloud.points, np.float32, ["C", "A", "W"]), len(cloud.points)
            is_closed = np.isnan(self.ranges) & (not cloud.opens_bearings)
            library().np_place_points(
                self.settings,
                np.asarray(cloud.pose, np.float32)[:3].tobytes(),
                cloud.least_range,
                address(points, np.float32, (count, 3)),
                count,
                *(each.ctypes.data for each in (self.placed[first:], self._lowest, self.ranges)),
            )
            if is_closed.any():
                self.ranges[is_closed], places = np.nan, self.placed["place"][first : first + count]
                places[is_closed.take(places & 1023, mode="clip")] = -1
            first += count

    def ground(self) -> Image:
        """Each cell's z of the ground, or minus infinity if no level ground is in view."""
        ground = np.full_like(self._lowest, -np.inf)
        lowest = np.where(self._lowest < np.inf, self._lowest, np.nan)
        if start := _nearest_level(lowest) or _nearest_level_with_gaps(lowest):
            given = self._lowest.ctypes.data, start.heights.ctypes.data, start.ring
            library().np_follow_ground(self.settings, *given, ground.ctypes.data)
        return ground


def heights_over_ground(points: Image, config: ObstacleConfig) -> Image:
    """Of points in a frame with z up. NaN beyond the range, and infinite with no ground in view."""
    grid = PolarGrid([Cloud(points, points[:, 0], np.eye(4))], config)
    place = grid.placed["place"].clip(0)
    heights = points[:, 2] - grid.ground().take(place >> 10)
    return np.where(grid.placed["place"] < 0, np.float32("nan"), heights)


def _nearest_level(lowest: NDArray[np.float32]) -> _Start | None:
    """Where sectors first have three level rings in a row."""
    is_gentle = np.abs(np.diff(lowest, axis=0)) <= MAX_SLOPE * RING_M
    return _usual_first(lowest, is_gentle[:-1] & is_gentle[1:])


def _nearest_level_with_gaps(lowest: NDArray[np.float32]) -> _Start | None:
    """The same for a LiDAR whose rings lie far apart on the ground: empty cells are passed over."""
    rings = np.argsort(np.isnan(lowest), axis=0, kind="stable")
    rises, runs = (np.diff(each, axis=0) for each in (np.take_along_axis(lowest, rings, 0), rings))
    is_gentle = np.abs(rises) <= MAX_SLOPE / 2 * RING_M * runs
    is_level = np.zeros(lowest.shape, bool)
    np.put_along_axis(is_level, rings[:-2], is_gentle[:-1] & is_gentle[1:], 0)
    return _usual_first(lowest, is_level)


def _usual_first(lowest: NDArray[np.float32], is_level: NDArray[np.bool_]) -> _Start | None:
    if not len(sectors := np.flatnonzero(is_level.any(axis=0))):
        return None
    rings = is_level[:, sectors].argmax(axis=0)
    rises = RING_M * np.outer(_TILTS.conj(), _BEARINGS).real  # From one ring to the next.
    heights = lowest[rings, sectors] - rises[:, sectors] * (rings + 0.5)
    rank = len(sectors) // 4  # Roofs and tables are level too, and higher.
    usual = np.partition(heights, rank, axis=1)[:, rank]
    agreeing = (np.abs(heights - usual[:, None]) < 0.1).sum(axis=1)
    # A tilt can be fitted to a room's furniture too, so most sectors have to show it.
    is_tilted = agreeing.max() >= max(0.6 * len(sectors), 1.2 * agreeing[0], _SECTORS / 6)
    tilt = agreeing.argmax() if is_tilted else 0
    ring = int(rings[np.argmax(heights[tilt] == usual[tilt])])
    return _Start((usual[tilt] + rises[tilt] * (ring + 0.5)).astype(np.float32), ring)
