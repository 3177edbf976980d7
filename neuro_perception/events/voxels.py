"""The sparse voxel grid: what an N-MNIST model takes in at each step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuro_perception.events.windows import WINDOW_US
from neuro_perception.runtime.native import address, library
from neuro_perception.sensors.events import (
    EVENT,
    Events,
    Size,
    check_sensor_size,
    first_at,
)

BINS = 4
_BIN_US = WINDOW_US // BINS


@dataclass(frozen=True, eq=False)
class VoxelGrid:
    """The voxels of one window that hold events."""

    start_us: int
    shape: tuple[int, int, int, int]  # Bins, polarities, rows, columns.
    indices: NDArray[np.uint32]  # Into that shape, flattened. None comes twice.
    counts: NDArray[np.uint8]  # Up to 255.


class Voxeliser:
    """Cuts a stream into windows at multiples of their length. Empty ones cost nothing."""

    def __init__(self, size: Size) -> None:
        self._size = width, height = check_sensor_size(size)
        self._shape = BINS, 2, height, width
        self._scratch = np.zeros(2 * height * width, np.uint8)
        self._touched = np.empty(self._scratch.size + 1, np.uint32)
        self._addresses = self._scratch.ctypes.data, self._touched.ctypes.data
        self._bin = self._found = 0  # The open bin, counted from time 0, and its voxels so far.
        self._indices: list[NDArray[np.uint32]] = []
        self._counts: list[NDArray[np.uint8]] = []

    def add(self, events: Events) -> list[VoxelGrid]:
        """Take events whose times never fall, and return the windows that they close."""
        grids, (scratch, touched) = [], self._addresses
        while len(events):
            next_bin = int(events["t"][0]) // _BIN_US
            if next_bin // BINS != self._bin // BINS:
                grids += self.flush()
            elif next_bin != self._bin:
                self._close_bin()
            self._bin, count = next_bin, max(first_at(events, (next_bin + 1) * _BIN_US), 1)
            start = address(events[:count], EVENT, (count,))
            self._found = library().np_count_voxels(
                *self._size, scratch, start, count, touched, self._found
            )
            events = events[count:]
        return grids

    def flush(self) -> list[VoxelGrid]:
        """Close the open window, if there is one: a still scene sends no event to do so."""
        self._close_bin()
        if not self._indices:
            return []
        indices, counts = np.concatenate(self._indices), np.concatenate(self._counts)
        self._indices, self._counts = [], []
        return [VoxelGrid(self._bin // BINS * WINDOW_US, self._shape, indices, counts)]

    def _close_bin(self) -> None:
        if found := self._found:
            counts, self._found = np.empty(found, np.uint8), 0
            library().np_take_voxels(*self._addresses, found, counts.ctypes.data)
            first_index = np.uint32(self._bin % BINS * self._scratch.size)
            self._indices.append(self._touched[:found] + first_index)
            self._counts.append(counts)
