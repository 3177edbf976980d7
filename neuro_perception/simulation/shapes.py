"""Solids, and the casting of many rays from one origin at them. z is up; the ground is z = 0."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Box:
    """A box along the axes."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]

    def distances(self, origin: Floats, rays: Floats) -> Floats:
        """How far along each of the (3, N) rays the surface is, or infinity."""
        start, rays = self._in_unit_size(origin, rays)
        with np.errstate(divide="ignore", invalid="ignore"):
            faces = (-1 - start) / rays, (1 - start) / rays
        enter, leave = np.fmin(*faces).max(axis=0), np.fmax(*faces).min(axis=0)
        return np.where((enter > 0) & (enter <= leave), enter, np.inf)

    def bearings(self, origin: Floats) -> list[tuple[float, float]]:
        """Intervals of azimuth outside which no ray from `origin` can hit."""
        offset, half = (self.centre - origin)[:2], np.array(self.size[:2]) / 2
        corners = offset + half * list(itertools.product((-1, 1), repeat=2))
        angles = np.arctan2(corners[:, 1], corners[:, 0])
        if (np.abs(offset) <= half).all():
            return [(-np.inf, np.inf)]
        if np.ptp(angles) > np.pi:  # Behind the origin, where azimuth wraps.
            return [(-np.inf, angles[angles < 0].max()), (angles[angles >= 0].min(), np.inf)]
        return [(angles.min(), angles.max())]

    def _in_unit_size(self, origin: Floats, rays: Floats) -> tuple[Floats, Floats]:
        half = np.array(self.size)[:, None] / 2
        return (origin - self.centre)[:, None] / half, rays / half


class Ellipsoid(Box):
    """The ellipsoid that just fits the box."""

    def distances(self, origin: Floats, rays: Floats) -> Floats:
        start, rays = self._in_unit_size(origin, rays)
        a, b, c = (rays**2).sum(axis=0), (start * rays).sum(axis=0), (start**2).sum() - 1
        with np.errstate(invalid="ignore"):
            enter = (-b - np.sqrt(b * b - a * c)) / a
        return np.where(enter > 0, enter, np.inf)


def cast(solids: Iterable[Box], origin: Floats, rays: Floats) -> Floats:
    """The multiple of each of the (3, N) rays that reaches a solid or the ground, or infinity."""
    # In order of azimuth, the few rays that can hit a solid are one slice.
    azimuth = np.arctan2(rays[1], rays[0])
    order = np.argsort(azimuth)
    azimuth, rays = azimuth[order], np.ascontiguousarray(rays[:, order])
    with np.errstate(divide="ignore"):
        nearest = np.where(rays[2] < 0, -origin[2] / rays[2], np.inf)
    for solid in solids:
        for interval in solid.bearings(origin):
            span = slice(*np.searchsorted(azimuth, interval))
            np.minimum(nearest[span], solid.distances(origin, rays[:, span]), out=nearest[span])
    distances = np.empty_like(nearest)
    distances[order] = nearest
    return distances
