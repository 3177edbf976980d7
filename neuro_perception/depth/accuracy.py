"""Depth errors, beside those of the best classical method."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from neuro_perception.depth.completion.stages import Image
from neuro_perception.errors import InputError
from neuro_perception.runtime.native import address, library
from neuro_perception.sensors.camera import check_image_size


class Errors(NamedTuple):
    """In millimetres, 1/km and percent."""

    rmse: float
    mae: float
    inverse_rmse: float
    inverse_mae: float
    off: float  # By over 10%.


def errors(depth: NDArray[Any], sparse: Image, truth: Image) -> Errors:
    """Where there is truth. An invalid pixel is scored with the nearest return."""
    known = np.flatnonzero(truth > 0)
    found, true = depth.take(known).astype(np.float64), truth.take(known).astype(np.float64)
    if len(invalid := np.flatnonzero(~(found > 0))):
        returns = np.flatnonzero(sparse > 0)
        given, wanted = (
            np.transpose(np.unravel_index(each, sparse.shape)) for each in (returns, known[invalid])
        )
        tree = KDTree(given, balanced_tree=False, compact_nodes=False)
        found[invalid] = sparse.take(returns[tree.query(wanted)[1]])
    error, inverse = 1e3 * np.abs(found - true), 1e3 * np.abs(1 / found - 1 / true)
    means = np.mean([error**2, error, inverse**2, inverse, 100 * (error > 100 * true)], axis=1)
    return Errors(*(means ** np.array([0.5, 1, 0.5, 1, 1])).tolist())


def tenths(confidence: Image, is_right: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each tenth of confidence: its pixels, their summed confidence, and those that are right.

    Tables of several images add up.
    """
    tenth = (confidence * 10).astype(np.intp).clip(0, 9)
    return np.array([np.bincount(tenth, each, 10) for each in (None, confidence, is_right)], float)


def triangulated(sparse: Image, wanted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Inverse depth interpolated over a Delaunay triangulation, at some pixels; 0 outside it."""
    size = height, width = sparse.shape
    check_image_size(width, height)
    returns = np.stack(np.divmod(np.flatnonzero(sparse > 0), width), axis=1).astype(np.int32)
    depth = np.zeros(size)
    given = address(sparse, np.float32, size), address(wanted, np.bool_, size), width
    if not library().np_interpolate_triangles(
        *given, returns.ctypes.data, len(returns), depth.ctypes.data
    ):
        raise InputError(f"out of memory for the triangles of {len(returns)} returns")
    return depth
