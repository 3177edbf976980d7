"""What one sweep and its image hold that can test a calibration."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.image_edges import EdgeMaps, binned
from neuro_perception.depth.alignment.scan import Scan
from neuro_perception.depth.alignment.sweep_edges import Edges, find_edges
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix

Floats = NDArray[Any]

MIN_POINTS = 200
HIDING_CELL = np.radians(0.4)
_MAX_POINTS = 300_000
_MAX_EDGES = 20_000
_MIN_RANGE_M = 0.3
_FOCAL_LENGTH = 700.0  # Finer images are binned to about this, in pixels.
_MAX_PIXELS = 1_000_000
_MIN_SIDE = 32


class Evidence:
    """One frame's edges, all round the LiDAR and in the image. Its size is bounded."""

    def __init__(
        self,
        points: Floats,
        intensity: Floats | None,
        camera: Camera,
        geometry: str,
        lidar_to_camera: Matrix,
        image: NDArray[np.uint8],
    ) -> None:
        """`geometry` says whether the image is raw or rectified."""
        self.camera = camera
        self.geometry = geometry
        self.lidar_to_camera = lidar_to_camera
        self._read_image(image)
        self._read_sweep(points, intensity)

    def _read_image(self, image: NDArray[np.uint8]) -> None:
        height, width = image.shape[:2]
        focal = self.camera.k[0] if self.geometry == "raw" else self.camera.p[0]
        factor = max(
            min(focal, 2 * max(width, height)) / _FOCAL_LENGTH,
            math.sqrt(height * width / _MAX_PIXELS),
        )
        self.binning = max(min(math.ceil(factor - 0.3), min(height, width) // _MIN_SIDE), 1)
        channels = binned(np.moveaxis(np.atleast_3d(image), 2, 0), self.binning)
        self.picture = channels.mean(axis=0).astype(np.uint8)
        self.maps = EdgeMaps(channels) if min(height, width) >= _MIN_SIDE else None
        self.texture = self.maps.texture if self.maps else 0.0

    def _read_sweep(self, points: Floats, intensity: Floats | None) -> None:
        with np.errstate(all="ignore"):
            squares = np.einsum("ij,ij->i", points, points)
            kept = np.flatnonzero((squares > _MIN_RANGE_M**2) & (squares < 1e8))
        if len(kept) > _MAX_POINTS:  # A stride could fall into step with the rings.
            kept = np.random.default_rng(0).permutation(kept)[:_MAX_POINTS]
        self.edges = Edges.none()
        self.returns = points[kept]  # Of a whole sweep, only the nearest in each direction.
        if len(kept) >= MIN_POINTS:
            scan = Scan(self.returns, None if intensity is None else intensity[kept])
            self.edges = find_edges(scan, _MAX_EDGES)
            self.returns = scan.nearest_points(HIDING_CELL)
