"""The outlines of objects in one sweep, found with no model of the LiDAR."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Indices = NDArray[Any]

_CELL = np.radians(0.08)
_MAX_STEP = np.radians(4.5)
_HALF_BEAM = np.radians(0.05)  # A beam that only brushes an object still returns from it.
# Shares of the range:
_JUMP = 0.04
_SAME_SURFACE = 0.12
_MAX_BEND = 0.02

_MAX_CANDIDATES = 5000  # For each side of things.
_LINE_RADIUS = np.radians(0.8)


class DepthEdges(NamedTuple):
    """Short pieces of outline, in the LiDAR's frame."""

    points: Floats  # Between an object's last return and the next beam, at that return's range.
    tangents: Floats  # Unit vectors along the outline.
    spread: Floats  # How far across the outline the true edge may be, in radians.
    weights: Floats  # Near 0 for foliage.


def find_depth_edges(points: Floats, heading: float) -> DepthEdges:
    """`points` are finite, and `heading` is an azimuth in their midst."""
    origin = np.array([0, 0, _laser_height(points)])
    points = points - origin
    ranges = np.linalg.norm(points, axis=1)
    azimuth = (np.arctan2(points[:, 1], points[:, 0]) - heading + np.pi) % (2 * np.pi) - np.pi
    angles = np.c_[azimuth, np.arcsin((points[:, 2] / ranges).clip(-1, 1))]
    cells = ((angles - angles.min(axis=0)) / _CELL).astype(np.intp)
    order = np.lexsort((*angles.T, ranges))
    _, firsts = np.unique(cells[order] @ (1 << 16, 1), return_index=True)
    order = order[np.sort(firsts)]  # The nearest return of each cell, nearest first.
    angles, cells, nearness = angles[order], cells[order], 1 / ranges[order]
    spacing = _spacing(angles, cells)
    found = []
    for axis in (0, 1):
        before, after = _neighbours(cells, axis, spacing[1 - axis])
        for inner, outer, sign in ((before, after, 1), (after, before, -1)):
            last, step, weights = _last_returns(
                angles[:, axis], nearness, inner, outer, spacing[axis]
            )
            places = angles[last]
            places[:, axis] += sign * (step / 2 - _HALF_BEAM)
            tangents, straightness = _lines(places, nearness[last], axis, spacing)
            spread = step * np.abs(tangents[:, 1 - axis]) / 12**0.5
            found.append((places, nearness[last], tangents, spread, weights * straightness))
    places, nearness, tangents, spread, weights = map(np.concatenate, zip(*found, strict=True))
    places[:, 0] += heading
    rays = _rays(places)
    along = _rays(places + 1e-4 * tangents) - rays
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    return DepthEdges(origin + rays / nearness[:, None], along, spread, weights)


