"""Tells the lone returns of dust, rain and spray from those of thin things.

A return has company if a neighbouring beam, in its own ring or the next, ends at about its range.
One without is lone, unless it lies in a line of four, as on a slanting wire, or the sweep before
had one there too. So are two that float together, unless they are bright. A faint one is lone
however often it comes back.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import Image
from neuro_perception.runtime.native import address, library
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

_JOINED, _SINGLE, _FLOATS, _ADRIFT = 1, 3, 4, 8  # As in neuro_perception.h.
_FAINT, _BRIGHT = 0.5, 1.5  # Of the median intensity.
_MOST_IN_LINES = 3000  # Among more, chance makes lines, and they take too long to find.
_DUST_REACH_M = 40.0  # Farther on, a lone return is all that depth has of some real thing.
_CUBE_M = 0.1


class Returns(NamedTuple):
    """A sweep's points, for depth and for obstacles."""

    points: Image  # NaN for a lone return in open air. One among foliage helps the depth.
    confidence: Image  # 0 for any lone return, and 1 for the others.


class Company:
    """One sweep's returns, judged by that sweep alone. The work is done on first use."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep

    @cached_property
    def _judged(self) -> tuple[NDArray[np.intp], NDArray[np.bool_], NDArray[np.bool_]]:
        """The lone returns' indices, whether each is adrift, and whether it is faint."""
        points = np.require(self._sweep.points, np.float32, ["C", "A", "W"])
        kinds, count = np.empty(len(points), np.uint8), len(points)
        given = address(points, np.float32, (count, 3))
        if not library().np_lone_returns(given, count, kinds.ctypes.data):
            raise MemoryError
        at = np.flatnonzero(kinds > _JOINED)
        floats, brightness = kinds[at] & _FLOATS > 0, _brightness(self._sweep.intensity, kinds, at)
        is_lone = (kinds[at] & 3 == _SINGLE) | (floats & (brightness < _BRIGHT))
        tried = floats | (len(at) <= _MOST_IN_LINES)
        is_lone[tried] &= ~_in_line(points[at[tried]])
        return at[is_lone], kinds[at[is_lone]] & _ADRIFT > 0, brightness[is_lone] < _FAINT

    def returns(self, earlier: "Callable[[], Image] | None" = None) -> Returns:
        """`earlier` gives the lone returns of the sweep before, in this one's frame."""
        at, is_adrift, is_faint = self._judged
        points = np.array(self._sweep.points, np.float32, order="C")
        # A message that is sent again is no second look.
        if earlier and len(at) and not np.array_equal(before := earlier(), points[at]):
            is_lone = is_faint | ~_is_among(points[at], before)
            at, is_adrift = at[is_lone], is_adrift[is_lone]
        confidence = np.ones(len(points), np.float32)
        is_adrift = is_adrift & (np.linalg.norm(points[at], axis=1) < _DUST_REACH_M)
        points[at[is_adrift]], confidence[at] = np.nan, 0
        return Returns(points, confidence)

    def lone_points(self, move: Matrix | None) -> Image:
        points = self._sweep.points[self._judged[0]]
        return points if move is None else (points @ move[:3, :3].T + move[:3, 3]).astype("f4")


def _brightness(
    intensity: NDArray[Any] | None, kinds: NDArray[np.uint8], at: NDArray[np.intp]
) -> NDArray[Any]:
    """Over the sweep's median, since each sensor has its own unit. 1 where it is not known."""
    step = len(kinds) // 1000 | 1
    usual = () if intensity is None else intensity[::step][kinds[::step] == _JOINED]
    if intensity is None or not len(usual) or not (median := float(np.median(usual))) > 0:
        return np.ones(len(at))
    return np.asarray(np.nan_to_num(intensity[at] / median, nan=1))


def _in_line(points: Image) -> NDArray[np.bool_]:
    found, order = np.zeros(len(points), np.bool_), np.argsort(points[:, 0])
    if len(points) <= _MOST_IN_LINES:
        in_order = points[order]
        library().np_points_in_line(in_order.ctypes.data, len(points), found.ctypes.data)
        found[order] = found.copy()
    return found


def _is_among(points: Image, others: Image) -> NDArray[np.bool_]:
    """Whether each shares a small cube with one of the others, in either of two staggered grids."""
    found = np.zeros(len(points), bool)
    for shift in (0.0, 0.5):
        own, other = (
            np.floor(each / _CUBE_M + shift).astype(np.int64) @ (1 << 42, 1 << 21, 1)
            for each in (points, others)
        )
        found |= np.isin(own, other)
    return found
