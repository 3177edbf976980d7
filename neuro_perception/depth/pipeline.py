"""The depth pipeline: a rig's messages in; depth, obstacles and calibration checks out."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from neuro_perception.depth.alignment.advice import warning_of
from neuro_perception.depth.alignment.monitor import AlignmentMonitor, Check, CheckedFrame
from neuro_perception.depth.alignment.plausibility import find_oddity
from neuro_perception.depth.alignment.verdict import Alignment, verdict_on
from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.reference.project import transform
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.config import DepthSettings, ObstacleConfig, SyncConfig
from neuro_perception.depth.obstacles.finder import Obstacles, find_obstacles
from neuro_perception.depth.obstacles.lone import Company, Returns
from neuro_perception.depth.sync.frames import Frame, SparseFrame, SweepFrame
from neuro_perception.depth.sync.synchroniser import DepthInput, Synchroniser
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.runtime.timing import end_stage
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix, inverse
from neuro_perception.settings import configured

_SENSE_PERIOD_NS = 1_000_000_000


class Recorded(Protocol):
    """A recording, to be read once."""

    @property
    def names(self) -> list[str]: ...

    @property
    def messages(self) -> Iterable[tuple[int, DepthInput]]: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class DepthResult(DepthImage):
    """One sweep's depth, whose arrays are read-only, and what follows from it."""

    stamp_ns: int
    check: Check | None  # For the caller to run, where the calibration check is due.
    backend: str
    pipeline_ms: float
    problem: str  # Why the image is blank, or empty.
    _obstacles: Callable[[], Obstacles] = field(repr=False)
    _sweep: Callable[[], Image] = field(repr=False)
    obstacle_frame: str  # Empty for depth that came already projected, which has no obstacles.

    def obstacles(self) -> Obstacles:
        """In `obstacle_frame`. Raises `InputError` if TF does not lead there."""
        return self._obstacles()

    def sweep(self) -> Image:
        """(N, 4): the returns that it was made from, with confidence. As for `obstacles`."""
        return self._sweep()


class DepthPipeline:
    """The whole recipe, with no clock, thread or topic: the caller gives the time.

    `sync` waits, pairs and deskews; `take` then has the calibration checked and corrected; and
    `complete` makes the depth. Only `complete` and the checks may run on other threads.
    """

    def __init__(
        self,
        settings: DepthSettings | None = None,
        notes: Notes | None = None,
        completers: Sequence[DepthCompleter] | None = None,
        /,
        **parameters: Any,
    ) -> None:
        """Keyword arguments are the depth node's parameters. The rest is for this package."""
        kinds = DepthConfig, SyncConfig, ObstacleConfig
        settings = settings or DepthSettings(*configured(parameters, *kinds))
        self.notes = notes or Notes()
        self.sync = Synchroniser(settings, self.notes)
        self.completers = [DepthCompleter(settings.depth)] if completers is None else completers
        self.monitor: AlignmentMonitor | None = None
        self.fixed_correction: Matrix | None = None  # Found beforehand, in place of the checks'.
        self._earlier: tuple[Company, Matrix | None] | None = None
        self._sense: tuple[Camera, int, Alignment | None] | None = None  # With its frame's stamp.

    @property
    def verdict(self) -> Alignment | None:
        """That of the images. Where they cannot tell, the calibration's numbers may."""
        return self.sensible(self.monitor.verdict if self.monitor else None)

    def sensible(self, verdict: Alignment | None) -> Alignment | None:
        """A verdict on the images, unless TF or the calibration's numbers have more to say."""
        if words := self.sync.doubled_baseline:
            if verdict and verdict.is_gross:
                return verdict
            return Alignment(
                "misaligned", words, frames=verdict.frames if verdict else 0, cause="baseline"
            )
        by_numbers = self._sense[2] if self._sense else None
        return verdict if verdict and verdict.frames else by_numbers or verdict

    def run(self, recording: Recorded) -> Iterator[DepthResult]:
        """The result of each usable sweep. Raises `InputError` if there is none."""
        reason: str | None = "it has no sweep"
        for name, frame in self.frames(recording):
            if isinstance(frame, InputError):
                self.notes.loss(f"skipped frame {name}: {frame}")
                reason = reason and str(frame)
                continue
            reason, result = None, self.complete(frame)
            for problem in filter(None, (result.problem, warning_of(self.verdict))):
                self.notes.remark_once(problem)
            yield result
        if reason:
            raise InputError(f"nothing in the recording could be used: {reason}")

    def frames(self, recording: Recorded) -> Iterator[tuple[str, Frame | InputError]]:
        """As `take`, for a whole recording, and with their names."""
        return named(recording.names, map(self._checked, self.sync.frames(recording.messages)))

    def take(self, now_ns: int) -> list[Frame | InputError]:
        """A frame, or why there is none, for each sweep given to `sync` whose wait is over."""
        return [self._checked(frame) for frame in self.sync.take(now_ns)]

    def complete(self, frame: Frame, with_colours: bool = False, lane: int = 0) -> DepthResult:
        """Frames that are under way at one time need a lane each."""
        settings, completers = self.sync.settings, self.completers
        completer = completers[lane % len(completers)]
        is_shown = with_colours or settings.depth.guided or settings.depth.extend
        picture = frame.image if is_shown else None
        camera = frame.camera if frame.camera.frame_id else replace(frame.camera, frame_id="camera")
        end_stage("image")
        start = time.perf_counter()
        if isinstance(frame, SparseFrame):
            image, obstacle_frame = completer.complete_sparse(frame.depth, camera, picture), ""
        else:
            image = completer.complete(frame.returns().points, camera, frame.corrected, picture)
            obstacle_frame = settings.obstacles.obstacle_frame or frame.sweep.frame_id or "lidar"
        arrays = {name: getattr(image, name).view() for name in ("depth", "confidence")}
        for array in arrays.values():
            array.flags.writeable = False
        return DepthResult(
            **vars(image) | arrays,
            stamp_ns=frame.stamp_ns,
            check=frame.check,
            backend=completer.backend,
            pipeline_ms=1e3 * (time.perf_counter() - start),
            problem="" if image.returns else f"no point inside the image: {_why_blank(frame)}",
            _obstacles=partial(_obstacles, image, frame, settings),
            _sweep=partial(_sweep, frame, settings),
            obstacle_frame=obstacle_frame,
        )

    def _checked(self, frame: Frame | InputError) -> Frame | InputError:
        """With its calibration check if one is due, and with the correction of earlier ones."""
        if not isinstance(frame, SweepFrame):
            return frame
        self._check_sense(frame)
        (depth, config, *_), monitor = self.sync.settings, self.monitor
        calibration, check = (depth, frame.camera, frame.lidar_to_camera), None
        if not (monitor and monitor.is_of(*calibration)):
            # This sweep is not checked, so that a camera which never rests costs nothing.
            self.monitor = monitor = AlignmentMonitor(*calibration) if frame.load_image else None
        elif frame.load_image and monitor.takes(frame.stamp_ns, config.alignment_period_s):
            check = partial(_check, monitor, frame)
        correction = monitor.correction_at(frame.stamp_ns) if monitor else None
        if self.fixed_correction is not None:
            correction = self.fixed_correction
        correction = correction if config.correct_alignment else None
        judged = self._judging(frame) if config.drop_lone_returns else None
        return replace(frame, check=check, correction=correction, judged=judged)

    def _judging(self, frame: SweepFrame) -> Callable[[], Returns]:
        """Left to whoever completes the frame, but with the sweep before it, completed or not."""
        pose, company, earlier = frame.cloud_to_odom, Company(frame.sweep), None
        if pose is not None and frame.lidar_to_cloud is not None:
            pose = pose @ frame.lidar_to_cloud
        if self._earlier:
            last, last_pose = self._earlier
            move = None if pose is None or last_pose is None else inverse(pose) @ last_pose
            earlier = partial(last.lone_points, move)
        self._earlier = company, pose
        return cache(partial(company.returns, earlier))

    def _check_sense(self, frame: SweepFrame) -> None:
        camera, stamp_ns, _ = self._sense or (None, 0, None)
        if camera != frame.camera or abs(frame.stamp_ns - stamp_ns) >= _SENSE_PERIOD_NS:
            pose, geometry = frame.lidar_to_camera, self.sync.settings.depth.image
            oddity = find_oddity(frame.camera, geometry, pose, frame.sweep.points)
            self._sense = frame.camera, frame.stamp_ns, oddity and verdict_on(oddity, pose)


