"""Whether a calibration's numbers make sense. It needs no image."""

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.view import View
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix, TransformTree, inverse, optical_mount

Floats = NDArray[Any]

OPTICAL_AXES = optical_mount(0.0, (0, 0, 0))  # From a camera's frame with x forward and z up.
_RATIOS = np.array([1.125, 1.2, 1.25, 4 / 3, 1.5, 1.6, 2, 2.25, 2.4, 2.5, 3, 4, 6, 8])
_RATIOS = np.r_[_RATIOS, 1 / _RATIOS]
_OFF_CENTRE = 0.11  # Of the image's side. Lenses and rectification stay well within it.
_MIN_FOCAL = 0.08  # Of the image's longer side. A fisheye of 220 degrees has 0.26.
_MAX_APART_M = 10.0


class Oddity(NamedTuple):
    """Something in the numbers that is wrong, or else unusual."""

    cause: str
    words: str
    is_wrong: bool = True
    pose: Matrix | None = None  # What was probably meant.
    camera: Camera | None = None


def find_oddity(camera: Camera, geometry: str, pose: Matrix, points: Floats) -> Oddity | None:
    """The worst one. `geometry` says whether the image is raw or rectified."""
    found = [_odd_intrinsics(camera, geometry), _odd_transform(camera, geometry, pose, points)]
    return max(filter(None, found), key=lambda each: each.is_wrong, default=None)


def intrinsics_of(camera: Camera, geometry: str) -> Floats:
    """fx, fy, cx and cy of the raw or the rectified image."""
    return np.array((camera if geometry == "raw" else camera.rectified()).k)[[0, 4, 2, 5]]


def baseline_of(camera: Camera) -> Floats:
    """Where P puts the origin of the camera's frame, seen from the camera, in metres."""
    p = np.reshape(camera.p, (3, 4))
    shift = p[:, 3] - p[2, 3] * np.r_[p[:2, 2], 0]
    return np.asarray(shift / (p[0, 0], p[1, 1], 1))


def doubled_baseline(camera: Camera, tree: TransformTree) -> str:
    """A right camera's P already leads from the left one's frame. Says so if TF does that too."""
    baseline = baseline_of(camera)
    for name in tree.frames() if (length := np.linalg.norm(baseline)) > 0.02 else ():
        with contextlib.suppress(InputError):
            left = tree.lookup(camera.frame_id, name, 0)
            if np.trace(left) > 3.99 and np.linalg.norm(left[:3, 3] - baseline) < 0.15 * length:
                return (
                    f"the stereo baseline of {length:.3f} m is in both TF and P: "
                    f"set camera_frame to {name}"
                )
    return ""


def with_intrinsics(camera: Camera, geometry: str, focal: float, centre: Any) -> Camera:
    """Its focal lengths times one factor, and its principal point times one for each axis."""
    old = intrinsics_of(camera, geometry)[2:]
    pixel_map = np.diag([focal, focal, 1.0])
    pixel_map[:2, 2] = (old + 0.5) * centre - 0.5 - focal * old
    k, p = pixel_map @ np.reshape(camera.k, (3, 3)), pixel_map @ np.reshape(camera.p, (3, 4))
    return replace(camera, k=tuple(k.flat), p=tuple(p.flat))


def rescalings(camera: Camera, geometry: str) -> list[tuple[str, Camera]]:
    """The camera as it would be, were its intrinsics those of another size. The likeliest first."""
    size, centre = np.array([camera.width, camera.height]), intrinsics_of(camera, geometry)[2:]
    if (centre < 2).any():
        return []
    wanted = size / 2 / (centre + 0.5)
    words = "the intrinsics are those of an image of about {:.0f}x{:.0f}, not {}x{}"
    found = []
    for axis in (0, 1):
        misses = np.abs(np.log(_RATIOS / wanted[axis]))
        ratios = [_RATIOS[at] for at in np.argsort(misses)[:2] if misses[at] < 0.1]
        for ratio in ratios + [wanted[axis]] * bool(misses.min() > 0.02):
            apart = np.abs(np.log(wanted / ratio))
            # An image of another shape is cropped about its middle.
            for factors in (np.where(apart < limit, ratio, wanted) for limit in (0.22, 0.1)):
                if np.abs(np.log(factors)).max() > 0.08:
                    other = with_intrinsics(camera, geometry, ratio, factors)
                    found.append((words.format(*size / factors, *size), other))
    if np.abs(np.log(wanted)).min() > 0.1:
        cropped = with_intrinsics(camera, geometry, 1, wanted)
        found.append((words.format(*size / wanted, *size), cropped))
    return list(dict.fromkeys(found))


