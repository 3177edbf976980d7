"""The distance of moving objects, from the LiDAR's dense depth."""

import dataclasses
import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neuro_perception.depth.completion.completer import thin_cloud
from neuro_perception.depth.completion.reference.project import transform
from neuro_perception.depth.completion.stages import Image
from neuro_perception.events.motion.detector import MovingObject, Sighting
from neuro_perception.events.motion.lens import Pinhole
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix

MAX_AGE_US = 300_000
_SPACING_DEG = 0.4
_CORE = 0.35  # Of a box's sides, from its centre: its rim holds background.


class _Rays(NamedTuple):
    across: Image
    down: Image
    distance: Image


@dataclasses.dataclass(frozen=True, eq=False)
class DepthSeen:
    """One depth image. It is read and turned into the event camera's frame only if asked."""

    time_us: int
    camera: Camera
    read_depth: Callable[[], Image]
    to_event_camera: Matrix

    def ranged(self, sighting: Sighting, lens: Pinhole) -> Sighting:
        """The sighting, with the distances that this image knows."""
        age_us = sighting.time_us - self.time_us
        if abs(age_us) > MAX_AGE_US:
            return sighting
        objects = [
            dataclasses.replace(each, distance=self._distance(each, lens, age_us / 1e6))
            for each in sighting.objects
        ]
        return Sighting(sighting.time_us, tuple(objects))

    def _distance(self, thing: MovingObject, lens: Pinhole, age_s: float) -> float:
        """Looks where the object was at the time of the sweep."""
        rays = self._rays
        x, y, z = thing.bearing
        if z <= 0:  # A fisheye sees behind itself.
            return math.nan
        across = x / z - thing.vx * age_s / lens.fx
        down = y / z - thing.vy * age_s / lens.fy
        inside = np.abs(rays.across - across) <= _CORE * thing.width / lens.fx
        inside &= np.abs(rays.down - down) <= _CORE * thing.height / lens.fy
        found = np.sort(rays.distance[inside])
        # The nearer part, as the object hides what is farther.
        return float(found[len(found) // 4]) if len(found) else math.nan

    @cached_property
    def _rays(self) -> _Rays:
        depth, pose = self.read_depth(), self.to_event_camera.astype(np.float32)
        cloud = thin_cloud(self.camera, depth, depth, 0.0, _SPACING_DEG)
        points = np.array(transform(pose[:3], *cloud.T[:3]))
        x, y, z = points[:, points[2] > 0]
        return _Rays(x / z, y / z, np.sqrt(x * x + y * y + z * z))
