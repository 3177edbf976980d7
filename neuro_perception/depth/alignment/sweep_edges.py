"""The edges in one sweep: outlines, where depth jumps, and marks, where intensity does."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.kernels import local_moments
from neuro_perception.depth.alignment.scan import MAX_STEP, Scan

Floats = NDArray[Any]
Indices = NDArray[Any]

_HALF_BEAM = np.radians(0.05)  # A beam that only brushes an object still returns from it.
# Shares of the range:
_JUMP = 0.04
_SAME_SURFACE = 0.12
_MAX_BEND = 0.02

_LINE_RADIUS = np.radians(0.8)
_SPARSE_GAP = np.radians(2)
_MIN_WEIGHT = 0.03
_MAX_EDGES = 8000  # For each side of things.


class Edges(NamedTuple):
    """Short pieces of edge, in the LiDAR's frame."""

    points: Floats  # Between two beams. An outline is at the range of the nearer one.
    normals: Floats  # Unit vectors across the edge. If it is signed, to its brighter side.
    spread: Floats  # How far across the edge its true place may be, in radians.
    weights: Floats  # From 0 to 1, and near 0 for foliage.
    is_signed: NDArray[np.bool_]

    @classmethod
    def none(cls) -> "Edges":
        """No edges."""
        return cls(np.empty((0, 3)), np.empty((0, 3)), np.empty(0), np.empty(0), np.empty(0, bool))

    def take(self, at: Indices) -> "Edges":
        """Some of them."""
        return Edges(*(each[at] for each in self))


def find_edges(scan: Scan, most: int) -> Edges:
    """The `most` strongest all round, in order. They do not depend on any camera."""
    found = [_outlines(scan, axis, side) for axis in (0, 1) for side in (0, 1)]
    if (brightness := _brightness(scan.intensity)) is not None:
        found += [each for axis in (0, 1) for each in _marks(scan, brightness, axis)]
    edges = Edges(*map(np.concatenate, zip(*found, strict=True)))
    order = np.argsort(-edges.weights, kind="stable")[:most]
    return edges.take(order[edges.weights[order] > _MIN_WEIGHT])


def _outlines(scan: Scan, axis: int, side: int) -> Edges:
    last, step, weights = _last_returns(scan, axis, side)
    places = scan.angles[:, last].T
    places[:, axis] += (2 * side - 1) * (step / 2 - _HALF_BEAM)
    across, straightness = _lines(scan, last, places, axis)
    spread = step * np.abs(across[:, axis]) / 12**0.5
    return _edges(scan, places, scan.nearness[last], across, spread, weights * straightness, False)


