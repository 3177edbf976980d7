"""The calibration check: sweeps and images in, a verdict on the rotation between them out."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuro_perception.depth.alignment.evidence import Evidence
from neuro_perception.depth.alignment.overlay import draw_overlay
from neuro_perception.depth.alignment.verdict import Alignment, Sample, judge
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import checked_floats, checked_points
from neuro_perception.sensors.transforms import checked_transform

__all__ = ["Alignment", "AlignmentCheck"]

FRAMES = 8


class AlignmentCheck:
    """Judges the last few frames together. Use it from one thread at a time."""

    def __init__(self, config: DepthConfig | None = None) -> None:
        self._config = config or DepthConfig()
        self._frames: deque[Sample] = deque(maxlen=FRAMES)
        self._camera: Camera | None = None
        self._verdict: Alignment | None = None

    def add(
        self, points: ArrayLike, camera: Camera, lidar_to_camera: ArrayLike, image: ArrayLike
    ) -> None:
        """Add a sweep and the uint8 mono or RGB image of the same moment.

        A fourth column of `points` is their intensity. `lidar_to_camera` is the one to be checked,
        never a corrected one. Another camera than the last starts afresh.
        """
        frame = gather(points, camera, lidar_to_camera, image, self._config)
        if camera != self._camera:
            self.reset()
        self._frames.append(frame)
        self._camera, self._verdict = camera, None

    def reset(self) -> None:
        self._frames.clear()
        self._verdict = None

    def estimate(self) -> Alignment:
        """The verdict on the frames so far."""
        self._verdict = self._verdict or judge(self._frames)
        return self._verdict

    def overlay(self, corrected: bool = False) -> NDArray[np.uint8]:
        """RGB: the last image, reduced if it is large, under its depth edges."""
        if not self._frames:
            raise InputError("there is no overlay before the first sweep with an image")
        return draw_overlay(self._frames[-1], self.estimate() if corrected else None)


def gather(
    points: ArrayLike,
    camera: Camera,
    lidar_to_camera: ArrayLike,
    image: ArrayLike,
    config: DepthConfig,
) -> Sample:
    """Check one frame's arrays, and find its edges."""
    picture, size = np.asarray(image), (camera.height, camera.width)
    if picture.dtype != np.uint8 or picture.shape not in (size, (*size, 1), (*size, 3)):
        raise InputError(
            f"the image must be uint8 mono or RGB of the camera's {camera.width}x{camera.height}, "
            f"not {picture.dtype} of shape {picture.shape}"
        )
    xyz = checked_points(points)
    columns = checked_floats(points, "the points")
    intensity = columns[..., 3].ravel() if len(xyz) and columns.shape[-1] > 3 else None
    pose = checked_transform(lidar_to_camera)
    return Sample(Evidence(xyz, intensity, camera, config.image, pose, picture))
