"""Moves an unsure pixel's depth towards that of the pixels around it that look like it.

The image alone sets the direction, so a blank one moves nothing. The scorer sets how far.
native/depth/guide.c has the same bits.
"""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.scorer import Scorer, ScorerFile
from neuro_perception.depth.completion.stages import Image
from neuro_perception.runtime.model_file import SHIPPED

CIRCLES = 3
SCORER_FILE = ScorerFile("neuro_perception.guidance", 10 * CIRCLES + 3, 24, CIRCLES)
SURE = np.float32(0.9)  # Pixels of this confidence stay as they are.
_RADII = 0.22, 0.5, 1.0  # In ring gaps, widened by _SLACK.
_SLACK = 3
_DIRECTIONS = (-1, 0), (1, 0), (0, -1), (0, 1), (-0.8, -0.8), (0.8, 0.8), (-0.8, 0.8), (0.8, -0.8)
_PIXELS_AT_ONCE = 1 << 16
_f = np.float32


class Pattern(NamedTuple):
    """Where a frame's pixels look, and what they overlook."""

    offsets: NDArray[np.int32]  # CIRCLES x 8 x 2: rows and columns
    fineness: np.float32  # Falls as the circles widen.
    noise: np.float32  # Colours that differ by less are the same.


class Surroundings(NamedTuple):
    """What the circles around some pixels say. The last axis of each runs over the pixels."""

    features: Image
    pulls: Image  # For each circle, the depth of what looks alike less the depth of it all.
    depth: Image
    nearest: Image
    farthest: Image


@functools.cache
def shipped_scorer() -> Scorer:
    """The one that serves every depth model."""
    return SCORER_FILE.load(SHIPPED / "guidance.safetensors")


def pattern_for(picture: Rgb, ring_gap: int) -> Pattern:
    """Circles that reach the rings on both sides. A quarter turn leaves them the same."""
    unit = min(max(ring_gap, 3), 40) + _SLACK
    offsets = np.rint(unit * np.multiply.outer(_RADII, _DIRECTIONS)).astype(np.int32)
    noise = (_roughness(picture) + _roughness(picture.transpose(1, 0, 2))) / 2
    return Pattern(offsets, _f(4 / unit), _f(noise))


def _roughness(picture: Rgb) -> float:
    """The median second difference along rows, at a grid of pixels."""
    if picture.shape[1] < 3:
        return 0.0
    left, middle, right = (picture[::16, x : x - 2 or None : 16] for x in range(3))
    bends = left.astype(np.int16) + right - middle - middle
    sizes = np.sort(np.abs(bends[..., 0] + bends[..., 1] + bends[..., 2]), axis=None)
    return (int(sizes[len(sizes) // 2]) + int(sizes[(len(sizes) - 1) // 2])) / 2


def guide(depth: Image, confidence: Image, picture: Rgb, pattern: Pattern, scorer: Scorer) -> Image:
    """A new depth image, valid at the same pixels."""
    guided = depth.copy()
    rows, columns = unsure_pixels(depth, confidence)
    for start in range(0, len(rows), _PIXELS_AT_ONCE):
        y, x = rows[start : start + _PIXELS_AT_ONCE], columns[start : start + _PIXELS_AT_ONCE]
        guided[y, x] = moved(evidence_at(depth, confidence, picture, pattern, y, x), scorer)
    return guided


def unsure_pixels(depth: Image, confidence: Image) -> tuple[NDArray[Any], ...]:
    """The rows and columns of those that may move."""
    return np.nonzero((depth > 0) & (confidence < SURE))


def evidence_at(
    depth: Image,
    confidence: Image,
    picture: Rgb,
    pattern: Pattern,
    y: NDArray[Any],
    x: NDArray[Any],
) -> Surroundings:
    """Below, arrays of the neighbours are 8 x CIRCLES x pixels."""
    dy, dx = pattern.offsets.T[..., None]
    around = (y + dy).clip(0, len(depth) - 1), (x + dx).clip(0, depth.shape[1] - 1)
    own, is_valid = depth[y, x], depth[around] > 0
    other = np.where(is_valid, depth[around], own)
    step = other - own
    jump = step / (np.abs(step) + _f(0.2) * (other + own))

    difference = np.abs(picture[around].astype(np.int16) - picture[y, x]).sum(axis=-1)
    difference = np.maximum(difference.astype(_f) - pattern.noise, _f(0))
    contrast = _total(difference) / _f(8)
    scaled = difference * (1 / (_f(0.5) * contrast + 6))
    unlikeness = 1 + scaled * scaled
    plain = np.where(is_valid, confidence[around] * confidence[around] + _f(0.05), _f(1e-6))
    alike = plain / (unlikeness * unlikeness)

    a, p = _moments(alike, step, jump), _moments(plain, step, jump)
    lean = a.jump - p.jump
    total_lean = _total(lean)
    side = total_lean / (np.abs(total_lean) + _f(0.02))
    of_circles = [
        *(np.abs(lean), lean * side, a.jump * side, a.size, p.size, a.spread, p.spread),
        *(a.weight / p.weight, contrast / (contrast + 30), p.weight / _f(8)),
    ]
    of_pixel = [confidence[y, x], np.full_like(own, pattern.fineness), side]
    features = np.concatenate([*np.stack(of_circles, axis=1), of_pixel])
    bounds = np.minimum(other.min(axis=(0, 1)), own), np.maximum(other.max(axis=(0, 1)), own)
    return Surroundings(features, a.step - p.step, own, *bounds)


def moved(evidence: Surroundings, scorer: Scorer) -> Image:
    """The pixels' new depths, which stay within those around them."""
    hidden = np.maximum(_dense(evidence.features, scorer.hidden_weights, scorer.hidden_bias), _f(0))
    scores = _dense(hidden, scorer.gain_weights, scorer.gain_bias)
    gains = scores + np.sqrt(scores * scores + _f(1 / 16))  # Smooth, and never negative.
    shifts = (gains[circle] * evidence.pulls[circle] for circle in range(CIRCLES))
    depth = _total([evidence.depth, *shifts])
    return np.minimum(np.maximum(depth, evidence.nearest), evidence.farthest)


class _Moments(NamedTuple):
    weight: Image
    step: Image
    jump: Image
    size: Image
    spread: Image


def _moments(weights: Image, step: Image, jump: Image) -> _Moments:
    weight = _total(weights)
    means = (_total(weights * value) / weight for value in (step, jump, np.abs(jump), jump * jump))
    mean_step, mean, size, square = means
    spread = np.sqrt(np.maximum(square - mean * mean, _f(0)))
    return _Moments(weight, mean_step, mean, size, spread)


def _dense(inputs: Image, weights: Image, bias: Image) -> Image:
    outputs = np.repeat(bias[:, None], inputs.shape[1], axis=1)
    for column, row in zip(weights.T, inputs, strict=True):
        outputs += column[:, None] * row
    return outputs


def _total(terms: Iterable[Any]) -> Image:
    """In order, which numpy's own sum does not promise."""
    total: Image = functools.reduce(np.add, terms)
    return total
