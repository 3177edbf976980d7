"""Depth completion: points and calibration in, depth and confidence out."""

import functools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.cpu_stages import CpuStages
from neuro_perception.depth.completion.extension.band import Band, make_band
from neuro_perception.depth.completion.extension.extend import extend, shipped_scorer
from neuro_perception.depth.completion.guidance import cpu, reference
from neuro_perception.depth.completion.guidance.picture import (
    Rgb,
    checked_image,
    cloud_colours,
    cropped_and_scaled,
)
from neuro_perception.depth.completion.reference.stages import ReferenceStages
from neuro_perception.depth.completion.runner import DepthRunner
from neuro_perception.depth.completion.stages import Dense, Image
from neuro_perception.depth.completion.view import Projection, View, resampled
from neuro_perception.depth.completion.workspace import turned
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import checked_floats, checked_points
from neuro_perception.sensors.transforms import checked_transform

_NO_PARALLAX = np.zeros(3, np.float32)


@dataclass(frozen=True, eq=False)
class DepthImage:
    """One sweep's result. Its arrays are its own: later sweeps leave them alone."""

    depth: Image  # (height, width), metres along the optical axis; NaN far from any return
    confidence: Image  # The chance that the depth is within 10%; 0 where it is NaN
    camera: Camera  # Of this image, after rectification, crop and scale
    returns: int  # Pixels with a return that was used
    hidden: int  # Pixels whose return was dropped, as the camera cannot see it
    _cloud: Callable[[], Image] = field(repr=False)
    _colours: Callable[[], NDArray[np.uint8]] | None = field(default=None, repr=False)
    _unextended: "DepthImage | None" = field(default=None, repr=False)

    def unextended(self) -> "DepthImage":
        """Without what `extend` guessed. The cloud is of this, and so must be what clears space."""
        return self._unextended or self

    def cloud(self) -> Image:
        """(N, 4): x, y, z in the camera's frame and confidence, without points smeared at edges."""
        return self._cloud()

    def colours(self) -> NDArray[np.uint8] | None:
        """(N, 3): red, green and blue of the points of `cloud()`; None without an image."""
        return self._colours() if self._colours else None


