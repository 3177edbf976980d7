"""Checks of the cameras, and of their calibration to the LiDAR."""

import dataclasses
import math

import numpy as np

from neuro_perception.depth.alignment.check import AlignmentCheck
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.sync.pictures import MAX_GAP_NS
from neuro_perception.depth.sync.registration import registered
from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart, mounting
from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.messages.events import EVENT_TYPES
from neuro_perception.messages.picture import parse_picture, picture_topics
from neuro_perception.messages.types import CAMERA_INFO_TYPE
from neuro_perception.nodes.config import DepthNodeConfig
from neuro_perception.recordings.survey import Survey
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix, TransformTree
from neuro_perception.vehicle.cameras import depth_cameras, short_names
from neuro_perception.vehicle.config import MAX_CAMERAS, NONE
from neuro_perception.vehicle.description import Vehicle

_PIXELS = 600_000  # More add time, and nothing that a LiDAR has seen.
_CALIBRATE = "calibrate it with camera_calibration, or give a camera YAML as camera_file"


def examine(
    survey: Survey, chart: Chart, tree: TransformTree, sweeps: list[Sweep], given: Vehicle
) -> tuple[list[str], str]:
    """Returns the other topics that depth will use, and the frame of its first camera."""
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
        camera = _camera(survey, chart, info, config)
        if camera and (poses := _poses(chart, tree, sweeps, camera, config.given_transform())):
            working[info] = camera
            _alignment(survey, chart, images[info], camera, poses)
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
            camera = camera_from_info(survey.streams[topic].kept[-1].decode())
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


def _poses(
    chart: Chart, tree: TransformTree, sweeps: list[Sweep], camera: Camera, given: Matrix | None
) -> list[tuple[Sweep, Matrix]]:
    """The sweeps with their transforms into the camera, if those give depth."""
    poses, cause, frame = [], "", camera.frame_id
    for sweep in sweeps:
        try:
            pose = tree.lookup(frame, sweep.frame_id, sweep.stamp_ns) if given is None else given
            poses.append((sweep, pose))
        except InputError as error:
            cause = str(error)
    if not poses:
        if sweeps:
            remedy = f"{mounting(sweeps[0].frame_id, frame)}, or set lidar_to_camera in the config"
            chart.add(FAIL, "TF", cause, remedy)
        return []
    sweep, pose = poses[0]
    small = DepthConfig(backend="cpu", scale=min(1.0, max(640 / camera.width, 0.01)))
    image = DepthCompleter(small).complete(sweep.points, camera, pose)
    covered = float(np.isfinite(image.depth).mean())
    if pose[2, 2] > 0.9 and pose[0, 0] > 0.9 and covered < 0.05:
        text = f"{frame!r} has the LiDAR's axes, so it is not an optical frame (z forward, y down)"
        remedy = "name the optical frame as camera_frame; it is turned by x y z w -0.5 0.5 -0.5 0.5"
        chart.add(FAIL, "TF", text, remedy)
    elif not image.returns:
        remedy = "check the transform's direction, and that the LiDAR looks where the camera does"
        chart.add(FAIL, "TF", f"no return falls inside the image of {frame!r}", remedy)
    else:
        chart.add(OK, "TF", f"depth covers {covered:.0%} of the image of {frame!r}")
        return poses
    return []


def _alignment(
    survey: Survey, chart: Chart, topic: str, camera: Camera, poses: list[tuple[Sweep, Matrix]]
) -> None:
    check, stream = AlignmentCheck(), survey.streams.get(topic)
    if not stream:
        text = f"{camera.frame_id!r} has no images, so its calibration cannot be checked"
        chart.add(WARN, "calibration", text, "publish them beside its CameraInfo")
        return
    for sweep, pose in poses:
        gap_ns, heard = stream.nearest.get(sweep.stamp_ns, (0, None))
        if heard and gap_ns <= MAX_GAP_NS:
            try:
                picture = parse_picture(heard.data, stream.type, topic, ros1=heard.ros1)
                check.add(sweep.points, camera, pose, registered(picture, camera, "rectified"))
            except InputError as error:
                remedy = "name another topic as image, or none"
                chart.add(WARN, "calibration", f"the image on {topic} is unusable: {error}", remedy)
                return
    verdict = check.estimate()
    text = f"{topic}: {verdict.reason if verdict.frames else 'no image is of the time of a sweep'}"
    remedy = (
        "`neuro-perception calibration BAG` uses more frames and odometry, and gives the mending"
    )
    is_good = verdict.status == "aligned"
    chart.add(OK if is_good else WARN, "calibration", text, "" if is_good else remedy)
