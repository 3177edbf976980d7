"""Finds the LiDAR in a cloud that has been moved into another frame, such as `base_link`.

Hidden returns, rings and outlines all depend on where the beams started.
"""

import contextlib
import re

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.config import SyncConfig
from neuro_perception.errors import InputError, about
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix, TransformTree, turn_matrix

_LIDAR_NAME = re.compile(
    r"lidar|velo|laser|ouster|os\d?_sensor|hesai|pandar|livox|robosense|vlp|hdl|mid360", re.I
)
_VEHICLE_NAME = re.compile(r"(^|/)(base_link|base_footprint|chassis|vehicle|ego_vehicle|odom|map)$")
_SAMPLES = 8000
_MAX_CANDIDATES = 64
_NEAR_M = 0.1  # A LiDAR this close to the cloud's origin is as good as there.
_CLEARLY_SHARPER = 0.4
_BLURRED = -2.6  # No rings at all give the logarithm of 1 in 32.
_ADVICE = "set lidar_frame to its frame in TF, or lidar_position to its place in the cloud"


class Origin:
    """Looks once for each frame of cloud, and again when TF has gained frames."""

    def __init__(self) -> None:
        self.frame = ""  # The LiDAR's, where it is not the cloud's.
        self.doubt = ""  # Why the cloud seems not to be seen from its origin.
        self._looked_at: object = None

    def pose(self, sweep: Sweep, config: SyncConfig, tree: TransformTree) -> Matrix | None:
        """The LiDAR in the cloud's frame; None if it is at the origin. Raises `InputError`."""
        if config.lidar_frame or any(config.lidar_position):
            self.frame, self.doubt, self._looked_at = config.lidar_frame, "", None
        elif (state := (sweep.frame_id, tree.static_count)) != self._looked_at:
            self._look(sweep, tree, state)
        if any(config.lidar_position):
            return turn_matrix((0, 0, 0), config.lidar_position)
        if self.frame.lstrip("/") in ("", sweep.frame_id.lstrip("/")):
            return None
        with about("the cloud is taken as seen from its origin"):
            return tree.lookup(sweep.frame_id, self.frame, sweep.stamp_ns)

    def _look(self, sweep: Sweep, tree: TransformTree, state: object) -> None:
        self.frame = self.doubt = ""
        if _LIDAR_NAME.search(sweep.frame_id):
            self._looked_at = state
            return
        points = sweep.points[:: len(sweep.points) // _SAMPLES | 1]
        points = points[(np.abs(points) < 1e7).all(axis=1) & points.any(axis=1)]
        if len(points) < 500:
            return
        self._looked_at, own = state, _sharpness(points, np.eye(4))
        is_vehicle, merits = bool(_VEHICLE_NAME.search(sweep.frame_id)), {}
        frames = sorted(tree.frames(), key=lambda name: not _LIDAR_NAME.search(name))
        for name in frames[:_MAX_CANDIDATES]:
            with contextlib.suppress(InputError):
                pose = tree.lookup(sweep.frame_id, name, sweep.stamp_ns)
                gain, is_named = _sharpness(points, pose) - own, bool(_LIDAR_NAME.search(name))
                # A Livox has no rings to show, so there the names decide.
                least = -0.1 if is_named and is_vehicle else _CLEARLY_SHARPER
                if gain > least:
                    merits[name] = gain + _CLEARLY_SHARPER * is_named, np.linalg.norm(pose[:3, 3])
        if best := max(merits, key=merits.__getitem__, default=""):
            self.frame = best if merits[best][1] > _NEAR_M else ""
        elif own < _BLURRED and _stands_on_the_ground(points):
            name = repr(sweep.frame_id) if sweep.frame_id else "its frame"
            self.doubt = (
                f"the cloud has the ground at z = 0, so the LiDAR is not at the origin of {name}, "
                f"and depth is less exact: {_ADVICE}"
            )


def _sharpness(points: NDArray[np.float32], pose: Matrix) -> float:
    """How narrow the rings look from a place. Against wide bins, so that a floor is no ring."""
    x, y, z = ((points - pose[:3, 3]) @ pose[:3, :3]).T
    bins = ((np.degrees(np.arctan2(z, np.hypot(x, y))) + 90) / 0.08).astype(np.intp)
    return float(np.log(np.bincount(bins)[bins] / np.bincount(bins // 32)[bins // 32]).mean())


def _stands_on_the_ground(points: NDArray[np.float32]) -> bool:
    z = points[np.hypot(points[:, 0], points[:, 1]) < 15, 2]
    return len(z) > 200 and (np.abs(z) < 0.15).mean() > 0.3 and (z < -0.4).mean() < 0.03
