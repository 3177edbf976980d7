"""The network's output to depth and confidence: a weighted sum of candidates from the fill."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.reference.fill import Fill, distance_of, present_or, span_of
from neuro_perception.depth.completion.reference.returns import read_at
from neuro_perception.depth.completion.reference.tiles import FLAT_CONFIDENCE
from neuro_perception.depth.completion.stages import CANDIDATES, Codes, Image

CODES_PER_OCTAVE = 8
CODES_PER_UNIT_FACTOR = 1024
SKY_POWER = 32.0  # Version 2 has one more candidate, the sky, whose power is fixed.
_SKY = np.float32(-4)  # As a confidence: every pixel that shares in it is below 0.
_NEIGHBOURS = ((0, -3), (0, 3), (0, -10), (0, 10), (-12, 0), (12, 0))


def candidates_at(fill: Fill, y: NDArray[Any], x: NDArray[Any]) -> list[Image]:
    """The depths that the network chooses among, at the given pixels."""
    planar, nearest = fill.planar[y, x], np.abs(fill.nearest[y, x])
    top, bottom, along = span_of(fill.above[y, x], fill.below[y, x], nearest)
    beside = [present_or(read_at(fill.planar, y + dy, x + dx), planar) for dy, dx in _NEIGHBOURS]
    return [planar, top, bottom, top + along * (bottom - top), nearest, *beside]


def blend(
    fill: Fill, head: Codes, height: int, width: int, flat: NDArray[np.bool_] | None
) -> tuple[Image, Image]:
    """Depth, NaN far from any return and in the sky, and confidence, 0 there.

    `flat` pixels take the fill. Version 1 has none, and no sky.
    """
    rows, columns, _ = head.shape
    codes = head.reshape(rows, columns, -1, 2, 2).transpose(2, 0, 3, 1, 4)
    codes = codes.reshape(-1, 2 * rows, 2 * columns)
    powers = _power_of_two(codes[:CANDIDATES])
    factor = 1 + codes[CANDIDATES].astype(np.float32) / np.float32(CODES_PER_UNIT_FACTOR)
    total = functools.reduce(np.add, powers)
    weights = powers * (factor / total)
    odds = _power_of_two(codes[CANDIDATES + 1])
    chance = odds / (1 + odds)
    if flat is not None:
        rows_above = (2 * np.arange(2 * rows) - 1).clip(0)
        has_no_return = distance_of(fill.below[rows_above, ::2]) > 2
        chance = np.where((total < SKY_POWER) & has_no_return, _SKY, chance)

    y, x = np.mgrid[:height, :width]
    terms = (
        _upsampled(weight)[:height, :width] * candidate
        for weight, candidate in zip(weights, candidates_at(fill, y, x), strict=True)
    )
    depth = functools.reduce(np.add, terms)
    confidence = _upsampled(chance)[:height, :width]
    if flat is not None:
        depth = np.where(flat[:height, :width], fill.planar[:height, :width], depth)
        confidence = np.where(flat[:height, :width], FLAT_CONFIDENCE, confidence)
    valid = (fill.nearest[:height, :width] > 0) & (confidence >= 0)
    return np.where(valid, depth, np.float32("nan")), np.where(valid, confidence, np.float32(0))


def _power_of_two(codes: Codes) -> Image:
    """2 ** (code / 8), linear between whole powers: the inverse of the features' logarithm."""
    return ((codes.astype(np.int32) + 127 * CODES_PER_OCTAVE) << 20).view(np.float32)


def _upsampled(half: Image) -> Image:
    """Bilinear, with the given values on the even pixels; along rows first."""
    for _ in range(2):
        following = np.concatenate([half[:, 1:], half[:, -1:]], axis=1)
        half = np.stack([half, 0.5 * (half + following)], axis=-1).reshape(len(half), -1).T
    return half
