"""The neurons of native/motion. Positions are in working pixels, and a step is one window."""

import struct
from typing import NamedTuple

import numpy as np

from neuro_perception.events.motion.lens import (
    NO_DISTORTION,
    Distortion,
    Floats,
    Pinhole,
    turn_flow,
)
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.runtime.native import address, library, owned
from neuro_perception.sensors.events import EVENT, Events, Size, check_sensor_size

TILES = 35
SLOW_STEPS = 5
_MAX_BLOBS, _MAX_LOOMS, _MAX_REGIONS = 32, 6, 16
Rows = list[list[float]]


class Ego(NamedTuple):
    """`np_ego`: what the camera did in one step."""

    lens: Pinhole
    turn: Floats
    travel: Floats
    distortion: Distortion = NO_DISTORTION

    def packed(self) -> bytes:
        """As C takes it."""
        cubics = *self.distortion.sideways, *self.distortion.outward
        return struct.pack("18d", *self.lens, *cubics, *self.turn.tolist(), *self.travel.tolist())

    def background_shift(self, point: tuple[float, float]) -> tuple[float, float]:
        """How far the turn moves a point of the background."""
        a, b, c = self.turn.tolist()
        if not (a or b or c):
            return 0.0, 0.0
        across, down = turn_flow(self.lens, self.distortion, *point)
        return (
            a * across[0] + b * across[1] + c * across[2],
            a * down[0] + b * down[1] + c * down[2],
        )


class Field:
    """Each result lasts until the next call of the same method."""

    def __init__(self, size: Size, max_side: int) -> None:
        self.shrink = -(-max(check_sensor_size(size)) // max_side)
        self._size = size
        handle = library().np_motion_create(*size, self.shrink)
        self._handle = owned(self, handle, library().np_motion_destroy, "the motion neurons")
        self._tiles, self._blobs = np.zeros((TILES, 7)), np.zeros((_MAX_BLOBS, 7))
        self._looms = np.zeros((_MAX_LOOMS, 6))
        self._regions = np.zeros((_MAX_REGIONS, 8))

    def holds(self, point: tuple[float, float]) -> bool:
        """Whether it is in the image."""
        return all(
            0 <= (a + 0.5) * self.shrink <= b for a, b in zip(point, self._size, strict=True)
        )

    def measure(self, ego: Ego, window: int, events: Events) -> Floats:
        """Rows of `np_tile`, for the tiles in which one shift beyond `ego`'s stands out."""
        given = window * WINDOW_US, address(events, EVENT, (len(events),)), len(events)
        library().np_motion_measure(self._handle, ego.packed(), *given, self._tiles.ctypes.data)
        return self._tiles[self._tiles[:, 6] > 0, :6]

    def step(self, ego: Ego, window: int, events: Events, threshold: float) -> Rows:
        """Left, top, right, bottom, dx, dy and drive of each group of neurons that fires."""
        given = window * WINDOW_US, address(events, EVENT, (len(events),)), len(events)
        found = library().np_motion_step(
            self._handle, ego.packed(), *given, threshold, self._blobs.ctypes.data
        )
        return [row for row in self._blobs[:found].tolist() if row[0] <= row[2]]

    def slow_step(self, quick: "Field", ego: Ego, threshold: float) -> Rows | None:
        """As `step`, on the last `SLOW_STEPS` of another field. None if they are too busy."""
        found = library().np_motion_slow_step(
            self._handle, quick._handle, ego.packed(), threshold, self._blobs.ctypes.data
        )
        return None if found < 0 else [r for r in self._blobs[:found].tolist() if r[0] <= r[2]]

    def regions(self) -> Rows | None:
        """Rows of `np_region`; None if the whole image spikes. Call it after each step."""
        found = library().np_motion_regions(self._handle, self._regions.ctypes.data)
        return None if found < 0 else list(self._regions[:found].tolist())

    def looming(self) -> Rows:
        """Rows of `np_loom`, for each ring or pole that has grown."""
        found = library().np_motion_looming(self._handle, self._looms.ctypes.data)
        return list(self._looms[:found].tolist())

    def forget(self) -> None:
        """Start again, after a gap."""
        library().np_motion_forget(self._handle)
