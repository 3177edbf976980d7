"""The one rotation that best lines up the edges of several frames, and how sure it is."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.match import COARSE_STEPS, Match, grid_of, moves_of, step_of

Floats = NDArray[Any]

# Pitch, yaw and roll, in degrees.
_FINE_STEPS = np.linspace(-0.7, 0.7, 15), np.linspace(-0.5, 0.5, 13), np.linspace(-1.25, 1.25, 11)
_SKEW_STEPS = np.linspace(-0.3, 0.3, 5), np.linspace(-0.45, 0.45, 10), np.linspace(-0.5, 0.5, 3)
_SKEWS_M = np.linspace(-0.3, 0.3, 7)  # To 19 m/s at 10 turns a second, either way round.
MIN_EDGES = 30
_RESAMPLES = 200
_SAME_PEAK_DEG = 0.8, 0.6, 2.2
# Edges that do not belong together stay below the first. To overrule a user takes the second.
LIKELY = 10.7
CLEAR = 11.5
PROMISING = 9.0


class Fit(NamedTuple):
    """Angles are pitch, yaw and roll, in degrees."""

    turn: Floats  # That mends the calibration.
    doubt: Floats  # Its standard error, from trials that weigh the image's parts at random.
    certainty: float  # That the peak is no accident; see `LIKELY` and `CLEAR`.
    score: float


def search(matches: Sequence[Match]) -> Fit | None:
    """The best turn within 4 degrees. None if every frame has too few edges."""
    fit = _search(matches)
    if not fit or not PROMISING <= fit.certainty < CLEAR:
        return fit
    # A faint peak gets a second look from its own top, with the edges that are in view there.
    move = moves_of(fit.turn)[0]
    again = _search([Match(each.frame, move @ each.pose, each.camera) for each in matches])
    if again and again.certainty > fit.certainty and (np.abs(again.turn) < _SAME_PEAK_DEG).all():
        return again._replace(turn=step_of(moves_of(again.turn)[0] @ move)[:3])
    return fit


def _search(matches: Sequence[Match]) -> Fit | None:
    """Coarsely, then finely round the best."""
    if all(len(each.edges.points) < MIN_EDGES for each in matches):
        return None
    coarse = reduce(np.add, (each.coarse for each in matches))
    total = coarse.sum(axis=1)
    start = _peaks(total[None], COARSE_STEPS)[0]
    moves = moves_of(start + grid_of(*_FINE_STEPS))
    fine = reduce(
        np.add,
        (each.scores(moves, skew_m=best_skew(each, start), by_tile=True) for each in matches),
    )
    # Tiles are resampled, not frames: a parked vehicle's frames all tell the same story.
    draws = np.random.default_rng(0).exponential(size=(_RESAMPLES, fine.shape[1]))
    draws = draws.astype(np.float32)
    near = start + _peaks(draws @ fine.T, _FINE_STEPS)
    strays = np.abs(_peaks(draws @ coarse.T, COARSE_STEPS) - start)
    # Sparse rings cut level edges all in the same way, which no resampling shows.
    spreads = np.concatenate([each.edges.spread for each in matches])
    grain = 0.25 * np.degrees(np.percentile(spreads, 90))
    doubt = np.hypot(np.maximum(near.std(axis=0), np.percentile(strays, 80, axis=0) / 2), grain)
    prominence = (total.max() - total.mean()) / (total.std() + 1e-9)
    agreement = (strays < _SAME_PEAK_DEG).all(axis=1).mean()
    gains = coarse[total.argmax()] - coarse.mean(axis=0)
    breadth = gains.sum() / (np.linalg.norm(gains) + 1e-9)  # The root of how many tiles gain.
    certainty = 0.5 * min(prominence, 9) + 4 * agreement + 1.5 * breadth
    return Fit(near.mean(axis=0), doubt, float(certainty), float(fine.sum(axis=1).max()))


def best_skew(match: Match, step: Floats) -> float:
    """A sweep taken on the move is sheared, which would pass for yaw."""
    steps = np.tile(step, (math.prod(map(len, _SKEW_STEPS)), 1))
    steps[:, :3] += grid_of(*_SKEW_STEPS)
    moves = moves_of(steps)
    best = [match.scores(moves, skew_m=match.pace * skew).max() for skew in _SKEWS_M]
    return match.pace * float(
        _SKEWS_M[np.argmax(best * (1 - 0.04 * (_SKEWS_M / _SKEWS_M[-1]) ** 2))]
    )


def _peaks(volumes: Floats, steps: Sequence[Floats]) -> Floats:
    """The pitch, yaw and roll of each volume's top, between the grid's points by a parabola."""
    volumes = volumes.reshape(-1, *map(len, steps))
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
