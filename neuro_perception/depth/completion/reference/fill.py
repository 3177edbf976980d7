"""The coarse fill: the returns above and below each pixel, the plane between them, the nearest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.reference.pattern import (
    RowLimits,
    even_limits,
    pattern_limits,
)
from neuro_perception.depth.completion.stages import PIXELS_PER_CELL, Image
from neuro_perception.depth.completion.view import Gaps

NO_RETURN = 255
TINY = np.float32(1e-9)
Packed = NDArray[np.uint32]  # A depth, with its low byte replaced by how many rows away it is.


def depth_of(packed: Packed) -> Image:
    """The depth of packed returns, 0 where there is none."""
    return (packed & np.uint32(0xFFFFFF00)).view(np.float32)


def distance_of(packed: Packed) -> NDArray[np.int32]:
    """The distance in rows of packed returns."""
    return (packed & np.uint32(0xFF)).astype(np.int32)


def present_or(depth: NDArray[Any], fallback: NDArray[Any]) -> Image:
    """`depth` where there is one."""
    return np.where(depth > 0, depth, fallback)


def span_of(above: Packed, below: Packed, nearest: Image) -> tuple[Image, Image, Image]:
    """The two depths that a pixel lies between, and how far along it lies."""
    up, down = distance_of(above), distance_of(below)
    closed = np.maximum(up, down) < NO_RETURN
    along = up.astype(np.float32) / np.maximum(up + down, 1).astype(np.float32)
    top, bottom = (np.where(closed, depth_of(end), nearest) for end in (above, below))
    return top, bottom, along


@dataclass(frozen=True, eq=False)
class Fill:
    """Four planes, with the image's sides rounded up to a multiple of 4."""

    above: Packed
    below: Packed
    planar: Image  # Interpolated in inverse depth, which is exact on planes.
    nearest: Image  # Negative where the pixel is too far from any return.


def make_fill(
    sparse: Image, reach: int, ring_gap: int, support: int, gaps: Gaps
) -> tuple[Fill, RowLimits]:
    sparse = np.pad(sparse, [(0, -side % PIXELS_PER_CELL) for side in sparse.shape])
    widened = np.zeros_like(sparse)
    for distance in range(reach + 1):
        for offset in (-distance, distance):
            widened = present_or(widened, _from_column(sparse, offset, 0))
    above, below = _carry_down(widened), _carry_down(widened[::-1])[::-1]
    cost, nearest = _nearest(above, below, reach)
    top, bottom, along = span_of(above, below, nearest)
    planar = top * bottom / np.maximum(bottom + along * (top - bottom), TINY)
    up, down = distance_of(above), distance_of(below)
    if gaps.version == 1:
        limits = even_limits(len(sparse), support, gaps.most)
    else:
        limits = pattern_limits(up, down, ring_gap, support, gaps.most)
    over, under = limits.above[:, None], limits.below[:, None]
    near = np.select([up < down, down < up], [over, under], np.minimum(over, under))
    supported = (cost <= near**2) | (up + down <= limits.gap[:, None])
    return Fill(above, below, planar, np.where(supported, nearest, -nearest)), limits


def _from_column(image: NDArray[Any], offset: int, outside: int) -> NDArray[Any]:
    margin = abs(offset)
    padded = np.pad(image, ((0, 0), (margin, margin)), constant_values=outside)
    return padded[:, margin + offset :][:, : image.shape[1]]


def _carry_down(widened: Image) -> Packed:
    packed = depth_of(np.ascontiguousarray(widened).view(np.uint32)).view(np.uint32)
    previous = np.full(packed.shape[1], NO_RETURN, np.uint32)
    for row in packed:
        carried = np.where(distance_of(previous) >= NO_RETURN - 1, NO_RETURN, previous + 1)
        row[:] = np.where(row > 0, row, carried)
        previous = row
    return packed


def _nearest(above: Packed, below: Packed, reach: int) -> tuple[NDArray[np.int32], Image]:
    """A distance transform, exact along columns and sampled across them.

    Returns are `reach` wide to each side, so five columns cover all within five times that. The
    cost is the squared distance, but only the vertical one for a pixel with returns on both sides.
    """
    closer = np.where(distance_of(above) <= distance_of(below), above, below)
    column_cost, column_depth = distance_of(closer) ** 2, depth_of(closer)
    cost, depth = column_cost, column_depth
    for offset in (-2 * reach, 2 * reach, -4 * reach, 4 * reach):
        other = _from_column(column_cost, offset, NO_RETURN**2) + offset**2
        depth = np.where(other < cost, _from_column(column_depth, offset, 0), depth)
        cost = np.minimum(other, cost)
    # Steps along a ring grow towards the image's sides, and leave slits wider than `reach`.
    beside = (_from_column(column_cost, offset, NO_RETURN**2) for offset in (-2 * reach, 2 * reach))
    return np.minimum(cost, np.maximum(*beside)), depth
