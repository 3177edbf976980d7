"""Finds the gesturer and crops to them: native/events/focus.c."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.native import address, library, owned
from neuro_perception.runtime.spiking.graph import Spikes
from neuro_perception.sensors.events import EVENT, Events, Size, check_sensor_size

CROP_SHAPE = 32, 32, 7  # Rows, columns; two polarities, four echoes, and the surround.
SURROUND = 6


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
        voxels = int(np.prod(CROP_SHAPE))
        self._indices, self._counts = np.empty(voxels, np.uint32), np.empty(voxels, np.uint8)
        self._outputs = self._indices.ctypes.data, self._counts.ctypes.data

    def step(self, window: int, events: Events) -> Spikes:
        """The crop's voxels in one window. They last until the next call."""
        start = address(events, EVENT, (len(events),))
        found = library().np_focus_step(self._handle, window, start, len(events), *self._outputs)
        return self._indices[:found], self._counts[:found]

    def saliency(self) -> NDArray[np.float32]:
        """Recent events that the background does not explain, in cells of `crop.cell` pixels."""
        cells = np.empty((self.crop.down, self.crop.across), np.float32)
        library().np_focus_saliency(self._handle, cells.ctypes.data)
        return cells
