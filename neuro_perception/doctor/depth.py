"""Checks of the cameras, and of their calibration to the LiDAR."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.advice import corrected_values
from neuro_perception.depth.alignment.check import AlignmentCheck
from neuro_perception.depth.alignment.verdict import Alignment
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.model import load_depth_model
from neuro_perception.depth.completion.view import VERSION_1_GAP_DEG
from neuro_perception.depth.config import DepthSettings, SyncConfig
from neuro_perception.depth.pipeline import DepthPipeline
from neuro_perception.depth.sync.frames import SweepFrame
from neuro_perception.depth.sync.synchroniser import DepthInput, GivenRig
from neuro_perception.depth.sync.turns import come_in_parts
from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart, mounting
from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE, camera_from_info
from neuro_perception.messages.events import EVENT_TYPES
from neuro_perception.messages.inputs import depth_input, is_static
from neuro_perception.messages.picture import picture_topics
from neuro_perception.messages.point_cloud import POINT_TYPES
from neuro_perception.nodes.config import DepthNodeConfig
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Recording
from neuro_perception.recordings.survey import Survey
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.vehicle.config import MAX_CAMERAS, NONE
from neuro_perception.vehicle.description import Vehicle, depth_cameras, short_names

_PIXELS = 600_000  # More add time, and nothing that a LiDAR has seen.
_CHECKED_FRAMES = 4
_MOST_HOLES = 0.02
_CALIBRATE = "calibrate it with camera_calibration, or give a camera YAML as camera_file"


def examine(
    survey: Survey, chart: Chart, shared: list[str], given: Vehicle
) -> tuple[list[str], str]:
    """`shared` are the topics of TF, sweeps and odometry.

    Returns the other topics that depth will use, and the frame of its first camera.
    """
    types = {name: stream.type for name, stream in survey.streams.items()}
    mounts = depth_cameras(given.config)
    named = {mount.topics.get("camera_info", ""): mount for mount in mounts}
    infos = [name for name in named if name] or _camera_infos(survey) or [""]
    images, working = {}, {}
    for info in infos if mounts else ():
        mount = named.get(info, mounts[0])
        config = given.settings("depth_completion", DepthNodeConfig, mount.namespace)
        found = picture_topics(types, info, "rectified", is_only_camera=len(infos) == 1)
        images[info] = mount.topics.get("image", (*found, NONE)[0])
        if camera := _camera(survey, chart, info, config):
            rig = GivenRig(camera, lidar_to_camera=config.given_transform())
            sync = given.settings("depth_completion", SyncConfig, mount.namespace)
            if frame := _gives_depth(survey, chart, rig, sync, shared, images[info]):
                _gaps(
                    chart, frame, given.settings("depth_completion", DepthConfig, mount.namespace)
                )
                working[info] = camera
    chosen, vehicle = list(working or images)[: len(working) or 1], chart.config["vehicle"]
    vehicle |= {"camera_info": ", ".join(chosen), "image": ", ".join(images[n] for n in chosen)}
    if left := ", ".join(info for info in images if info not in chosen):
        chart.add(WARN, "topics", f"the config leaves out {left}", "add it once it is mended")
    for name, camera in zip(short_names(chosen), working.values(), strict=False):
        if (pixels := camera.width * camera.height) > 1.5 * _PIXELS:
            section = f"{name}/depth_completion".lstrip("/")
            chart.config[section]["scale"] = round(math.sqrt(_PIXELS / pixels), 2)
    used = [topic for info in chosen for topic in (info, images[info]) if topic in types]
    return used, next((camera.frame_id for camera in working.values()), "")


def _camera_infos(survey: Survey) -> list[str]:
    """Without those of depth sensors and event cameras, if there are others."""
    found = survey.of_type(CAMERA_INFO_TYPE)
    of_events = {name.rpartition("/")[0] for name in survey.of_type(*EVENT_TYPES)}
    plain = [
        name
        for name in found
        if name.rpartition("/")[0] not in of_events
        and not any(word in name for word in ("depth", "infra"))
    ]
    return (plain or found)[:MAX_CAMERAS]


def _camera(survey: Survey, chart: Chart, topic: str, config: DepthNodeConfig) -> Camera | None:
    try:
        if config.camera_file:
            camera, topic = load_camera(config.camera_file), config.camera_file
        elif topic in survey.streams and survey.streams[topic].kept:
            camera = survey.streams[topic].last_usable(lambda each: camera_from_info(each.decode()))
        else:
            remedy = "publish one, or give a camera YAML as camera_file, and a camera_frame"
            chart.add(FAIL, "calibration", "there is no CameraInfo to draw depth for", remedy)
            return None
    except InputError as error:
        chart.add(FAIL, "calibration", f"on {topic}, {error}", _CALIBRATE)
        return None
    camera = dataclasses.replace(camera, frame_id=config.camera_frame or camera.frame_id)
    if not camera.frame_id:
        chart.add(FAIL, "calibration", f"{topic} names no frame", "set camera_frame in the config")
        return None
    chart.add(OK, "calibration", f"{topic}: {camera.width}x{camera.height} in {camera.frame_id!r}")
    return camera


def _gives_depth(
    survey: Survey, chart: Chart, rig: GivenRig, sync: SyncConfig, shared: list[str], images: str
) -> SweepFrame | None:
    """Feed the pipeline, and judge its depth and its calibration. Returns a frame, if they work."""
    assert rig.camera is not None
    frame_id, notes = rig.camera.frame_id, Notes(lambda _: None)  # Other checks say it better.
    pipeline = DepthPipeline(DepthSettings(_small(rig.camera), sync), notes)
    inputs = list(_inputs(survey, [*shared, images]))
    parts = come_in_parts(each for _, each in inputs if isinstance(each, Sweep))
    rig = dataclasses.replace(rig, has_parts=bool(parts))
    found = [each for _, each in pipeline.frames(Recording([], iter([(0, rig), *inputs])))]
    frames = [each for each in found if isinstance(each, SweepFrame)]
    if not frames:
        lidars = [
            survey.streams[name] for name in shared if survey.streams[name].type in POINT_TYPES
        ]
        if found:
            remedy = (
                f"{mounting(lidars[0].frame_id, frame_id)}, or set lidar_to_camera in the config"
            )
            chart.add(FAIL, "TF", str(found[-1]), remedy)
        return None
    result = max(map(pipeline.complete, frames), key=lambda each: each.returns)
    covered, last = float(np.isfinite(result.depth).mean()), frames[-1]
    pose, seen = last.lidar_to_camera, _verdict(chart, frames, notes)
    verdict = pipeline.sensible(seen)
    if lidar := pipeline.sync.lidar_frame:
        chart.add(OK, "TF", f"the cloud is in {last.sweep.frame_id!r}, as seen from {lidar!r}")
    if pipeline.sync.origin_doubt:
        chart.add(WARN, "TF", *pipeline.sync.origin_doubt.rsplit(": ", 1))
    if pose[2, 2] > 0.9 and pose[0, 0] > 0.9 and covered < 0.05:
        text = (
            f"{frame_id!r} has the LiDAR's axes, so it is not an optical frame (z forward, y down)"
        )
        remedy = "name the optical frame as camera_frame; it is turned by x y z w -0.5 0.5 -0.5 0.5"
        chart.add(FAIL, "TF", text, remedy)
        return None
    if verdict and verdict.is_gross:
        chart.add(FAIL, "calibration", verdict.reason, _remedy_of(verdict, last))
        return None
    if not result.returns:
        remedy = "check the transform's direction, and that the LiDAR looks where the camera does"
        chart.add(FAIL, "TF", f"no return falls inside the image of {frame_id!r}", remedy)
        return None
    chart.add(OK, "TF", f"depth covers {covered:.0%} of the image of {frame_id!r}")
    if verdict and (verdict.frames or verdict.is_suspect):
        level = OK if verdict.status == "aligned" else WARN
        where = images if verdict.frames else repr(frame_id)
        chart.add(level, "calibration", f"{where}: {verdict.reason}", _remedy_of(verdict, last))
    if images not in survey.streams:
        text = f"{frame_id!r} has no images, so its calibration cannot be checked"
        chart.add(WARN, "calibration", text, "publish them beside its CameraInfo")
    elif seen and not seen.frames:
        remedy = "check the clocks, and set image_offset_s if they differ"
        chart.add(WARN, "calibration", f"{images}: no image is of the time of a sweep", remedy)
    return last


def _small(camera: Camera) -> DepthConfig:
    return DepthConfig(backend="cpu", scale=min(1.0, max(640 / camera.width, 0.01)))


def _gaps(chart: Chart, frame: SweepFrame, given: DepthConfig) -> None:
    """Whether the config's cap leaves holes between rings that the default would fill."""
    try:
        is_old = load_depth_model(given.model).version == 1
    except InputError:  # The config may name a file on the vehicle.
        is_old = False
    if not (cap_deg := given.max_gap_deg or VERSION_1_GAP_DEG * is_old):
        return

    def filled(model: str, max_gap_deg: float) -> NDArray[np.bool_]:
        config = dataclasses.replace(_small(frame.camera), model=model, max_gap_deg=max_gap_deg)
        sweep = frame.sweep.points, frame.camera, frame.lidar_to_camera
        return DepthCompleter(config).complete(*sweep).depth > 0

    # Every model of the first version fills the same pixels.
    free, capped = filled("", 0.0), filled("kitti-v1" if is_old else "", cap_deg)
    is_between = np.logical_or.accumulate(capped) & np.logical_or.accumulate(capped[::-1])[::-1]
    if (holes := (free & is_between & ~capped).sum() / max(free.sum(), 1)) > _MOST_HOLES:
        cause = f"max_gap_deg: {cap_deg:g}"
        remedy = "remove it, so that the fill follows the LiDAR's own pattern"
        if is_old:
            cause += f", with the model {given.model!r},"
            remedy = "raise max_gap_deg, or remove it and take the default model or `free`"
        chart.add(WARN, "LiDAR", f"{cause} leaves {holes:.0%} of the depth as holes", remedy)