def _last_returns(scan: Scan, axis: int, side: int) -> tuple[Indices, Floats, Floats]:
    """Returns at which a surface ends, the angle to the next beam, and how clear the end is."""
    angle, outer, inner = scan.angles[axis], *scan.neighbours[axis, [side, 1 - side]]
    usual, gap = scan.usual[axis, side], scan.gaps[axis, side]
    may_end = (scan.nearness[outer] < scan.nearness * (1 - _JUMP)) | (gap > 3.5 * usual)
    at = np.flatnonzero(may_end & (usual < MAX_STEP))
    nearness, usual, gap, first = scan.nearness[at], usual[at], gap[at], inner[at]
    step = scan.gaps[axis, 1 - side, at]
    slope = scan.nearness[first] / nearness - 1
    is_solid = (step < 3.5 * scan.usual[axis, 1 - side, at]) & (np.abs(slope) < _SAME_SURFACE)
    # A pole may be one return wide. So is the ground, between rings.
    is_thin = ~is_solid & ((slope < 0) | np.isinf(step)) & (axis == 0)
    fall = np.where(is_solid, slope / step, 0)
    is_last, is_seen, beyond = is_solid | is_thin, gap < 3.5 * usual, outer[at]
    for count in range(3):
        apart = np.abs(angle[beyond] - angle[at])
        is_close = (beyond >= 0) & (apart < 3.5 * usual)
        # Inverse range is linear along a plane, so the ground's next ring is foreseen.
        foreseen = nearness * (1 - 1.3 * fall.clip(0) * apart)
        if axis and not count:  # A surface that goes on after a gap has only missed a ring.
            is_close = beyond >= 0
        is_last &= ~is_close | (scan.nearness[beyond] < foreseen * (1 - _JUMP))
        beyond = np.where(beyond >= 0, outer[beyond], -1)
    # With nothing beyond, it is sky, glass or dark paint, unless the field of view ends there.
    margin = np.minimum(angle[at] - angle.min(), angle.max() - angle[at])
    is_last &= is_seen | (margin > 3 * usual)
    second = np.where(first >= 0, inner[first], -1)
    onward = scan.gaps[axis, 1 - side, first].clip(max=MAX_STEP)
    bend = np.abs((scan.nearness[second] - scan.nearness[first]) / nearness - fall * onward)
    weights = np.where(is_seen, 1.0, 0.6) * np.where((second >= 0) & (bend < _MAX_BEND), 1.0, 0.5)
    weights = np.where(is_thin, 0.4, weights)
    last = np.flatnonzero(is_last)
    last = last[:: len(last) // _MAX_EDGES + 1]
    return at[last], np.where(gap < 1.6 * usual, gap, usual)[last], weights[last]


def _brightness(intensity: Floats | None) -> Floats | None:
    """Log intensity, whatever its unit. None if it says nothing."""
    if intensity is None:
        return None
    values = np.nan_to_num(intensity, nan=0, posinf=0, neginf=0).clip(0)
    if not (typical := np.percentile(values, 75)):
        return None
    return np.asarray(np.log(values.clip(max=100 * typical) / typical + 0.3), np.float32)


def _marks(scan: Scan, brightness: Floats, axis: int) -> list[Edges]:
    """Steps in intensity on a smooth surface: those that rise along the axis, then the falls."""
    before, after = scan.neighbours[axis]
    behind, ahead = scan.gaps[axis].clip(max=1)
    rise = scan.nearness[after] / scan.nearness - 1
    # The slopes to either side foretell each other on a plane.
    bend = np.abs(rise - (1 - scan.nearness[before] / scan.nearness) * ahead / behind)
    is_linked = ahead < np.minimum(1.6 * scan.usual[axis, 1], MAX_STEP)
    is_smooth = is_linked & (bend < 0.04) & (np.abs(rise) < _SAME_SURFACE)
    steps = np.where(is_smooth, brightness[after] - brightness, np.nan)
    if axis:  # Each laser has its own gain.
        steps -= scan.by_band(steps, 0.5)
    steps = np.nan_to_num(steps, nan=0, neginf=0)
    # A step counts against those round it, and not at all among leaves.
    noise = np.where(bend < 0.02, np.abs(steps), np.float32(0.5))
    for _ in range(3):
        noise = (noise + noise[before] + noise[after]) / 3
        before, after = (np.where(each >= 0, each[each], -1) for each in (before, after))
    clarity = steps**2 / (steps**2 + (2 * noise) ** 2 + 0.3**2)
    found = []
    for sign in (1, -1):
        at = np.flatnonzero((sign * steps > 0) & (clarity > 0.4))
        at = at[np.argsort(-clarity[at], kind="stable")[:_MAX_EDGES]]
        other = scan.neighbours[axis, 1, at]
        places = (scan.angles[:, at] + scan.angles[:, other]).T / 2
        nearness = (scan.nearness[at] + scan.nearness[other]) / 2
        spread = ahead[at] / 12**0.5
        across, straightness = _lines(scan, at, places, axis)
        weights = 0.8 * clarity[at] * straightness
        found.append(
            _edges(scan, places, nearness, across, spread * np.abs(across[:, axis]), weights, False)
        )
        # What is brighter to the laser is mostly so to the camera. That needs no line to show.
        rising = np.tile(sign * np.eye(2)[axis], (len(at), 1))
        weights = 0.5 * clarity[at] * _share(scan, at, axis) * (0.7 if axis else 1)
        found.append(_edges(scan, places, nearness, rising, spread, weights, True))
    return found


def _lines(scan: Scan, at: Indices, places: Floats, axis: int) -> tuple[Floats, Floats]:
    """The direction across the outline through each place, and how far it can be trusted."""
    own, other = scan.spacing(axis, at), scan.spacing(1 - axis, at)
    radii = np.maximum(_LINE_RADIUS, 1.3 * other)
    sums = local_moments(places, np.log(scan.nearness[at]), radii, _SAME_SURFACE)
    mx, my, xx, yy, xy = sums[1:] / sums[0]
    xx, yy, xy = xx - mx * mx, yy - my * my, xy - mx * my
    scatter = (xx + yy - np.hypot(xx - yy, 2 * xy)) / 2
    lean = (0.3 * other) ** 2  # A lone place gets the direction across the search.
    turn = np.arctan2(2 * xy, xx - yy + (lean if axis else -lean)) / 2
    allowed = (0.4 * np.minimum(own, other)) ** 2 + np.radians(0.05) ** 2
    support = ((sums[0] - 0.8) / 3).clip(0, 1)
    trust = support / (1 + 0.12 * scatter / allowed)
    if axis == 0:  # Few things are tall enough to make a line across sparse rings.
        least = 0.6 * (other / _SPARSE_GAP).clip(max=1)
        turn = np.where(trust < least, np.pi / 2, turn)
        trust = np.maximum(trust, least)
    return np.c_[-np.sin(turn), np.cos(turn)], trust * _share(scan, at, axis)


def _share(scan: Scan, at: Indices, axis: int) -> Floats:
    """Edges between the same two rings share their error, so together they count as a few."""
    return np.asarray((scan.spacing(1 - axis, at) / scan.spacing(axis, at)).clip(max=1))


def _edges(
    scan: Scan,
    places: Floats,
    nearness: Floats,
    across: Floats,
    spread: Floats,
    weights: Floats,
    is_signed: bool,
) -> Edges:
    places = places.astype(np.float64)
    normals = scan.rays(places + 1e-4 * across) - scan.rays(places)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    points = scan.points(places, nearness)
    points, normals, spread, weights = (
        a.astype(np.float32) for a in (points, normals, spread, weights)
    )
    return Edges(points, normals, spread, weights, np.full(len(places), is_signed))
