"""Finds the whole transform, rotation and translation, from a rough guess."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.evidence import Evidence
from neuro_perception.depth.alignment.match import TILES, Match, grid_of, moves_of, step_of
from neuro_perception.depth.alignment.search import LIKELY, best_skew, search
from neuro_perception.sensors.transforms import Matrix

Floats = NDArray[Any]
# A step is pitch, yaw and roll in degrees, then x, y and z in metres, about the optical axes.
Objective = Callable[[Floats, float], Floats]  # Of (searches, tries, 6) steps, and a coarseness.

AXES = "pitch", "yaw", "roll", "x", "y", "z"
_TURNS = grid_of(np.linspace(-11, 11, 37), np.linspace(-11, 11, 37), np.linspace(-10, 10, 11))
_SHIFTS = grid_of(*[np.linspace(-0.2, 0.2, 3)] * 3)
_GRID_CELL = np.array([0.6, 0.6, 1.2, 0.1, 0.1, 0.1])
_GRID_BLUR_DEG = 0.3
_GRID_BLUR_M = 0.07
_FINE_BLUR_M = 0.008
_REACH = np.array([15, 15, 15, 0.6, 0.6, 0.6])
_GRID_EDGES = 3000  # Of all frames together, as are the next two.
_CLIMB_EDGES = 6000
_FINE_EDGES = 16_000
_STARTS = 32
_RIVALS = 8
_RESAMPLES = 32
_TRIES = 64
_SIGMAS = 2.7
# Errors that all tiles share, so that no trial shows them: of beam width and intrinsics, and on
# the move of the clocks, where 6 ms at 10 m/s pass for 6 cm.
_FLOOR = np.array([0.16, 0.16, 0.16, 0.025, 0.025, 0.025])
_DRIVING_FLOOR = np.array([0, 0, 0, 0.03, 0.03, 0.065])
_SCARCE_WEIGHT = 600
_UNSEEN = np.array([3, 3, 3, 0.25, 0.25, 0.25])  # A tape measure does better than this.


@dataclass(frozen=True, eq=False)
class Solution:
    """`correction @ guess` is the calibration."""

    correction: Matrix
    step: Floats  # The same, for each of `AXES`.
    uncertainty: Floats  # The truth should be within it. NaN for an axis that was left alone.


def solve(frames: Sequence[Evidence]) -> Solution | None:
    """From up to 10 degrees and 0.3 m an axis off. None if nothing clearly fits."""
    rng = np.random.default_rng(0)
    peaks = _rough_peaks(frames, rng)
    # From here on, steps are from the best peak, and the edges are those in view there.
    matches = _matches(frames, peaks[0], _FINE_EDGES)
    if not any(len(each.edges.points) for each in matches):
        return None
    rivals = np.array([step_of(each @ np.linalg.inv(peaks[0])) for each in peaks])
    steps = np.array([step_of(each @ peaks[0]) for each in _trials(matches, rivals, rng)])
    step = np.median(steps, axis=0)
    found = _matches(frames, moves_of(step)[0], _FINE_EDGES)
    fit = search(found)
    if not fit or fit.certainty < LIKELY:
        return None
    pace = np.mean([each.pace for each in found])
    # The fewer the edges, the more the trials agree by sharing them.
    scarcity = np.sqrt(1 + _SCARCE_WEIGHT / sum(each.edges.weights.sum() for each in found))
    return _leaving_unseen(step, steps - step, np.hypot(scarcity * _FLOOR, pace * _DRIVING_FLOOR))


def _rough_peaks(frames: Sequence[Evidence], rng: np.random.Generator) -> Floats:
    """Moves to the few best peaks, the best first."""
    starts = _starts(_matches(frames, np.eye(4), _GRID_EDGES, margin_deg=6, is_quick=True))
    objective = _objective(_matches(frames, np.eye(4), _CLIMB_EDGES, margin_deg=6, is_quick=True))
    peaks = _climb(objective, starts, _GRID_CELL, np.linspace(1, 0.15, 10), rng)
    return moves_of(peaks[np.argsort(-objective(peaks[:, None], 0.15)[:, 0])[:_RIVALS]])


def _trials(matches: Sequence[Match], rivals: Floats, rng: np.random.Generator) -> Floats:
    """The best move in each of many trials, which weigh the image's parts at random."""
    ranges = np.linalg.norm(np.concatenate([each.edges.points for each in matches]), axis=1)
    # Far things hardly move with the camera's place, and the trials must be free to show that.
    spread = np.r_[_GRID_CELL[:3] / 2, [np.clip(0.006 * np.percentile(ranges, 25), 0.04, 0.3)] * 3]
    best = np.zeros(6)
    for _ in range(2):
        skews = np.array([best_skew(each, best) for each in matches])
        objective = _objective(matches, skews)
        rivals = _climb(objective, rivals, spread, np.linspace(0.3, 0, 8), rng)
        best = rivals[objective(rivals[:, None], 0).argmax()]
    objective = _objective(matches, skews, rng)
    liked = objective(np.tile(rivals, (_RESAMPLES, 1, 1)), 0).argmax(axis=1)
    return moves_of(_climb(objective, rivals[liked], spread, np.linspace(0.2, 0, 10), rng))


