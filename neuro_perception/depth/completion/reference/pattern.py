"""How far each row is filled. Distances are counted in the rings that the sensor has there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_COLUMNS = 64  # That are sampled.
_TOO_FAR = 255
_RING = 1 << 16  # One ring gap, in fixed point.
_RINGS_BRIDGED = 2  # To each side of a row.


class RowLimits(NamedTuple):
    """In rows, for each row."""

    above: NDArray[np.int64]  # A return this near above a pixel makes it valid.
    below: NDArray[np.int64]
    gap: NDArray[np.int64]  # So do returns on both sides that are at most this far apart.

    def beyond(self, first_row: int, end_row: int) -> int:
        """How far outside the rows that hold returns a pixel can be valid."""
        y = np.arange(len(self.gap))
        outside = np.maximum(first_row - y, y - (end_row - 1))
        return int(outside[outside <= np.maximum(self.above, self.below)].max(initial=0))


def even_limits(rows: int, support: int, max_gap: int) -> RowLimits:
    """Those of version 1, which are the same in every row."""
    return RowLimits(*(np.full(rows, limit) for limit in (support, support, max_gap)))


def pattern_limits(
    up: NDArray[np.int32], down: NDArray[np.int32], ring_gap: int, support: int, max_gap: int
) -> RowLimits:
    """`up` and `down` are each pixel's distances to the returns of its column."""
    steps = _RING // _ring_gaps(up, down, max(ring_gap, 1))
    place = np.cumsum(steps) - steps
    y = np.arange(len(place))

    def rows_within(rings: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        first = np.searchsorted(place, place - rings * _RING)
        end = np.searchsorted(place, place + rings * _RING, "right")
        return y - first, end - 1 - y

    above, below = (rows.clip(support, max_gap) for rows in rows_within(1))
    return RowLimits(above, below, np.minimum(np.add(*rows_within(_RINGS_BRIDGED)), max_gap))


def _ring_gaps(up: NDArray[np.int32], down: NDArray[np.int32], least: int) -> NDArray[np.int64]:
    """The median gap under each row. A row with none takes that of the row above."""
    x = (2 * np.arange(_COLUMNS) + 1) * up.shape[1] // (2 * _COLUMNS)
    spans = up[:-1, x] + down[1:, x] + 1
    # A slanting ring passes a column in more than one row, which is no gap.
    is_gap = (spans >= min(least, 3)) & (spans < _TOO_FAR)
    counts = is_gap.sum(axis=1)
    known = np.flatnonzero(counts >= 2)
    if not len(known):
        return np.full(len(up), least)
    medians = np.sort(np.where(is_gap, spans, _TOO_FAR))[known, counts[known] // 2]
    last_known = (np.searchsorted(known, np.arange(len(up)), "right") - 1).clip(0)
    return np.asarray(np.maximum(medians, least)[last_known], np.int64)
