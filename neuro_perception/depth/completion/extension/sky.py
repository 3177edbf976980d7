"""Finds the sky by its colours: those of the places where the LiDAR shot and nothing came back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.extension.band import Band
from neuro_perception.depth.completion.extension.guesses import windows
from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.stages import Image

_STEP = 4  # Between the pixels whose colours are sampled.
_LEVELS = 32  # Of each channel.
_SURE = 0.95  # Under a return, a pixel of this confidence keeps its depth, whatever its colour.
_LEAST_SAMPLES = 8
_LEAST_ODDS = 6  # A colour must be so many times as usual in the sky as among the returns.


def sky_pixels(band: Band, picture: Rgb, confidence: Image) -> tuple[NDArray[Any], ...] | None:
    """The rows and columns of the unsure pixels that look like sky. None if no sky is in view."""
    rows, columns = np.divmod(np.flatnonzero(band.sparse > 0), band.sparse.shape[1])
    if not len(rows):
        return None
    top_deg = band.highest(
        band.elevations(band.points_at(rows, columns, band.sparse[rows, columns]))
    )
    of_returns = picture[rows, columns]

    y, x = (_STEP * each for each in np.nonzero(~(band.depth[::_STEP, ::_STEP] > 0)))
    up_deg = band.elevations(band.points_at(y, x, np.full(len(y), 1e3, np.float32)))
    # Black paint sends nothing back either, but the sky is brighter than most things.
    is_bright = picture[y, x, 2] > np.median(of_returns[:, 2])
    is_open = (up_deg > 0) & (up_deg < top_deg) & is_bright
    if is_open.sum() < _LEAST_SAMPLES:
        return None
    in_sky = _shares(picture[y[is_open], x[is_open]])
    is_sky_colour = (in_sky > 0.02) & (in_sky > _LEAST_ODDS * _shares(of_returns))

    above = np.s_[: y[is_open].max() + 2 * _STEP]
    is_return, tops = band.sparse[above] > 0, np.full(band.sparse.shape[1], len(band.sparse))
    np.minimum.at(tops, columns, rows)
    is_under_return = np.arange(len(is_return))[:, None] >= windows(tops, band.reach).min(axis=-1)
    is_unsure = ~(is_return | (is_under_return & (confidence[above] >= _SURE)))
    is_sky = np.pad(is_sky_colour[_bins(picture[above])], 1)
    # The lens blurs each outline into the sky's first pixel.
    is_beside = is_sky[:-2, 1:-1] | is_sky[2:, 1:-1] | is_sky[1:-1, :-2] | is_sky[1:-1, 2:]
    return np.nonzero(is_unsure & (is_sky[1:-1, 1:-1] | is_beside))


def _bins(colours: NDArray[np.uint8]) -> NDArray[np.int16]:
    red, green, blue = np.moveaxis(colours // (256 // _LEVELS), -1, 0).astype(np.int16)
    return np.asarray((red * _LEVELS + green) * _LEVELS + blue)


def _shares(colours: NDArray[np.uint8]) -> NDArray[Any]:
    """For each bin, the share of the colours that lie in it or next to it."""
    counts = np.bincount(_bins(colours), minlength=_LEVELS**3).reshape([_LEVELS] * 3)
    for _ in range(3):
        padded = np.pad(counts, ((1, 1), (0, 0), (0, 0)))
        counts = np.moveaxis(padded[:-2] + counts + padded[2:], 0, -1)
    return np.asarray(counts.ravel() / len(colours))
