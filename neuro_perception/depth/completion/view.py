"""The geometry of the output image, and the numbers that the stages take from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.lens import Lens
from neuro_perception.sensors.camera import Camera

PROCESSING_VERSION = 2  # The newest.
MAX_GAP_ROWS = 254
VERSION_1_GAP_DEG = 5.0
_SIDEWAYS = math.sin(math.radians(50))  # Past 45, so that a mount at 45 degrees does not flicker.
_MAX_SLOPE = 40.0  # A surface seen at under 1.4 degrees is taken for a jump between two.


class Gaps(NamedTuple):
    """Which gaps between returns are filled."""

    most: int  # Rows.
    version: int  # Of the processing. 1 fills them all, and 2 those of the sensor's pattern.


@dataclass(frozen=True, eq=False)
class Projection:
    """Everything that takes a LiDAR point to a pixel."""

    width: int
    height: int
    matrix: NDArray[np.float32]  # 3x4, into the frame whose z is depth
    intrinsics: NDArray[np.float32]  # fx, fy, cx, cy
    lens: Lens
    depth_limits: tuple[float, float]

    @cached_property
    def epipole(self) -> NDArray[np.float32]:
        """The LiDAR's position in homogeneous pixels, which sets each return's parallax."""
        (fx, fy, cx, cy), (x, y, z) = self.intrinsics, self.matrix[:, 3]
        return np.array([fx * x + cx * z, fy * y + cy * z, z], np.float32)

    @cached_property
    def quarter_turns(self) -> int:
        """Anticlockwise turns of the image that make rings run across it, as the fill needs."""
        up_along_x = float(self.matrix[0, 2])
        return 0 if abs(up_along_x) < _SIDEWAYS else int(math.copysign(1, up_along_x))

    @cached_property
    def turned_epipole(self) -> NDArray[np.float32]:
        """The epipole in the image after `quarter_turns`."""
        u, v, w = self.epipole
        turned = {0: (u, v), 1: (v, (self.width - 1) * w - u), -1: ((self.height - 1) * w - v, u)}
        return np.array([*turned[self.quarter_turns], w], np.float32)


class View:
    """A camera's image after the config's choice of raw or rectified, crop and scale."""

    def __init__(self, source: Camera, config: DepthConfig) -> None:
        camera = source.cropped(*config.crop)
        width, height = (
            max(round(side * config.scale), 1) for side in (camera.width, camera.height)
        )
        raw = config.image == "raw"
        camera = camera.resized(width, height)
        self.camera = camera = camera if raw else camera.rectified()
        self.lens = Lens.of(camera)
        self.intrinsics = np.array([camera.k[i] for i in (0, 4, 2, 5)], np.float32)
        self._max_gap_deg = config.max_gap_deg
        self.max_jump = _MAX_SLOPE / min(camera.k[0], camera.k[4])
        self._depth_limits = config.min_depth, config.max_depth

        # A right camera's baseline is in p, measured along the rectified axes.
        r = np.reshape(camera.r, (3, 3))
        fx, _, cx, tx, _, fy, cy, ty, *_, tz = camera.p
        baseline = np.array([(tx - cx * tz) / fx, (ty - cy * tz) / fy, tz])
        self._from_optical = np.eye(4)
        self._from_optical[:3] = np.c_[np.eye(3), r.T @ baseline] if raw else np.c_[r, baseline]

    def gaps(self, version: int = PROCESSING_VERSION) -> Gaps:
        """For a model of this version."""
        cap_deg = self._max_gap_deg or (VERSION_1_GAP_DEG if version == 1 else 0)
        cap = round(self.camera.k[4] * math.radians(cap_deg)) if cap_deg else MAX_GAP_ROWS
        return Gaps(min(cap, MAX_GAP_ROWS), version)

    def projection(self, lidar_to_camera: NDArray[np.float64]) -> Projection:
        """How points of a LiDAR at this pose reach the image."""
        matrix = (self._from_optical @ lidar_to_camera)[:3].astype(np.float32)
        size = self.camera.width, self.camera.height
        return Projection(*size, matrix, self.intrinsics, self.lens, self._depth_limits)

    @cached_property
    def to_optical(self) -> NDArray[np.float32]:
        """3x4, from the frame whose z is depth back to the camera's own."""
        return np.linalg.inv(self._from_optical)[:3].astype(np.float32)

    @cached_property
    def rays(self) -> NDArray[np.float32]:
        """x/z and y/z of each pixel."""
        fx, fy, cx, cy = self.intrinsics.astype(np.float64)
        rays = np.empty((self.camera.height, self.camera.width, 2), np.float32)
        x = (np.arange(self.camera.width) - cx) / fx
        for row, out in enumerate(rays):  # By rows, so that a 4K image needs no large temporaries.
            out[:, 0], out[:, 1] = self.lens.undistort(x, np.full_like(x, (row - cy) / fy))
        return rays


def resampled(
    depth: NDArray[np.float32], config: DepthConfig, size: tuple[int, int]
) -> NDArray[np.float32]:
    """Crop and scale a sparse image by moving its returns, the nearest winning."""
    x, y, width, height = config.crop
    depth = depth[y:, x:][: height or None, : width or None]
    usable = (depth >= config.min_depth) & (depth <= config.max_depth)
    if depth.shape == size:
        return np.ascontiguousarray(np.where(usable, depth, np.float32(0)))
    pixels = tuple(
        ((index + 0.5) * new / old).astype(int)
        for index, new, old in zip(np.nonzero(usable), size, depth.shape, strict=True)
    )
    sparse = np.full(size, np.inf, np.float32)
    np.minimum.at(sparse, pixels, depth[usable])
    sparse[np.isinf(sparse)] = 0
    return sparse
