"""The calibration check's inner loops, which native/depth/alignment.c runs."""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.cpu_stages import projection_struct
from neuro_perception.depth.completion.view import Projection
from neuro_perception.runtime.native import address, library

Floats = NDArray[Any]
Indices = NDArray[Any]

_CELL = 2.0**-8  # Radians. A power of two, so that C finds the same cell for a return.


def angular_neighbours(along: Floats, across: Floats, reach: float) -> Indices:
    """(2, N): the return before and after each on the first axis, or -1 if none is within reach.

    It is the nearest within 39 degrees of that axis, where an offset across counts threefold.
    """
    count = len(along)
    along, across = ((each - each.min()).astype(np.float32) for each in (along, across))
    rows, columns = ((each / _CELL).astype(np.int32) for each in (along, across))
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    cells = rows * shape[1] + columns
    order = np.argsort(cells.astype(np.int64) * count + np.arange(count)).astype(np.int32)
    starts = np.zeros(shape[0] * shape[1] + 1, np.int32)
    np.cumsum(np.bincount(cells, minlength=len(starts) - 1), out=starts[1:])
    along, across = along[order], across[order]
    found = np.empty((2, count), np.int32)
    library().np_angular_neighbours(
        struct.pack("iiff", *shape, _CELL, reach),
        starts.ctypes.data,
        address(along, np.float32, (count,)),
        address(across, np.float32, (count,)),
        count,
        found.ctypes.data,
    )
    neighbours = np.empty_like(found)
    neighbours[:, order] = np.where(found >= 0, order[found], -1)
    return neighbours


def local_moments(places: Floats, levels: Floats, radii: Floats, tolerance: float) -> Floats:
    """(6, N): sums of 1, x, y, xx, yy and xy of the offsets to the places round each.

    Those count that are within its radius, and whose level is within `tolerance` of its own.
    """
    order = np.argsort(places[:, 0], kind="stable")
    rows = np.ascontiguousarray(np.c_[places, levels, radii][order], np.float32)
    sums = np.zeros((len(rows), 6), np.float32)
    library().np_local_moments(
        address(rows, np.float32, (len(rows), 4)), len(rows), tolerance, sums.ctypes.data
    )
    return np.asarray(sums[np.argsort(order)].T, np.float64)


class Probes(NamedTuple):
    """Points that each read a map of the image, in order of tile."""

    points: Floats  # (N, 3)
    scale: Floats  # Of its map, against the image.
    pitch: Indices  # The length of its map's rows.
    first: Indices  # Where its map starts among all maps.
    weight: Floats  # From -1 to 1.
    tile: Indices


def score_edges(
    camera: Projection, probes: Probes, maps: NDArray[np.int8], poses: Floats, tiles: int
) -> Floats:
    """(poses, tiles): the weighted sum of what the probes read, under each 3x4 pose."""
    reals = np.array([*probes.points.T, probes.scale, probes.pitch], np.float32)
    wholes = np.array([probes.first, np.round(probes.weight * 1024)], np.int32)
    ends = np.searchsorted(probes.tile, np.arange(tiles), "right").astype(np.int32)
    ends[-1] = len(probes.tile)
    last = (camera.height * reals[3]).astype(int) * probes.pitch + probes.pitch + probes.first
    if (last > len(maps)).any():
        raise ValueError("a probe's map lies outside the maps")
    columns = (each.ctypes.data for each in (*reals, *wholes, ends))
    poses = np.ascontiguousarray(poses[:, :3], np.float32)
    scores = np.zeros((tiles, len(poses)), np.float32)
    library().np_score_edges(
        projection_struct(camera),
        struct.pack("8Pii", *columns, len(probes.tile), tiles),
        address(maps, np.int8, (len(maps),)),
        address(poses, np.float32, (len(poses), 3, 4)),
        len(poses),
        scores.ctypes.data,
    )
    return scores.T / np.float32(1024)