class DepthCompleter:
    """Turns sweeps into dense depth images. Calls from several threads take turns."""

    def __init__(self, config: DepthConfig | None = None) -> None:
        self._config = config = config or DepthConfig()
        self._runner = self._make_runner()
        self._scorer = reference.shipped_scorer() if config.guided else None
        self._lock = threading.Lock()
        self._last_view: tuple[Camera, View] | None = None
        self._last_projection: tuple[object, Projection] | None = None

    @property
    def backend(self) -> str:
        """The kernels in use, such as `avx2` or `cuda`. It can change with a sweep."""
        return self._runner.backend

    @property
    def backend_note(self) -> str:
        """Why this machine's GPU is not in use, or empty."""
        return self._runner.note

    @property
    def has_fallen_back(self) -> bool:
        """Whether the GPU failed, so that the CPU took over."""
        return self._runner.has_failed

    def prepare(self, camera: Camera) -> None:
        """Plan the CPU's kernels for this camera, upright, so that its first sweep is not slow."""
        with self._lock:
            view = self._view_of(camera)
            work = self._runner.workspace((view.camera.height, view.camera.width))
            # An empty sweep touches the memory, whose page faults would double the first's time.
            blank = work.stages.project(np.empty((0, 3), np.float32), view.projection(np.eye(4)))
            work.densify(blank, _NO_PARALLAX, view.gaps(self._runner.version))

    def complete(
        self,
        points: ArrayLike,
        camera: Camera,
        lidar_to_camera: ArrayLike,
        image: ArrayLike | None = None,
    ) -> DepthImage:
        """Complete a sweep.

        `points` has x, y, z first along its last axis, in metres and any order; NaN, infinite and
        all-zero points are ignored. `lidar_to_camera` (4x4) takes them to the optical frame.
        `image` is uint8, mono or RGB, of the camera's full size: the one that the config names.
        """
        xyz = checked_points(points)
        with self._lock:
            view = self._view_of(camera)
            picture = self._picture_of(image, camera, view)
            projection = self._projection_of(view, lidar_to_camera)
            turns = projection.quarter_turns
            epipole = projection.turned_epipole if self._config.remove_hidden else _NO_PARALLAX
            size = view.camera.height, view.camera.width
            size = size[::-1] if turns else size
            dense = self._runner.run(
                size,
                lambda work, version: work.complete(xyz, projection, epipole, view.gaps(version)),
            )
            result = self._finished(dense, view, turns, picture)
            if not self._config.extend:
                return result
            sparse = turned(self._runner.workspace(size).stages.project(xyz, projection), turns)
            band = make_band(view, sparse, dense, projection, xyz)
            return self._extended(result, band, turns, picture)

    def complete_sparse(
        self, sparse_depth: ArrayLike, camera: Camera, image: ArrayLike | None = None
    ) -> DepthImage:
        """Complete a sweep that is already projected: metres, 0 or NaN where there is no return.

        The LiDAR's position is unknown here, so no return is dropped as hidden, and its rings
        are taken to run across the image.
        """
        depth = checked_floats(sparse_depth, "the sparse depth")
        if depth.shape != (camera.height, camera.width):
            raise InputError(
                f"the sparse depth has shape {depth.shape}, "
                f"but the camera's image is {camera.width}x{camera.height}"
            )
        with self._lock:
            view = self._view_of(camera)
            picture = self._picture_of(image, camera, view)
            size = view.camera.height, view.camera.width
            sparse = resampled(depth, self._config, size)
            dense = self._runner.run(
                size, lambda work, version: work.densify(sparse, _NO_PARALLAX, view.gaps(version))
            )
            result = self._finished(dense, view, 0, picture)
            if not self._config.extend:
                return result
            return self._extended(result, make_band(view, sparse, dense), 0, picture)

    def _make_runner(self) -> DepthRunner:
        return DepthRunner(self._config)

    def _finished(self, dense: Dense, view: View, turns: int, picture: Rgb | None) -> DepthImage:
        report, *images = dense
        depth, confidence = (turned(image, -turns) for image in images)
        if picture is not None and self._scorer is not None:
            pattern = reference.pattern_for(picture, report.ring_gap)
            given = depth, confidence, picture, pattern, self._scorer
            processor = self._runner.processor
            depth = cpu.guide(*given, processor) if processor else reference.guide(*given)
        minimum, step = self._config.cloud_min_confidence, self._config.cloud_step
        stages = ReferenceStages if self.backend == "reference" else CpuStages
        cloud_of = partial(stages.cloud, view, depth, step=step)
        cloud = partial(cloud_of, confidence, minimum)
        colours = (
            None
            if picture is None
            else partial(cloud_colours, picture, confidence, minimum, cloud_of)
        )
        return DepthImage(
            depth, confidence, view.camera, report.returns, report.hidden, cloud, colours
        )

    def _extended(
        self, result: DepthImage, band: Band, turns: int, picture: Rgb | None
    ) -> DepthImage:
        limits = self._config.min_depth, self._config.max_depth
        picture = None if picture is None else np.rot90(picture, turns)
        depth, confidence = (
            turned(image, -turns) for image in extend(band, picture, shipped_scorer(), limits)
        )
        np.copyto(depth, result.depth, where=confidence == result.confidence)  # Guidance stays.
        return replace(result, depth=depth, confidence=confidence, _unextended=result)

    def _picture_of(self, image: ArrayLike | None, camera: Camera, view: View) -> Rgb | None:
        if image is None:
            return None
        return cropped_and_scaled(checked_image(image, camera), self._config.crop, view.camera)

    def _projection_of(self, view: View, pose: ArrayLike) -> Projection:
        """A pose seldom changes, and checking it takes longer than projecting."""
        is_plain = isinstance(pose, np.ndarray) and pose.dtype.kind == "f"
        matrix = np.asarray(pose) if is_plain else checked_transform(pose)
        key = view, matrix.shape, matrix.dtype, matrix.tobytes()
        if self._last_projection is None or self._last_projection[0] != key:
            self._last_projection = key, view.projection(checked_transform(matrix))
        return self._last_projection[1]

    def _view_of(self, camera: Camera) -> View:
        if self._last_view is None or self._last_view[0] != camera:
            self._last_view = camera, View(camera, self._config)
        return self._last_view[1]


def thin_cloud(
    camera: Camera, depth: Image, confidence: Image, minimum: float, spacing_deg: float
) -> Image:
    """As `DepthImage.cloud`, with a point at least every `spacing_deg`."""
    step = max(int(min(camera.k[0], camera.k[4]) * math.radians(spacing_deg)), 1)
    return CpuStages.cloud(_view_of(camera), depth, confidence, minimum, step)


@functools.lru_cache(maxsize=2)
def _view_of(camera: Camera) -> View:
    return View(camera, DepthConfig(image="raw" if camera.d else "rectified"))