def _laser_height(points: Floats) -> float:
    """The height from which rings look sharpest. An HDL-64E's lasers are 0.2 m above its origin."""
    level, heights = np.hypot(points[:, 0], points[:, 1]), np.linspace(-0.28, 0.28, 15)
    blurs = []
    for height in heights:
        bins = ((np.arctan2(points[:, 2] - height, level) + np.pi / 2) / _CELL).astype(np.intp)
        # Against wide bins, or the level of a floor would look like one sharp ring.
        blurs.append(np.log(np.bincount(bins // 32)[bins // 32] / np.bincount(bins)[bins]).mean())
    best = int(np.argmin(blurs))
    return float(heights[best]) if blurs[best] < blurs[len(heights) // 2] - 0.15 else 0.0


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
    strips = np.arange(-reach, reach + 1)[:, None]
    keys = np.sort((own + strips * length) * count + np.arange(count), axis=None)
    places, returns = np.divmod(keys, count)
    is_first = np.r_[True, places[1:] != places[:-1]]
    places, returns = np.r_[-1, places[is_first], -1], np.r_[-1, returns[is_first], -1]
    at = np.searchsorted(places[1:-1], own) + 1
    before, after = (
        np.where(places[at + side] // length == across, returns[at + side], -1) for side in (-1, 1)
    )
    return before, after


def _last_returns(
    angle: Floats, nearness: Floats, inner: Indices, outer: Indices, usual: float
) -> tuple[Indices, Floats, Floats]:
    """Returns at which a surface ends, its step between returns, and how smooth it is there.

    The step is the near surface's own: parallax between lasers moves the far one, and sky has none.
    """
    second = np.where(inner >= 0, inner[inner], -1)
    step = np.abs(angle - angle[inner])
    slope = nearness[inner] / nearness - 1
    is_solid = (inner >= 0) & (np.abs(slope) < _SAME_SURFACE) & (step < _MAX_STEP)
    bend = np.abs(nearness[second] - 2 * nearness[inner] + nearness) / nearness
    reach = 3.5 * np.maximum(step, usual)
    is_last, beyond, is_seen = is_solid.copy(), outer, np.zeros(len(angle), bool)
    for _ in range(3):
        apart = np.abs(angle[beyond] - angle)
        is_close = (beyond >= 0) & (apart < reach)
        # Inverse range is linear along a plane, so the ground's next ring is foreseen.
        foreseen = nearness * (1 - slope.clip(0) * apart / np.maximum(step, usual / 2))
        is_last &= ~is_close | (nearness[beyond] < foreseen * (1 - _JUMP))
        is_seen |= is_close
        beyond = np.where(beyond >= 0, outer[beyond], -1)
    # With nothing beyond, it is sky, glass or dark paint, unless the field of view ends there.
    is_last &= is_seen | ((angle > angle.min() + 3 * step) & (angle < angle.max() - 3 * step))
    weights = np.where(is_seen, 1.0, 0.6) * np.where((second >= 0) & (bend < _MAX_BEND), 1.0, 0.5)
    gap = np.abs(angle[outer] - angle)
    step = np.where(is_seen & (gap < 1.6 * np.maximum(step, usual)), gap, step)
    last = np.flatnonzero(is_last)
    last = last[:: len(last) // _MAX_CANDIDATES + 1]
    return last, step[last], weights[last]


def _lines(
    places: Floats, nearness: Floats, axis: int, spacing: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The direction of the outline through each place, and how far it can be trusted."""
    radius = max(_LINE_RADIUS, 2.3 * spacing[1 - axis])
    own, other = _pairs(places.astype(np.float32), -np.log(nearness), radius)
    count = np.bincount(own, minlength=len(places))
    dx, dy = (places[other] - places[own]).T
    mx, my, xx, yy, xy = (
        np.bincount(own, each, len(places)) / count for each in (dx, dy, dx * dx, dy * dy, dx * dy)
    )
    xx, yy, xy = xx - mx * mx, yy - my * my, xy - mx * my
    scatter = (xx + yy - np.hypot(xx - yy, 2 * xy)) / 2
    lean = (0.3 * spacing[1 - axis]) ** 2  # A lone place gets the direction across the search.
    turn = np.arctan2(2 * xy, xx - yy + (lean if axis else -lean)) / 2
    allowed = (0.4 * min(spacing)) ** 2 + np.radians(0.05) ** 2
    support = ((count - 0.8) / 3).clip(0, 1)
    # Returns along one ring share their error, so together they count as a few.
    share = min(1.0, spacing[1 - axis] / spacing[axis])
    return np.c_[np.cos(turn), np.sin(turn)], share * support / (1 + 0.25 * scatter / allowed)


def _pairs(places: Floats, log_ranges: Floats, radius: float) -> tuple[Indices, Indices]:
    """Every two places that are close in angle and in range. The ranges must be in order."""
    pairs = [np.empty((0, 2), np.intp)]
    for start in range(0, len(places), 256):
        some, levels = places[start : start + 256], log_ranges[start : start + 256, None]
        low, high = np.searchsorted(
            log_ranges, levels[[0, -1], 0] + (-_SAME_SURFACE, _SAME_SURFACE)
        )
        dx, dy = (places[low:high, axis] - some[:, axis, None] for axis in (0, 1))
        is_level = np.abs(log_ranges[low:high] - levels) < _SAME_SURFACE
        pairs.append(np.argwhere((dx * dx + dy * dy < radius**2) & is_level) + np.r_[start, low])
    own, other = np.concatenate(pairs).T
    return own, other
