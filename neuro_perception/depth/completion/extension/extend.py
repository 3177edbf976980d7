"""Takes the likeliest guess for each pixel beyond the band, with its chance as the confidence."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.extension.band import Band, find_ground
from neuro_perception.depth.completion.extension.guesses import (
    ABOVE,
    BELOW,
    FEATURES,
    GUESSES,
    Guesses,
    make_guesses,
    windows,
)
from neuro_perception.depth.completion.extension.sky import sky_pixels
from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.scorer import Scorer, ScorerFile
from neuro_perception.depth.completion.stages import Image
from neuro_perception.runtime.model_file import SHIPPED

SCORER_FILE = ScorerFile("neuro_perception.extension", FEATURES, 32, GUESSES)
_CELL = 4  # Guesses are chosen, and the image is read, for cells of this side.
_LEAST_CONFIDENCE = {BELOW: 0.2, ABOVE: 0.5}
_SKYWARD = 30  # Of 255: so much brighter or bluer than the top ring's surface may be sky.
_UNLIKE_FLOOR = 70  # Of 255: a colour this far from the floor's halves the confidence.


@functools.cache
def shipped_scorer() -> Scorer:
    """The one that serves every depth model."""
    return SCORER_FILE.load(SHIPPED / "extension.safetensors")


def extend(
    band: Band, picture: Rgb | None, scorer: Scorer, limits: tuple[float, float]
) -> tuple[Image, Image]:
    """New depth and confidence: guesses past each column's last return, less a picture's sky."""
    depth, confidence = band.depth.copy(), band.confidence.copy()
    ground = find_ground(band)
    for side in (BELOW, ABOVE):
        guesses = make_guesses(band, ground, side)
        if guesses is None:
            continue
        best, chance = _choose(guesses, scorer)
        if picture is not None:
            chance *= _agreement(guesses, picture)
        edges = guesses.edge[guesses.goes_on]
        rows = np.flatnonzero((chance >= _LEAST_CONFIDENCE[side]).any(axis=1))
        if not len(rows):
            continue
        first = max(_CELL * rows[0], edges.min() if side == BELOW else 0)
        end = min(_CELL * (rows[-1] + 1), len(depth) if side == BELOW else edges.max())
        y, x = np.arange(first, end)[:, None], np.arange(depth.shape[1])
        best, chance = (each[y[:, 0] // _CELL][:, x // _CELL] for each in (best, chance))
        with np.errstate(divide="ignore"):
            found = 1 / guesses.inverse_depths(y, x, best)
        taken = guesses.beyond(y, x) & (found >= limits[0]) & (found <= limits[1])
        taken &= (chance >= _LEAST_CONFIDENCE[side]) & (chance > confidence[first:end])
        np.copyto(depth[first:end], found, where=taken)
        np.copyto(confidence[first:end], chance, where=taken)
    if picture is not None and (sky := sky_pixels(band, picture, confidence)):
        depth[sky], confidence[sky] = np.nan, 0
    return depth, confidence


def _centres(guesses: Guesses) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows, as a column, and the columns of the cells' centres."""
    y, x = ((np.arange(0, n, _CELL) + _CELL // 2).clip(max=n - 1) for n in guesses.band.depth.shape)
    return y[:, None], x


def _choose(guesses: Guesses, scorer: Scorer) -> tuple[NDArray[np.int8], Image]:
    """Each cell's likeliest guess, and its chance."""
    y, x = _centres(guesses)
    rows, columns = np.nonzero(guesses.beyond(y + guesses.side * _CELL // 2, x))
    scores = scorer.scores(guesses.features(y[rows, 0], x[columns]))
    best, chance = np.zeros((len(y), len(x)), np.int8), np.zeros((len(y), len(x)), np.float32)
    best[rows, columns] = scores.argmax(axis=0)
    chance[rows, columns] = (1 + np.tanh(scores.max(axis=0) / 2)) / 2
    return best, chance


def _agreement(guesses: Guesses, picture: Rgb) -> Image:
    """From 0 to 1 for each cell: whether it looks as if the column's last surface goes on."""
    y, x = _centres(guesses)
    colour = picture[y, x].astype(np.float32)
    inside = (guesses.edge[x] // _CELL - guesses.side).clip(0, len(y) - 1)
    change = colour - windows(colour[inside, np.arange(len(x))], 1).mean(axis=-1)
    if guesses.side == BELOW:
        unlike = functools.reduce(np.maximum, np.abs(np.moveaxis(change, -1, 0))) / _UNLIKE_FLOOR
        return np.asarray(1 / (1 + unlike**4), np.float32)
    red, _, blue = np.moveaxis(change, -1, 0)
    is_sky = (np.maximum(blue, blue - red) > _SKYWARD) & guesses.beyond(y, x)
    return (~np.logical_or.accumulate(is_sky[::-1])[::-1]).astype(np.float32)
