"""Lens distortion, in the precision of its arguments. native/depth/project.c has the same bits."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.sensors.camera import Camera

Floats = NDArray[Any]
_ANGLES = np.radians(np.linspace(0, 89, 4096))


class LensModel(IntEnum):
    """The formulas that projection knows. `plumb_bob` is a rational lens with three zeros."""

    PINHOLE = 0
    RATIONAL = 1
    EQUIDISTANT = 2


@dataclass(frozen=True)
class Lens:
    """Maps x/z and y/z to where a lens puts them."""

    model: LensModel = LensModel.PINHOLE
    coefficients: tuple[float, ...] = (0.0,) * 8

    @classmethod
    def of(cls, camera: Camera) -> "Lens":
        """The lens of a camera's raw image."""
        coefficients = (camera.d + (0.0,) * 8)[:8]
        if camera.distortion_model == "equidistant":
            return cls(LensModel.EQUIDISTANT, coefficients)
        return cls(LensModel.RATIONAL, coefficients) if any(coefficients) else cls()

    def distort(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Where the lens puts each point."""
        if self.model == LensModel.PINHOLE:
            return x, y
        r2 = x * x + y * y
        radial = self._radial(r2)
        if self.model == LensModel.EQUIDISTANT:
            return x * radial, y * radial
        p1, p2 = np.array(self.coefficients[2:4], x.dtype)
        return (
            x * radial + (x.dtype.type(2 * p1) * x * y + p2 * (r2 + 2 * x * x)),
            y * radial + (x.dtype.type(2 * p2) * x * y + p1 * (r2 + 2 * y * y)),
        )

    def undistort(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The inverse of `distort`; NaN where no point within `max_radius` lands."""
        if self.model == LensModel.PINHOLE:
            return x, y
        radii, distorted = self._profile
        target_x, target_y = x, y
        # The table inverts the radial part; the small tangential part is taken off in rounds.
        for _ in range(
            8 if self.model == LensModel.RATIONAL and any(self.coefficients[2:4]) else 1
        ):
            radius = np.maximum(np.hypot(target_x, target_y), 1e-12)
            ratio = np.interp(radius, distorted, radii, right=np.nan) / radius
            u, v = target_x * ratio, target_y * ratio
            landed_x, landed_y = self.distort(u, v)
            target_x, target_y = target_x + x - landed_x, target_y + y - landed_y
        return u, v

    @property
    def max_radius(self) -> float:
        """Beyond it the polynomial turns back, and would fold outside points into the image."""
        return float(self._profile[0][-1])

    @cached_property
    def _profile(self) -> tuple[Floats, Floats]:
        radii = np.tan(_ANGLES)
        with np.errstate(all="ignore"):
            distorted = radii * self._radial(radii * radii)
            rising = np.logical_and.accumulate(np.diff(distorted) > 0).sum()
        return radii[: rising + 1], distorted[: rising + 1]

    def _radial(self, r2: Floats) -> Floats:
        d = np.array(self.coefficients, r2.dtype)
        if self.model == LensModel.EQUIDISTANT:
            ratio = _atan_ratio(r2)
            a2 = r2 * ratio * ratio
            radial: Floats = ratio * (1 + a2 * (d[0] + a2 * (d[1] + a2 * (d[2] + a2 * d[3]))))
        else:
            radial = 1 + r2 * (d[0] + r2 * (d[1] + r2 * d[4]))
            radial = radial / (1 + r2 * (d[5] + r2 * (d[6] + r2 * d[7])))
        return radial


def _atan_ratio(r2: Floats) -> Floats:
    """atan(r) / r, without the maths library, whose last bit differs between machines."""
    first = 1 / (1 + np.sqrt(1 + r2))
    t2 = r2 * first * first
    second = 1 / (1 + np.sqrt(1 + t2))
    w = t2 * second * second
    series = np.zeros_like(r2)
    for n in range(13, 0, -2):
        series = r2.dtype.type(1) / r2.dtype.type(n) - w * series
    ratio: Floats = 4 * first * second * series
    return ratio