def _leaving_unseen(step: Floats, strays: Floats, floor: Floats) -> Solution:
    """An axis on which the trials disagree stays as guessed, and the others follow it there."""
    covariance = strays.T @ strays / len(strays)
    uncertainty = np.hypot(_SIGMAS * np.sqrt(covariance.diagonal()), floor)
    if (is_unseen := uncertainty > _UNSEEN).any():
        among = covariance[is_unseen][:, is_unseen] + np.diag(floor[is_unseen] ** 2)
        change = covariance[:, is_unseen] @ np.linalg.solve(among, -step[is_unseen])
        step = np.where(is_unseen, 0, step + change)
        uncertainty = np.where(is_unseen, np.nan, np.hypot(uncertainty, change))
    return Solution(moves_of(step)[0], step, uncertainty)


def _matches(frames: Sequence[Evidence], move: Matrix, edges: int, **options: Any) -> list[Match]:
    most = min(edges // len(frames), 4000)
    return [Match(each, move @ each.lidar_to_camera, most=most, **options) for each in frames]


def _starts(matches: Sequence[Match]) -> Floats:
    """The best steps of a coarse grid, no two of them close together."""
    moves, scores = moves_of(_TURNS), []
    for shift in _SHIFTS:
        moves[:, :3, 3] = shift
        scores.append(np.sum([m.scores(moves, _GRID_BLUR_DEG, _GRID_BLUR_M) for m in matches], 0))
    shifts, turns = np.divmod(np.argsort(-np.ravel(scores))[:4000], len(_TURNS))
    left, starts = np.c_[_TURNS[turns], _SHIFTS[shifts]], list[Floats]()
    while len(left) and len(starts) < _STARTS:
        starts.append(left[0])
        left = left[(np.abs(left - left[0]) > 1.9 * _GRID_CELL).any(axis=1)]
    return np.array(starts)


def _objective(
    matches: Sequence[Match], skews: Floats | None = None, rng: np.random.Generator | None = None
) -> Objective:
    """With `rng`, each of `_RESAMPLES` searches has its own weights for the tiles."""
    draws = rng.exponential(size=(_RESAMPLES, 1, np.prod(TILES))) if rng else None
    shears = np.zeros(len(matches)) if skews is None else skews

    def objective(steps: Floats, coarseness: float) -> Floats:
        moves = moves_of(steps.reshape(-1, 6))
        blurs = _GRID_BLUR_DEG * coarseness, max(_GRID_BLUR_M * coarseness, _FINE_BLUR_M)
        total = np.sum(
            [
                match.scores(moves, *blurs, shear, by_tile=draws is not None)
                for match, shear in zip(matches, shears, strict=True)
            ],
            axis=0,
        ).reshape(*steps.shape[:2], -1)
        return np.asarray((total if draws is None else total * draws).sum(axis=2))

    return objective


def _climb(
    objective: Objective, starts: Floats, spread: Floats, schedule: Floats, rng: np.random.Generator
) -> Floats:
    """The cross-entropy method, from every start at once, as the edges grow sharper.

    It learns the ridges along which a turn makes up for a shift.
    """
    means = starts / spread
    covariances = np.tile(np.eye(6), (len(starts), 1, 1))
    weights = np.log(_TRIES / 4 + 0.5) - np.log(np.arange(_TRIES // 4) + 1)
    weights /= weights.sum()
    for coarseness in schedule:
        noise = rng.normal(size=(len(starts), _TRIES, 6))
        offsets = noise @ np.linalg.cholesky(covariances).transpose(0, 2, 1)
        scores = objective(((means[:, None] + offsets) * spread).clip(-_REACH, _REACH), coarseness)
        elite = np.take_along_axis(offsets, np.argsort(-scores)[:, : len(weights), None], axis=1)
        means = (means + weights @ elite).clip(-_REACH / spread, _REACH / spread)
        covariances = 0.35 * covariances + 0.65 * (elite.transpose(0, 2, 1) * weights) @ elite
    return np.asarray(means * spread)
