"""Depth errors, beside those of the best classical method."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import LinearNDInterpolator
from scipy.ndimage import distance_transform_edt

from neuro_perception.depth.completion.stages import Image


class Errors(NamedTuple):
    """In millimetres, 1/km and percent."""

    rmse: float
    mae: float
    inverse_rmse: float
    inverse_mae: float
    off: float  # By over 10%.


def errors(depth: NDArray[Any], sparse: Image, truth: Image) -> Errors:
    """Where there is truth. An invalid pixel is scored with the nearest return."""
    known = truth > 0
    rows, columns = distance_transform_edt(sparse == 0, return_distances=False, return_indices=True)
    found = np.where(depth[known] > 0, depth[known], sparse[rows[known], columns[known]])
    true = truth[known].astype(np.float64)
    error, inverse = 1e3 * np.abs(found - true), 1e3 * np.abs(1 / found - 1 / true)
    means = np.mean([error**2, error, inverse**2, inverse, 100 * (error > 100 * true)], axis=1)
    return Errors(*(means ** np.array([0.5, 1, 0.5, 1, 1])).tolist())


def tenths(confidence: Image, is_right: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each tenth of confidence: its pixels, their summed confidence, and those that are right.

    Tables of several images add up.
    """
    tenth = (confidence * 10).astype(np.intp).clip(0, 9)
    return np.array([np.bincount(tenth, each, 10) for each in (None, confidence, is_right)], float)


def triangulated(sparse: Image, wanted: NDArray[np.bool_]) -> NDArray[Any]:
    """Inverse depth interpolated over a Delaunay triangulation, at some pixels; 0 outside it."""
    pixels, depth = np.nonzero(sparse), np.zeros(sparse.shape)
    inverse = LinearNDInterpolator(np.transpose(pixels), 1 / sparse[pixels], fill_value=np.inf)
    depth[wanted] = 1 / inverse(*np.nonzero(wanted))
    return depth