def _odd_intrinsics(camera: Camera, geometry: str) -> Oddity | None:
    fx, fy, cx, cy = intrinsics_of(camera, geometry)
    size = f"{camera.width}x{camera.height}"
    if camera.is_window:
        return None
    if max(fx, fy) < _MIN_FOCAL * max(camera.width, camera.height):
        words = f"a focal length of {fx:.4g} is too short for an image of {size}: is it in pixels?"
        return Oddity("intrinsics", words)
    shares = np.array([(cx + 0.5) / camera.width, (cy + 0.5) / camera.height])
    offsets = shares - 0.5
    if np.abs(offsets).max() < 2 * _OFF_CENTRE and np.abs(offsets).min() < _OFF_CENTRE:
        return None
    words = (
        f"the principal point ({cx:.1f}, {cy:.1f}) lies at {shares[0]:.0%} of the width and "
        f"{shares[1]:.0%} of the height of the {size} image, not near its middle"
    )
    if np.abs(offsets).min() < _OFF_CENTRE:  # As when the sky or the bonnet is cut off.
        return Oddity("intrinsics", f"{words}, which is right only if it is cropped", False)
    if offsets.prod() > 0 and (others := rescalings(camera, geometry)):
        return Oddity("intrinsics", f"{words}: {others[0][0]}", camera=others[0][1])
    return Oddity("intrinsics", f"{words}: is K transposed, or are width and height swapped?")


def _odd_transform(camera: Camera, geometry: str, pose: Matrix, points: Floats) -> Oddity | None:
    points = points[:: len(points) // 5000 + 1]
    points = points[(np.abs(points) < 1e9).all(axis=1) & points.any(axis=1)]
    if not len(points):
        return None
    inverted = inverse(pose)
    place, middle = inverted[:3, 3], np.median(points, axis=0)
    # A cloud in a map's frame is far from its origin too, and the camera with it.
    apart = float(np.linalg.norm(place))
    if apart > _MAX_APART_M and np.linalg.norm(place - middle) > np.linalg.norm(middle) + apart / 2:
        words = f"the camera is {apart:.1f} m from the LiDAR: is the translation in metres?"
        return Oddity("transform", words)
    if pose[2, 2] > 0.9 and _share_in_view(camera, geometry, pose, points) < 0.01:
        words = "the camera looks along the LiDAR's z, where there are no returns, so its frame is"
        return Oddity("transform", f"{words} not an optical frame", pose=OPTICAL_AXES @ pose)
    if pose[1, 2] > -0.5 and inverted[1, 2] < -0.9:
        words = (
            "the camera is not upright beside the LiDAR, and would be by the inverse transform: "
            "unless it is mounted so, the transform is the wrong way round"
        )
        return Oddity("transform", words, False, inverted)
    return None


def _share_in_view(camera: Camera, geometry: str, pose: Matrix, points: Floats) -> float:
    view = View(camera, DepthConfig(image=geometry))
    (fx, fy, cx, cy), matrix = view.intrinsics, view.projection(pose).matrix
    x, y, z = matrix[:, :3] @ points.T + matrix[:, 3:]
    u, v = view.lens.distort(x / z.clip(1e-3), y / z.clip(1e-3))
    u, v = fx * u + cx, fy * v + cy
    return float(((z > 1e-3) & (u > 0) & (u < camera.width) & (v > 0) & (v < camera.height)).mean())
