"""The outlines of objects in one sweep, found with no model of the LiDAR."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Indices = NDArray[Any]

_CELL = np.radians(0.08)
_MAX_STEP = np.radians(4.5)
_JUMP = 0.1  # Of the range.
_MAX_CANDIDATES = 1500  # For each side of things.
_LINE_RADIUS = np.radians(1.0)


class DepthEdges(NamedTuple):
    """Short pieces of outline, in the LiDAR's frame."""

    points: Floats  # Half a step beyond an object's last return, at that return's range.
    tangents: Floats  # Unit vectors along the outline.
    spread: Floats  # How far across the outline the true edge may be, in radians.
    weights: Floats  # Near 0 for foliage.


def find_depth_edges(points: Floats, heading: float) -> DepthEdges:
    """`points` are finite, and `heading` is an azimuth in their midst."""
    ranges = np.linalg.norm(points, axis=1)
    azimuth = (np.arctan2(points[:, 1], points[:, 0]) - heading + np.pi) % (2 * np.pi) - np.pi
    angles = np.c_[azimuth, np.arcsin((points[:, 2] / ranges).clip(-1, 1))]
    order = np.lexsort((angles[:, 1], angles[:, 0], ranges))
    angles, nearness = angles[order], 1 / ranges[order]
    cells = ((angles - angles.min(axis=0)) / _CELL).astype(np.intp)
    spacing = _spacing(angles, cells)
    found = []
    for axis in (0, 1):
        before, after = _neighbours(cells, axis, spacing[1 - axis])
        for inner, outer, sign in ((before, after, 1), (after, before, -1)):
            last, step, weights = _last_returns(angles[:, axis], nearness, inner, outer)
            places = angles[last]
            places[:, axis] += sign * step / 2
            tangents, straightness = _lines(places, nearness[last], axis, spacing)
            spread = step * np.abs(tangents[:, 1 - axis]) / 12**0.5
            found.append((places, nearness[last], tangents, spread, weights * straightness))
    places, nearness, tangents, spread, weights = map(np.concatenate, zip(*found, strict=True))
    places[:, 0] += heading
    rays = _rays(places)
    along = _rays(places + 1e-4 * tangents) - rays
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    return DepthEdges(rays / nearness[:, None], along, spread, weights)


def _rays(angles: Floats) -> Floats:
    azimuth, elevation = angles.T
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=1)


def _spacing(angles: Floats, cells: Indices) -> tuple[float, float]:
    """The usual angle between returns, along rings and across them."""

    def gap(axis: int, width: float) -> float:
        after = _neighbours(cells, axis, width)[1]
        gaps = (angles[after, axis] - angles[:, axis])[after >= 0]
        return float(np.median(gaps).clip(_CELL, _MAX_STEP)) if len(gaps) else float(_MAX_STEP)

    along = gap(0, 2 * _CELL)
    across = gap(1, along)
    # Without rings, a thin strip is nearly empty, and only the product means anything.
    return (along, across) if along < across else ((along * across) ** 0.5,) * 2


def _neighbours(cells: Indices, axis: int, width: float) -> tuple[Indices, Indices]:
    """The return before and after each along an axis, in a strip of this width; -1 for none.

    Returns come nearest first, and of several abreast the nearest is the neighbour.
    """
    reach, count = max(round(0.45 * width / _CELL), 1), len(cells)
    along, across = cells[:, axis], cells[:, 1 - axis] + reach
    length = int(along.max()) + 1
    own = across * length + along
    # Sorting these orders the returns by strip, then along it, then by range.
    keys = np.sort((own * count + np.arange(count)) + _offsets(reach) * length * count, axis=None)
    places, returns = np.divmod(keys, count)
    is_first = np.r_[True, places[1:] != places[:-1]]
    places, returns = np.r_[-1, places[is_first], -1], np.r_[-1, returns[is_first], -1]
    at = np.searchsorted(places[1:-1], own) + 1
    before, after = (
        np.where(places[at + side] // length == across, returns[at + side], -1) for side in (-1, 1)
    )
    return before, after


def _offsets(reach: int) -> Indices:
    return np.arange(-reach, reach + 1)[:, None]


def _last_returns(
    angle: Floats, nearness: Floats, inner: Indices, outer: Indices
) -> tuple[Indices, Floats, Floats]:
    """Returns at which a surface ends, its step between returns, and how smooth it is there.

    The step is the near surface's own: parallax between lasers moves the far one, and sky has none.
    """
    second = np.where(inner >= 0, inner[inner], -1)
    step = np.abs(angle - angle[inner])
    slope = nearness[inner] / nearness - 1
    is_solid = (inner >= 0) & (np.abs(slope) < _JUMP) & (step < _MAX_STEP)
    bend = np.abs(nearness[second] - 2 * nearness[inner] + nearness) / nearness
    is_last, beyond, is_seen = is_solid.copy(), outer, np.zeros(len(angle), bool)
    for _ in range(3):
        steps = np.abs(angle[beyond] - angle) / np.maximum(step, _CELL)
        is_close = (beyond >= 0) & (steps < 3.5)
        # Inverse range is linear along a plane, so the ground's next ring is foreseen.
        foreseen = nearness * (1 - slope.clip(0) * steps)
        is_last &= ~is_close | (nearness[beyond] < foreseen * (1 - _JUMP))
        is_seen |= is_close
        beyond = np.where(beyond >= 0, outer[beyond], -1)
    # With nothing beyond, this may be the end of the LiDAR's field of view.
    is_last &= is_seen | (outer >= 0)
    weights = np.where(is_seen, 1.0, 0.5) * np.where((second >= 0) & (bend < 0.02), 1.0, 0.5)
    last = np.flatnonzero(is_last)
    last = last[:: len(last) // _MAX_CANDIDATES + 1]
    return last, step[last], weights[last]


def _lines(
    places: Floats, nearness: Floats, axis: int, spacing: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The direction of the outline through each place, and how far it can be trusted."""
    radius = max(_LINE_RADIUS, 2.3 * spacing[1 - axis])
    x, y, level = (each.astype(np.float32) for each in (*places.T, np.log(nearness)))
    dx, dy = x - x[:, None], y - y[:, None]
    is_near = (dx * dx + dy * dy < radius**2) & (np.abs(level - level[:, None]) < _JUMP)
    own, other = np.nonzero(is_near)
    count = np.bincount(own, minlength=len(x))
    dx, dy = dx[own, other], dy[own, other]
    mx, my, xx, yy, xy = (
        np.bincount(own, each, len(x)) / count for each in (dx, dy, dx * dx, dy * dy, dx * dy)
    )
    xx, yy, xy = xx - mx * mx, yy - my * my, xy - mx * my
    scatter = (xx + yy - np.hypot(xx - yy, 2 * xy)) / 2
    lean = (0.3 * spacing[1 - axis]) ** 2  # A lone place gets the direction across the search.
    turn = np.arctan2(2 * xy, xx - yy + (lean if axis else -lean)) / 2
    allowed = (0.4 * min(spacing)) ** 2 + np.radians(0.05) ** 2
    support = ((count - 0.8) / 3).clip(0, 1)
    # Returns along one ring share their error, so together they count as a few.
    share = min(1.0, (spacing[1 - axis] / spacing[axis]) ** 0.5)
    return np.c_[np.cos(turn), np.sin(turn)], share * support / (1 + scatter / allowed)
