"""How much each pixel of an image stands out as an edge, by direction and at several blurs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]

_TANGENTS = (1, 0), (1, -1), (0, 1), (1, 1)  # Down and right.
DIRECTIONS = len(_TANGENTS)
MAPS = DIRECTIONS + 2  # The last two hold the signed steps in brightness, rightward and downward.
LEVELS = 5  # Each is half the size of the last.
_NOISE = 0.03  # A step in log brightness that means nothing.
_BLACK = 20.0  # Added before the logarithm, so that noise in shadows stays small.


def binned(image: NDArray[Any], factor: int) -> Floats:
    """Means of square blocks of the last two axes. A remainder is cut off."""
    height, width = (side // factor * factor for side in image.shape[-2:])
    total = np.zeros((*image.shape[:-2], height // factor, width // factor), np.float32)
    for y, x in np.ndindex(factor, factor):
        total += image[..., y:height:factor, x:width:factor]
    return total / factor**2


class EdgeMaps:
    """For each level, `MAPS` images, one after the other in `values`.

    Every neighbourhood averages 0, so that a busy part of the image attracts nothing.
    """

    def __init__(self, channels: Floats) -> None:
        """`channels` is (colours, height, width)."""
        light = _blurred(np.log(channels + np.float32(_BLACK)))
        dx, dy = np.zeros_like(light), np.zeros_like(light)
        dx[..., 1:-1] = light[..., 2:] - light[..., :-2]
        dy[:, 1:-1] = light[:, 2:] - light[:, :-2]
        xx, yy, xy = ((a * b).mean(axis=0) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
        strength = np.sqrt(xx + yy)
        self.texture = float((strength > 4 * _NOISE).mean())  # The share of edge pixels.
        # A faint outline in a plain place says as much as a strong one among leaves.
        scale = 1 / (strength + 4 * _surround(strength) + _NOISE)
        steps = np.stack([dx.mean(axis=0), dy.mean(axis=0)]) * scale
        # With angles doubled, an edge counts whichever side is brighter, and texture cancels out.
        scale /= strength + 1e-6
        upright, slanted = (xx - yy) * scale, 2 * xy * scale
        parts = upright, slanted, -upright, -slanted
        lines = np.stack(
            [_along(part, *step) for part, step in zip(parts, _TANGENTS, strict=True)]
        ).clip(0)
        levels = []
        for level in range(LEVELS):
            if level:
                lines, steps = _blurred(binned(lines, 2)), _blurred(binned(steps, 2))
            maps = [
                *(350 * (each - _surround(each)) for each in lines),
                *(200 * 1.15**level * steps),
            ]
            codes = np.stack([each.round().clip(-127, 127).astype(np.int8) for each in maps])
            levels.append(np.pad(codes, ((0, 0), (0, 1), (0, 1))))  # For what binning cut off.
        self.values = np.concatenate([np.zeros(1, np.int8), *(each.ravel() for each in levels)])
        self.pitches = np.array([each.shape[2] for each in levels])
        sizes = np.repeat([each[0].size for each in levels], MAPS)
        self.firsts = (1 + np.cumsum(sizes) - sizes).reshape(LEVELS, MAPS)


def _along(image: Floats, down: int, right: int) -> Floats:
    """Blurred in one direction only."""
    padded, (height, width) = np.pad(image, 3), image.shape
    total = np.zeros_like(image)
    for step in range(-3, 4):
        y, x = 3 + step * down, 3 + step * right
        total += padded[y : y + height, x : x + width]
    return total / 7


def _blurred(image: Floats) -> Floats:
    padded = np.pad(image, [(0, 0)] * (image.ndim - 2) + [(1, 1), (1, 1)], mode="edge")
    rows = padded[..., :-2, :] + padded[..., 2:, :] + 2 * padded[..., 1:-1, :]
    blurred: Floats = (rows[..., :-2] + rows[..., 2:] + 2 * rows[..., 1:-1]) / 16
    return blurred


def _surround(image: Floats) -> Floats:
    """About the mean of the 15x15 pixels round each."""
    sums = np.pad(image, [(0, 0)] * (image.ndim - 2) + [(7, 7)] * 2, mode="edge")
    for run in (1, 2, 4, 7):
        sums = sums[..., run:, :] + sums[..., :-run, :]
        sums = sums[..., run:] + sums[..., :-run]
    means: Floats = sums / 256
    return means
