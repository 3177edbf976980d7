"""The neurons of native/motion. Positions are in working pixels, and a step is one window."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.events.voxels import WINDOW_US
from neuro_perception.runtime.native import address, library, owned
from neuro_perception.sensors.events import EVENT, Events, Size, check_sensor_size

Floats = NDArray[np.float64]
TILES = 35
_MAX_BLOBS, _MAX_LOOMS = 32, 6


class Pinhole(NamedTuple):
    """A pinhole."""

    fx: float
    fy: float
    cx: float
    cy: float


class Ego(NamedTuple):
    """`np_ego`: what the camera did in one step."""

    lens: Pinhole
    turn: Floats
    travel: Floats

    def packed(self) -> bytes:
        """As C takes it."""
        return struct.pack("10d", *self.lens, *self.turn.tolist(), *self.travel.tolist())


class Field:
    """Each result lasts until the next call of the same method."""

    def __init__(self, size: Size, max_side: int) -> None:
        self.shrink = -(-max(check_sensor_size(size)) // max_side)
        handle = library().np_motion_create(*size, self.shrink)
        self._handle = owned(self, handle, library().np_motion_destroy, "the motion neurons")
        self._tiles, self._blobs = np.zeros((TILES, 5)), np.zeros((_MAX_BLOBS, 7))
        self._looms = np.zeros((_MAX_LOOMS, 5))

    def measure(self, ego: Ego, window: int, events: Events) -> Floats:
        """Rows of x, y, dx and dy, for the tiles in which one shift beyond `ego`'s stands out."""
        given = window * WINDOW_US, address(events, EVENT, (len(events),)), len(events)
        library().np_motion_measure(self._handle, ego.packed(), *given, self._tiles.ctypes.data)
        return self._tiles[self._tiles[:, 4] > 0, :4]

    def step(self, ego: Ego, window: int, events: Events, threshold: float) -> list[list[float]]:
        """Left, top, right, bottom, dx, dy and drive of each group of neurons that fires."""
        given = window * WINDOW_US, address(events, EVENT, (len(events),)), len(events)
        found = library().np_motion_step(
            self._handle, ego.packed(), *given, threshold, self._blobs.ctypes.data
        )
        return [row for row in self._blobs[:found].tolist() if row[0] <= row[2]]

    def looming(self) -> list[list[float]]:
        """X, y, radius, steps to contact and drive of each outline that has grown."""
        found = library().np_motion_looming(self._handle, self._looms.ctypes.data)
        return list(self._looms[:found].tolist())

    def forget(self) -> None:
        """Start again, after a gap."""
        library().np_motion_forget(self._handle)
