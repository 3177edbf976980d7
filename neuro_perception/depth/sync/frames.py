"""What one depth image is made from, with the picture lined up with its camera."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from neuro_perception.depth.alignment.monitor import Check
from neuro_perception.depth.completion.lens import Lens
from neuro_perception.depth.completion.reference.project import transform
from neuro_perception.depth.obstacles.lone import Returns
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import BILINEAR, Picture, Pixels
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

ImageLoader = Callable[[], Pixels | None]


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


@dataclass(frozen=True, eq=False, kw_only=True)
class _Frame:
    load_image: ImageLoader | None = field(default=None, repr=False)
    stamp_ns: int = 0  # Of the outputs.
    check: Check | None = None  # Where the calibration check is due.

    @cached_property
    def image(self) -> Pixels | None:
        """The camera's picture, grey or RGB, at the camera's size and as the `image` setting asks.

        It is decoded on first use. If it is missing or unusable, the notes say why.
        """
        return self.load_image() if self.load_image else None


@dataclass(frozen=True, eq=False)
class SweepFrame(_Frame):
    """A sweep as seen from the LiDAR, with the calibration that held at its time."""

    sweep: Sweep
    camera: Camera
    lidar_to_camera: Matrix
    deskewed_by: str | None = None  # The point times that were used.
    # The LiDAR's pose in `obstacle_frame`, or why there is none.
    lidar_to_level: Matrix | str = "the recording has no TF for obstacle_frame"
    correction: Matrix | None = None
    cloud_to_odom: Matrix | None = None  # If the poses were used.
    judged: Callable[[], Returns] | None = field(default=None, repr=False)  # Finds lone returns.
    lidar_to_cloud: Matrix | None = (
        None  # If the cloud came in another frame, which it still names.
    )

    def returns(self) -> Returns:
        """The points that depth and obstacles are made from."""
        if self.judged:
            return self.judged()
        return Returns(self.sweep.points, np.ones(len(self.sweep.points), np.float32))

    def centred(self, pose: Matrix) -> "SweepFrame":
        """With the points moved to the LiDAR, which has this pose among them."""
        given = self.sweep.points
        with np.errstate(all="ignore"):
            points = np.stack(transform(np.linalg.inv(pose)[:3].astype(np.float32), *given.T), 1)
        points[~given.any(axis=1)] = np.nan  # Moved, a missing return would pass for a real one.
        level = self.lidar_to_level
        return replace(
            self,
            sweep=replace(self.sweep, points=points),
            lidar_to_camera=self.lidar_to_camera @ pose,
            lidar_to_level=level if isinstance(level, str) else level @ pose,
            lidar_to_cloud=pose,
        )

    @property
    def cloud_to_camera(self) -> Matrix:
        """The transform as the user gave it."""
        if self.lidar_to_cloud is None:
            return self.lidar_to_camera
        return self.lidar_to_camera @ np.linalg.inv(self.lidar_to_cloud)

    @property
    def corrected(self) -> Matrix:
        """`lidar_to_camera` after the calibration check's correction, if there is one."""
        given = self.lidar_to_camera
        return given if self.correction is None else self.correction @ given


@dataclass(frozen=True, eq=False)
class SparseFrame(_Frame):
    """Returns that are already projected: metres, with 0 where there is none."""

    depth: NDArray[np.float32]
    camera: Camera


Frame = SweepFrame | SparseFrame


def image_loader(
    picture: Picture, name: str, camera: Camera, geometry: str, notes: Notes
) -> ImageLoader:
    """A frame's `load_image`. A bad picture costs a remark, and never the frame."""

    def load() -> Pixels | None:
        try:
            return registered(picture, camera, geometry)
        except InputError as error:
            notes.remark_once(f"going on without the image {name}: {error}")
            return None

    return load
