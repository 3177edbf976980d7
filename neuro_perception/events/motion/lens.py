"""Where a pixel looks, and how a turn of the camera moves it, through a lens that may distort."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.sensors.camera import Camera

Floats = NDArray[np.float64]
Cubic = tuple[float, float, float, float]
_ONE: Cubic = 1.0, 0.0, 0.0, 0.0


class Pinhole(NamedTuple):
    """A pinhole."""

    fx: float
    fy: float
    cx: float
    cy: float


class Distortion(NamedTuple):
    """`np_ego`'s two cubics, and one for a ray's angle over its distance from the centre."""

    sideways: Cubic = _ONE
    outward: Cubic = _ONE
    angle: Cubic | None = None  # None for a pinhole.


NO_DISTORTION = Distortion()


@functools.lru_cache(maxsize=4)
def distortion_of(camera: Camera) -> Distortion:
    """The radial part. The tangential one moves a turn's flow by too little to matter."""
    is_fisheye = camera.distortion_model == "equidistant"
    if not is_fisheye and not any(camera.d):
        return NO_DISTORTION
    angle = np.linspace(0.01, 2.0 if is_fisheye else 1.45, 400)
    if is_fisheye:
        radius = angle * np.polyval([*camera.d[::-1], 1], angle**2)
    else:
        k1, k2, _, _, k3, k4, k5, k6 = (*camera.d, 0.0, 0.0, 0.0)[:8]
        square = np.tan(angle) ** 2
        radius = np.tan(angle) * np.polyval([k3, k2, k1, 1], square)
        radius /= np.polyval([k6, k5, k4, 1], square)
    fx, _, cx, _, fy, cy = camera.k[:6]
    corner = math.hypot(max(cx, camera.width - cx) / fx, max(cy, camera.height - cy) / fy)
    slope = np.gradient(radius, angle, edge_order=2)
    # A polynomial may fold back before the corner, and means nothing from there on.
    holds = np.logical_and.accumulate((radius < 1.1 * corner) & (slope > 0.1))
    if holds.sum() < 8:
        return NO_DISTORTION
    angle, radius, slope = angle[holds], radius[holds], slope[holds]
    sideways = radius / np.tan(angle)

    def cubic(values: Floats, weights: Floats) -> Cubic:
        powers = np.vander(radius**2, 4, increasing=True) * weights[:, None]
        a, b, c, d = np.linalg.lstsq(powers, values * weights, rcond=None)[0].tolist()
        return a, b, c, d

    return Distortion(
        cubic(sideways, np.ones_like(radius)),
        cubic((slope - sideways) / radius**2, radius**2),
        cubic(angle / radius, radius),
    )


def _at(cubic: Cubic, s: Any) -> Any:
    return cubic[0] + s * (cubic[1] + s * (cubic[2] + s * cubic[3]))


def turn_flow(lens: Pinhole, distortion: Distortion, x: Any, y: Any) -> list[list[Any]]:
    """For a pixel or arrays of them: the shift across and down, for a unit turn about each axis."""
    x, y = (x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy
    sideways = outward = 1.0
    if distortion.angle:
        sideways, outward = (_at(each, x * x + y * y) for each in distortion[:2])
    fx, fy = lens[:2]
    return [
        [fx * outward * x * y, -fx * (sideways + outward * x * x), fx * y],
        [fy * (sideways + outward * y * y), -fy * outward * x * y, -fy * x],
    ]


def bearing_of(
    lens: Pinhole, distortion: Distortion, x: float, y: float
) -> tuple[float, float, float]:
    """A unit vector in the optical frame."""
    x, y = (x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy
    radius = math.hypot(x, y) + 1e-12
    angle = radius * _at(distortion.angle, radius**2) if distortion.angle else math.atan(radius)
    return math.sin(angle) * x / radius, math.sin(angle) * y / radius, math.cos(angle)
