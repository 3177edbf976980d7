"""When the calibration check gets a frame, and what follows from its verdicts."""

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.check import FRAMES, Alignment, AlignmentCheck
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Pixels
from neuro_perception.sensors.transforms import Matrix

START_PERIOD_S = 1.0
_FRAMES_TO_CORRECT = 3  # One frame alone can be wrong by degrees.
_SAME_TRANSFORM = 1e-3  # A millimetre, or a twentieth of a degree.


class AlignmentMonitor:
    """The check of one calibration. `examine` may run on another thread than the rest."""

    def __init__(self, config: DepthConfig, camera: Camera, lidar_to_camera: Matrix) -> None:
        self.verdict: Alignment | None = None
        self.correction: Matrix = np.eye(4)  # Of the last verdict that could tell.
        self._check = AlignmentCheck(config)
        self._geometry, self._camera, self._transform = config.image, camera, lidar_to_camera
        self._frames, self._last_ns = 0, 0

    def is_of(self, config: DepthConfig, camera: Camera, lidar_to_camera: Matrix) -> bool:
        """Whether its verdicts hold for a calibration."""
        is_still = np.abs(lidar_to_camera - self._transform).max() < _SAME_TRANSFORM
        return bool(is_still) and (config.image, camera) == (self._geometry, self._camera)

    def takes(self, stamp_ns: int, period_s: float) -> bool:
        """Whether a frame is due. The first few come sooner, for a verdict soon after the start."""
        period_s = period_s if self._frames >= FRAMES else min(period_s, START_PERIOD_S)
        if not period_s or (self._frames and abs(stamp_ns - self._last_ns) < period_s * 1e9):
            return False
        self._frames, self._last_ns = self._frames + 1, stamp_ns
        return True

    def examine(self, points: NDArray[np.float32], image: Pixels) -> Pixels:
        """Take in a frame, and return its overlay."""
        self._check.add(points, self._camera, self._transform, image)
        verdict = self._check.estimate()
        if verdict.status != "unknown" and verdict.frames >= _FRAMES_TO_CORRECT:
            self.correction = verdict.correction
        self.verdict = verdict
        return self._check.overlay()