def _inputs(survey: Survey, topics: list[str]) -> Iterator[tuple[int, DepthInput]]:
    """What was kept of them, less what other checks refuse. Static transforms come first."""
    messages = {
        (0 if is_static(name) else each.time_ns, name, each.data): each
        for name in topics
        if (stream := survey.streams.get(name))
        for each in (*stream.kept, *(nearest for _, nearest in stream.nearest.values()))
    }
    for key in sorted(messages, key=lambda key: key[0]):
        with contextlib.suppress(InputError):
            found = depth_input(messages[key])
            is_empty = isinstance(found, Sweep) and not found.count_returns()
            if not (is_empty or isinstance(found, InputError)):
                yield key[0], found


def _verdict(chart: Chart, frames: list[SweepFrame], notes: Notes) -> Alignment | None:
    """On the last few frames that have an image. None if no image can be decoded."""
    check, pictured = AlignmentCheck(), [each for each in frames if each.load_image]
    decoded = (each for each in pictured[::-1] if each.image is not None)
    usable = list(itertools.islice(decoded, _CHECKED_FRAMES))
    if pictured and not usable:
        chart.add(WARN, "calibration", notes.messages[-1], "name another topic as image, or none")
        return None
    for frame in usable[::-1]:
        assert frame.image is not None
        check.add(frame.sweep.with_intensity(), frame.camera, frame.lidar_to_camera, frame.image)
    return check.estimate()


def _remedy_of(verdict: Alignment, frame: SweepFrame) -> str:
    if verdict.cause in ("rotation", "weak edges", "vague axis"):
        return "`neuro-perception calibration BAG` uses more frames, and prints the correction"
    names = frame.sweep.frame_id, frame.camera.frame_id
    return "\n".join(corrected_values(verdict, frame.cloud_to_camera, *names)) or verdict.remedy
