"""The one rotation that best lines up the edges of several frames, and how sure it is."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.evidence import COARSE_STEPS, Evidence

Floats = NDArray[Any]

_FINE_STEPS = np.linspace(-0.7, 0.7, 15), np.linspace(-0.5, 0.5, 13), np.linspace(-1.25, 1.25, 11)
_SKEW_STEPS = np.linspace(-0.3, 0.3, 5), np.linspace(-0.45, 0.45, 10), np.linspace(-0.5, 0.5, 3)
_SKEWS_M = np.linspace(-0.3, 0.3, 7)  # To 19 m/s at 10 turns a second, either way round.
_RESAMPLES = 200
_SAME_PEAK_DEG = 0.6, 0.6, 1.5


class Fit(NamedTuple):
    """Angles are pitch, yaw and roll, in degrees."""

    turn: Floats  # That mends the calibration.
    doubt: Floats  # Its standard error, from trials that weigh the image's parts at random.
    prominence: float  # Of its score over all turns', in standard deviations.
    agreement: float  # The share of those trials that find the same peak.


def search(frames: Sequence[Evidence]) -> Fit:
    """Search coarsely, then finely round the best."""
    coarse = reduce(np.add, (frame.coarse for frame in frames))
    total = coarse.sum(axis=0)
    start = _peaks(total[None], COARSE_STEPS)[0]
    fine = np.sum([f.scores(start, _FINE_STEPS, skew_m=_skew(f, start)) for f in frames], axis=0)
    # Tiles are resampled, not frames: a parked vehicle's frames all tell the same story.
    draws = np.random.default_rng(0).exponential(size=(_RESAMPLES, len(fine))).astype(np.float32)
    near = start + _peaks(np.tensordot(draws, fine, 1), _FINE_STEPS)
    strays = np.abs(_peaks(np.tensordot(draws, coarse, 1), COARSE_STEPS) - start)
    # Sparse rings cut level edges all in the same way, which no resampling shows.
    spreads = np.concatenate([frame.edges.spread for frame in frames])
    grain = 0.25 * np.degrees(np.percentile(spreads, 90))
    doubt = np.hypot(np.maximum(near.std(axis=0), np.percentile(strays, 80, axis=0) / 2), grain)
    prominence = float((total.max() - total.mean()) / (total.std() + 1e-9))
    agreement = float((strays < _SAME_PEAK_DEG).all(axis=1).mean())
    return Fit(near.mean(axis=0), doubt, prominence, agreement)


def _skew(frame: Evidence, turn: Floats) -> float:
    """A sweep taken on the move is sheared, which would pass for yaw."""
    best = [frame.scores(turn, _SKEW_STEPS, skew_m=skew).sum(axis=0).max() for skew in _SKEWS_M]
    return float(_SKEWS_M[np.argmax(best * (1 - 0.04 * (_SKEWS_M / _SKEWS_M[-1]) ** 2))])


def _peaks(volumes: Floats, steps: Sequence[Floats]) -> Floats:
    """The pitch, yaw and roll of each volume's top, between the grid's points by a parabola."""
    each = np.arange(len(volumes))
    top = np.unravel_index(volumes.reshape(len(volumes), -1).argmax(axis=1), volumes.shape[1:])
    found = []
    for axis, values in enumerate(steps):
        middle = top[axis].clip(1, len(values) - 2)
        low, mid, high = (
            volumes[(each, *top[:axis], middle + side, *top[axis + 1 :])] for side in (-1, 0, 1)
        )
        shift = ((high - low) / np.maximum(2 * (2 * mid - low - high), 1e-9)).clip(-1, 1)
        found.append(values[middle] + shift * (values[1] - values[0]))
    return np.stack(found, axis=1)
