"""A generated street, as a spinning LiDAR and a camera on one vehicle see it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import transform_matrix
from neuro_perception.simulation.shapes import Box, Ellipsoid, Floats, cast

# KITTI's rig: the camera looks forward from 27 cm ahead of the LiDAR and 8 cm below it.
LIDAR_FRAME = "lidar"
CAMERA = replace(Camera.pinhole(1216, 352, 721.5, 721.5, 596.6, 149.9), frame_id="camera_optical")
LIDAR_TRANSLATION = (0.06, -0.08, -0.27)
LIDAR_QUATERNION = (0.5, -0.5, 0.5, 0.5)
LIDAR_TO_CAMERA = transform_matrix(LIDAR_TRANSLATION, LIDAR_QUATERNION)

LIDAR_HEIGHT_M = 1.73
MAX_RANGE_M = 120.0
_RANGE_NOISE_M = 0.01
_START_M, _END_M = -60.0, 140.0
_KERB_Y_M, _PAVEMENT_M = 5.2, 3.5


class Street:
    """A straight road along x, clear from -60 to 140 m, where a building closes each end."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        random = np.random.default_rng(seed)
        self._solids = [Box((x, 0, 6), (10, 60, 12)) for x in (_START_M - 5, _END_M + 5)]
        for side in (-1, 1):
            for row in (_buildings, _pavement, _parked_cars):
                self._solids += row(random, side)

    def sweep(
        self,
        position_m: float,
        beams: int = 64,
        columns: int = 1875,
        top_to_bottom_deg: tuple[float, float] = (2.0, -24.8),
    ) -> Sweep:
        """One turn at a distance along the road, top ring first. No return is NaN."""
        elevation = np.radians(np.linspace(*top_to_bottom_deg, beams))[:, None]
        azimuth = np.linspace(-np.pi, np.pi, columns, endpoint=False)
        level = np.cos(elevation)
        axes = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
        rays = np.reshape(np.broadcast_arrays(*axes), (3, -1))
        ranges = cast(self._solids, _lidar_origin(position_m), rays)
        random = np.random.default_rng([self._seed, abs(round(position_m * 1000))])
        ranges += random.normal(0, _RANGE_NOISE_M, ranges.size)
        ranges[ranges > MAX_RANGE_M] = np.nan
        points = np.ascontiguousarray((rays * ranges).T, dtype=np.float32)
        ring = np.repeat(np.arange(beams, dtype=np.int32), columns)
        return Sweep(points, frame_id=LIDAR_FRAME, ring=ring)

    def depth(
        self, position_m: float, camera: Camera, lidar_to_camera: ArrayLike
    ) -> NDArray[np.float32]:
        """The exact depth of the camera's rectified image, with NaN for the sky."""
        rectify = np.eye(4)
        rectify[:3, :3] = np.reshape(camera.r, (3, 3))
        projection = np.reshape(camera.p, (3, 4)) @ rectify @ np.asarray(lidar_to_camera)
        unproject = np.linalg.inv(projection[:, :3])
        origin = _lidar_origin(position_m) - unproject @ projection[:, 3]
        rows, columns = np.indices((camera.height, camera.width)).reshape(2, -1)
        # Each ray advances one metre in depth, so its multiple is the depth.
        depth = cast(self._solids, origin, unproject @ [columns, rows, np.ones_like(rows)])
        depth[np.isinf(depth)] = np.nan
        return depth.astype(np.float32).reshape(camera.height, camera.width)


def _lidar_origin(position_m: float) -> Floats:
    return np.array([position_m, 0.0, LIDAR_HEIGHT_M])


def _buildings(random: np.random.Generator, side: int) -> Iterator[Box]:
    x = _START_M
    while x < _END_M:
        length, height, setback = random.uniform((8, 5, 0), (20, 14, 4))
        y = side * (_KERB_Y_M + _PAVEMENT_M + setback + 6)
        yield Box((x + length / 2, y, height / 2), (length, 12, height))
        x += length + random.choice((0, 0, 4))


def _pavement(random: np.random.Generator, side: int) -> Iterator[Box]:
    middle = (_START_M + _END_M) / 2, side * (_KERB_Y_M + _PAVEMENT_M / 2), 0.06
    yield Box(middle, (_END_M - _START_M, _PAVEMENT_M, 0.12))
    x = _START_M
    while (x := x + random.uniform(4, 9)) < _END_M:
        y = side * (_KERB_Y_M + random.uniform(0.4, 1.4))
        yield from (_tree, _sign, _person)[random.integers(3)](x, y)


def _tree(x: float, y: float) -> Iterator[Box]:
    yield Box((x, y, 1.3), (0.3, 0.3, 2.6))
    yield Ellipsoid((x, y, 3.7), (3.0, 3.0, 3.2))


def _sign(x: float, y: float) -> Iterator[Box]:
    yield Box((x, y, 1.3), (0.1, 0.1, 2.6))
    yield Box((x - 0.06, y, 2.3), (0.03, 0.65, 0.65))


def _person(x: float, y: float) -> Iterator[Box]:
    yield Ellipsoid((x, y, 1.72), (0.22, 0.2, 0.26))
    yield Ellipsoid((x, y, 1.22), (0.32, 0.54, 0.8))
    for leg in (-0.11, 0.11):
        yield Box((x + leg, y + leg, 0.55), (0.15, 0.15, 0.9))


def _parked_cars(random: np.random.Generator, side: int) -> Iterator[Box]:
    x = _START_M
    while (x := x + random.uniform(6, 16)) < _END_M:
        length, height, y = random.uniform((3.8, 1.35, 3.3), (4.9, 1.9, 4.1))
        y *= side
        yield Box((x, y, 0.6), (length, 1.75, 0.65))
        yield Box((x - 0.2, y, (0.9 + height) / 2), (length * 0.55, 1.45, height - 0.9))
        for along in (-0.32 * length, 0.32 * length):
            for across in (-0.78, 0.78):
                yield Ellipsoid((x + along, y + across, 0.32), (0.66, 0.3, 0.66))
