"""A depth image as a thin cloud, for those that have only the image and its camera."""

import functools
import math

from neuro_perception.depth.config import DepthConfig
from neuro_perception.depth.cpu_stages import CpuStages
from neuro_perception.depth.stages import Image
from neuro_perception.depth.view import View
from neuro_perception.sensors.camera import Camera


def thin_cloud(
    camera: Camera, depth: Image, confidence: Image, minimum: float, spacing_deg: float
) -> Image:
    """As `DepthImage.cloud`, with a point at least every `spacing_deg`."""
    step = max(int(min(camera.k[0], camera.k[4]) * math.radians(spacing_deg)), 1)
    return CpuStages.cloud(_view_of(camera), depth, confidence, minimum, step)


@functools.lru_cache(maxsize=2)
def _view_of(camera: Camera) -> View:
    return View(camera, DepthConfig(image="raw" if camera.d else "rectified"))
