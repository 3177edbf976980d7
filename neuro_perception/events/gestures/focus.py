"""Finds the gesturer and crops to them: native/events/focus.c."""

import ctypes
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.native import address, library, owned
from neuro_perception.runtime.spiking.graph import Spikes
from neuro_perception.sensors.events import EVENT, Events, Size, check_sensor_size

CROP_SHAPE = 32, 32, 9  # Rows, columns; two polarities, four echoes, the surround, the path's two.
SURROUND = 6
PATH = 7  # Version 1 of the crop ends before this channel.
_KEPT_CROPS = 128
_HAND = 0.25  # How far what moves reaches from the crop's centre, in its sides.
MOST_EVENTS = 16_384  # Of a window, are needed to draw its 120 spikes.


def without_path(spikes: Spikes) -> int:
    """How many of a crop's voxels come from events."""
    return int(np.count_nonzero(spikes[0] % CROP_SHAPE[2] < PATH))


class Box(NamedTuple):
    """Its centre and size, in pixels."""

    x: float
    y: float
    width: float
    height: float

    def holds(self, x: float, y: float) -> bool:
        return abs(x - self.x) <= self.width / 2 and abs(y - self.y) <= self.height / 2


class FocusReport(ctypes.Structure):
    """`np_focus_report`."""

    _fields_ = (
        *((name, ctypes.c_double) for name in ("x", "y", "side", "energy")),
        *((name, ctypes.c_int64) for name in ("cell", "across", "down")),
    )


class Focus:
    """Whatever the sensor's size and gain, a crop holds about the same number of spikes."""

    def __init__(self, size: Size) -> None:
        self.crop = FocusReport()
        handle = library().np_focus_create(*check_sensor_size(size), ctypes.byref(self.crop))
        self._handle = owned(self, handle, library().np_focus_destroy, "a saliency map")
        self._size = size
        self._crops: deque[tuple[int, float, float, float, float]] = deque(maxlen=_KEPT_CROPS)
        voxels = int(np.prod(CROP_SHAPE))
        self._indices, self._counts = np.empty(voxels, np.uint32), np.empty(voxels, np.uint8)
        self._outputs = self._indices.ctypes.data, self._counts.ctypes.data

    def step(self, window: int, events: Events, stride: int = 1) -> Spikes:
        """The crop's voxels in one window. They last until the next call."""
        given = address(events, EVENT, (len(events),)), len(events), stride
        found = library().np_focus_step(self._handle, window, *given, *self._outputs)
        if found:
            crop = self.crop
            self._crops.append((window, crop.x, crop.y, crop.side, crop.energy))
        return self._indices[:found], self._counts[:found]

    def confine(self, place: Box | None) -> None:
        """Follow only what moves there; or anywhere."""
        x, y, width, height = place or Box(0, 0, 1e9, 1e9)
        edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        library().np_focus_confine(self._handle, *edges)

    def swept(self, first_window: int) -> Box:
        """Where what the crop follows has moved since then, or since the crop leapt to it."""
        crops = np.array(self._crops or [(0, 0, 0, 0, 0)])
        window, x, y, side, energy = crops.T
        leaps = np.hypot(np.diff(x), np.diff(y)) > side[1:] / 2
        first = max([0, *(np.flatnonzero(leaps | (window[:-1] < first_window)) + 1)])
        busy = crops[first:][energy[first:] >= energy[first:].max() / 4]
        reach = _HAND * np.median(busy[:, 3])
        low = np.maximum(busy[:, 1:3].min(axis=0) - reach, 0)
        high = np.minimum(busy[:, 1:3].max(axis=0) + reach, np.subtract(self._size, 1))
        return Box(*((low + high) / 2).tolist(), *(high - low).tolist())

    def saliency(self) -> NDArray[np.float32]:
        """Recent events that the background does not explain, in cells of `crop.cell` pixels."""
        cells = np.empty((self.crop.down, self.crop.across), np.float32)
        library().np_focus_saliency(self._handle, cells.ctypes.data)
        return cells
