"""The ways in which each column may go on past its last return, and the evidence for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from neuro_perception.depth.completion.extension.band import Band, Ground
from neuro_perception.depth.completion.stages import Image

BELOW, ABOVE = 1, -1
GUESSES = 5  # Upright; upright, a short slope and a long one, each down to the ground; the ground.
FEATURES = 23
_SPANS = 0.026, 0.09  # Radians over which the slopes are measured.
_TOP_RING_DEG = 0.7  # A column that ends further under the top ring has the sky above it.
_f = np.float32


@dataclass(frozen=True, eq=False)
class Guesses:
    """For one side of the band. In each column, a guess is a line of inverse depth over y/z."""

    band: Band
    side: int
    ground: Ground
    edge: NDArray[Any]  # The row of each column's last return
    goes_on: NDArray[np.bool_]
    inverse: Image  # At the edge
    slopes: Image  # (3, columns): upright, short and long
    evidence: Image  # (features, columns)

    def beyond(self, y: NDArray[Any], x: NDArray[Any]) -> NDArray[np.bool_]:
        """Which pixels these guesses are about."""
        return np.asarray(self.goes_on[x] & (self.side * y > self.side * self.edge[x]))

    def inverse_depths(self, y: NDArray[Any], x: NDArray[Any], guess: Any) -> Image:
        """By one guess for all the pixels, or by one for each."""
        across, down = (self.band.rays[..., axis][y, x] for axis in (0, 1))
        past = down - self.band.rays[self.edge, np.arange(len(self.edge)), 1][x]
        line = self.inverse[x] + self.slopes[np.clip(guess - 1, 0, 2), x] * past
        a, b, c = self.ground.plane
        floor = a * across + b * down + c
        met = np.maximum(line * (guess < GUESSES - 1), floor * (guess > 0))
        return np.asarray(met, np.float32)

    def features(self, y: NDArray[Any], x: NDArray[Any]) -> Image:
        """(FEATURES, pixels)."""
        upright, *others = (self.inverse_depths(y, x, guess) for guess in range(GUESSES))
        rays = self.band.rays
        past = np.abs(rays[y, x, 1] - rays[self.edge[x], x, 1])
        pairs = [(other, upright) for other in others] + [others[1:3], others[2:4]]
        own = [
            np.log(past + _f(0.01)) + 2,
            _squashed(past / self.inverse[x], 1.0),
            *(_contrast(*pair) for pair in pairs),
        ]
        return np.nan_to_num(np.concatenate([self.evidence[:, x], own], dtype=np.float32))


def make_guesses(band: Band, ground: Ground, side: int) -> Guesses | None:
    """None if no column goes on."""
    height, width = band.sparse.shape
    x, is_return = np.arange(width), band.sparse[::-side] > 0
    rows_in = np.where(is_return.any(axis=0), height - is_return.argmax(axis=0), 0)
    rows_in = windows(rows_in, 2 * band.reach).max(axis=-1)
    edge = (rows_in - 1 if side == BELOW else height - rows_in).clip(0, height - 1)
    goes_on = (rows_in > 0) & (band.depth[edge, x] > 0) & np.isfinite(band.rays[edge, x, 1])
    if not goes_on.any() or height < 2:
        return None
    inverse: Image = np.reciprocal(np.where(goes_on, band.depth[edge, x], _f(1)))
    across, down = np.nan_to_num(band.rays[edge, x]).T
    elevation = np.nan_to_num(band.elevations(band.points_at(edge, x, np.reciprocal(inverse))))
    if side == BELOW:
        short_by = elevation - np.quantile(elevation[goes_on], 0.02)
    else:
        short_by = band.highest(elevation[goes_on]) - elevation
        goes_on &= short_by < _TOP_RING_DEG

    middle = band.rays[height // 2 - 1 : height // 2 + 1, width // 2, 1]
    focal = float(np.nan_to_num(1 / np.abs(middle[1] - middle[0]), nan=1).clip(1, 10 * width))
    slopes, known = [_upright_slope(across, down, ground) * inverse], []
    for span in _SPANS:
        inner = (edge - side * max(round(span * focal), 1)).clip(0, height - 1)
        with np.errstate(all="ignore"):
            slope = (1 - 1 / (band.depth[inner, x] * inverse)) / (down - band.rays[inner, x, 1])
        known.append(np.isfinite(slope))
        slope = np.where(known[-1], slope, _f(0))
        slopes.append(np.median(windows(slope, round(0.012 * focal)), axis=-1) * inverse)

    def around(values: Image, radians: float) -> Image:
        return np.asarray(windows(values, round(radians * focal)).mean(axis=-1))

    is_on_ground = _contrast(ground.plane @ np.array([across, down, 1 + 0 * down]), inverse)
    steps = np.abs(_contrast(np.roll(inverse, 1), inverse))
    leans = [_squashed((slope - slopes[0]) / inverse, 1.0) for slope in slopes[1:]]
    evidence = [
        np.full(width, side),
        np.log(inverse) / 2 + 1,
        elevation / 15,
        _squashed(short_by, 2.0),
        around(band.confidence[edge, x], 0.01),
        known[1],
        *leans,
        around(np.abs(leans[0] - leans[1]), 0.05),
        *(np.sqrt(np.abs(around(steps, radians)) * focal / 100) for radians in (0.015, 0.1)),
        around(goes_on.astype(np.float32), 0.05),
        np.full(width, ground.share),
        is_on_ground,
        around(np.abs(is_on_ground), 0.1),
    ]
    arrays = (np.array(each, np.float32) for each in (slopes, evidence))
    return Guesses(band, side, ground, edge, goes_on, inverse, *arrays)


def windows(values: NDArray[Any], radius: int) -> NDArray[Any]:
    """The neighbours of each value along the first axis, in a new last axis."""
    padded = values[np.arange(-radius, len(values) + radius).clip(0, len(values) - 1)]
    return sliding_window_view(padded, 2 * radius + 1, axis=0)


def _upright_slope(across: Image, down: Image, ground: Ground) -> Image:
    """Over the inverse depth, of a wall that faces the camera and stands on the ground."""
    plumb = ground.plane / np.linalg.norm(ground.plane) if ground.share else np.array([0, 1, 0], _f)
    along = across * plumb[0] + down * plumb[1] + plumb[2]
    slope: Image = (down - along * plumb[1]) / np.maximum(across**2 + down**2 + 1 - along**2, 0.05)
    return slope


def _squashed(values: NDArray[Any], half: float) -> Image:
    return np.asarray(2 * values / (np.abs(values) + _f(half)), np.float32)


def _contrast(a: Image, b: Image) -> Image:
    return _squashed((a - b) / (np.abs(a) + np.abs(b) + _f(1e-6)), 0.08)