def named(
    names: list[str], frames: Iterable[Frame | InputError]
) -> Iterator[tuple[str, Frame | InputError]]:
    """A damaged bag may hold more sweeps than it lists."""
    numbers = (f"{index:010d}" for index in itertools.count(len(names)))
    return zip(itertools.chain(names, numbers), frames, strict=False)


def _check(monitor: AlignmentMonitor, frame: SweepFrame) -> CheckedFrame | None:
    # Not `frame.image`, whose lock would hold up the depth of other frames.
    image = frame.load_image() if frame.load_image else None
    return (
        None
        if image is None
        else monitor.examine(frame.stamp_ns, frame.sweep.with_intensity(), image)
    )


def _levelled(frame: Frame, settings: DepthSettings) -> tuple[SweepFrame, Matrix]:
    """With the LiDAR's pose in the obstacles' frame."""
    if isinstance(frame, SparseFrame):
        raise InputError("depth that is already projected does not say where the LiDAR is")
    pose = np.eye(4) if frame.lidar_to_cloud is None else frame.lidar_to_cloud
    if settings.obstacles.obstacle_frame:
        if isinstance(frame.lidar_to_level, str):
            raise InputError(frame.lidar_to_level or "obstacle_frame has only just been set")
        pose = frame.lidar_to_level
    return frame, pose


def _sweep(frame: Frame, settings: DepthSettings) -> Image:
    frame, pose = _levelled(frame, settings)
    points, confidence = frame.returns()
    is_real = np.isfinite(points).all(axis=1) & points.any(axis=1)
    moved = transform(pose[:3].astype(np.float32), *points[is_real].T)
    return np.stack([*moved, confidence[is_real]], axis=1)


def _obstacles(image: DepthImage, frame: Frame, settings: DepthSettings) -> Obstacles:
    frame, pose = _levelled(frame, settings)
    config, min_depth = settings.obstacles, settings.depth.min_depth
    return find_obstacles(image, frame.returns(), frame.corrected, pose, config, min_depth)


def _why_blank(frame: Frame) -> str:
    if isinstance(frame, SparseFrame):
        return "the sparse image has no return within the crop and the depth limits"
    if not (count := len(frame.sweep.points)):
        return "the cloud is empty"
    if not (returns := frame.sweep.count_returns()):
        return f"all {count:,} points are NaN, infinite or zero: is the LiDAR blocked?"
    return (
        f"none of {returns:,} returns is in view between min_depth and max_depth: is the LiDAR "
        f"covered, or {frame.camera.frame_id or 'the camera'!r} not an optical frame (z forward)?"
    )
