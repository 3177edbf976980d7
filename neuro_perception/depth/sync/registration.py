"""Makes a picture line up with the camera that depth is drawn for."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from neuro_perception.depth.completion.lens import Lens
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import BILINEAR, Picture, Pixels


def registered(picture: Picture, camera: Camera, geometry: str) -> Pixels:
    """The picture at the camera's size, `raw` or `rectified` as asked."""
    pixels = _resized(picture.decode(), camera)
    if picture.geometry in ("", geometry) or not _is_warped(camera):
        return pixels
    sources = _sources(camera, geometry)
    return pixels.reshape(sources.size, *pixels.shape[2:]).take(sources, axis=0)


def _resized(pixels: Pixels, camera: Camera) -> Pixels:
    height, width = pixels.shape[:2]
    if (width, height) == (camera.width, camera.height):
        return pixels
    # A scaled copy keeps its shape to within a pixel. Of a crop, nothing says where it was cut.
    if abs(width * camera.height - height * camera.width) > max(camera.width, camera.height):
        raise InputError(
            f"it is {width}x{height}, but the camera is {camera.width}x{camera.height}: "
            "is it cropped, or another camera's?"
        )
    size = camera.width, camera.height
    return np.asarray(Image.fromarray(pixels).resize(size, BILINEAR))


def _is_warped(camera: Camera) -> bool:
    moved = not np.allclose(camera.k + camera.r, camera.rectified().k + tuple(np.eye(3).flat))
    return moved or Lens.of(camera) != Lens()


@functools.lru_cache(maxsize=1)
def _sources(camera: Camera, geometry: str) -> NDArray[np.int32]:
    """For each pixel of `geometry`, the nearest one of the other. Borders are smeared outwards,
    since black would draw an edge."""
    lens, rotation = Lens.of(camera), np.reshape(camera.r, (3, 3))
    raw, rectified = np.reshape(camera.k, (3, 3)), np.reshape(camera.rectified().k, (3, 3))
    ones, columns = np.ones(camera.width), np.arange(camera.width)
    to_ray = np.linalg.inv(raw if geometry == "raw" else rectified @ rotation)
    sources = np.empty((camera.height, camera.width), np.int32)
    for row, out in enumerate(sources):  # By rows, so that a 4K image needs no large temporaries.
        x, y, z = to_ray @ (columns, row * ones, ones)
        with np.errstate(all="ignore"):
            if geometry == "raw":
                u, v, w = rectified @ rotation @ (*lens.undistort(x / z, y / z), ones)
            else:
                u, v, w = raw @ (*lens.distort(x / z, y / z), ones)
            u, v = np.rint(np.nan_to_num((u / w, v / w)))
        out[:] = v.clip(0, camera.height - 1) * camera.width + u.clip(0, camera.width - 1)
    return sources
