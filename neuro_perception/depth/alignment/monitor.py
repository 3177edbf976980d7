"""When the calibration check gets a frame, and what follows from its verdicts."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.check import FRAMES, Alignment, AlignmentCheck
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Pixels
from neuro_perception.sensors.transforms import Matrix

START_PERIOD_S = 1.0
DELAY_NS = 2_000_000_000  # From a checked frame to the first that its verdict corrects.
_FRAMES_TO_CORRECT = 3  # One frame alone can be wrong by degrees.
_SAME_TRANSFORM = 1e-3  # A millimetre, or a twentieth of a degree.


class CheckedFrame(NamedTuple):
    """The verdict on the last few frames, and this one's image under its depth edges."""

    verdict: Alignment
    overlay: Pixels


Check = Callable[[], CheckedFrame | None]  # Slow. It gives None for an unusable image.


class AlignmentMonitor:
    """The check of one calibration. `examine` may run on another thread than the rest."""

    def __init__(self, config: DepthConfig, camera: Camera, lidar_to_camera: Matrix) -> None:
        self.verdict: Alignment | None = None
        self.latest_correction: Matrix = np.eye(4)  # Of the last verdict that could tell.
        self._correction = self.latest_correction
        self._coming: deque[tuple[int, Matrix]] = deque()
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

    def correction_at(self, stamp_ns: int) -> Matrix:
        """A verdict applies a fixed time after its frame, however quick the check was."""
        while self._coming and abs(stamp_ns - self._coming[0][0]) >= DELAY_NS:
            self._correction = self._coming.popleft()[1]
        return self._correction

    def examine(self, stamp_ns: int, points: NDArray[np.float32], image: Pixels) -> CheckedFrame:
        self._check.add(points, self._camera, self._transform, image)
        verdict = self._check.estimate()
        if verdict.is_correctable and verdict.frames >= _FRAMES_TO_CORRECT:
            self.latest_correction = verdict.correction
            self._coming.append((stamp_ns, verdict.correction))
        self.verdict = verdict
        return CheckedFrame(verdict, self._check.overlay())
