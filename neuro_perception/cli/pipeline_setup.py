"""From a command's flags and its `--config` to what it runs."""

import argparse
import re
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from neuro_perception.cli.options import warn
from neuro_perception.cli.pipeline_flags import PREFIXES
from neuro_perception.depth.config import ObstacleConfig, SyncConfig
from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.nodes.config import DepthNodeConfig, EventNodeConfig, OffloadNodeConfig
from neuro_perception.notes import Notes
from neuro_perception.offload.completer import BACKEND, OffloadDepthConfig
from neuro_perception.offload.link.config import OfflineFallbackConfig
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.recordings.frames import Choices
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.transforms import Matrix, checked_transform, transform_matrix
from neuro_perception.settings import Settings
from neuro_perception.vehicle.config import LISTS, NONE, VehicleConfig
from neuro_perception.vehicle.description import (
    EVENT_NODES,
    Mount,
    Vehicle,
    depth_cameras,
    event_cameras,
)
from neuro_perception.vehicle.parameter_file import ParameterFile
from neuro_perception.vehicle.setup import Setup

S = TypeVar("S", bound=Settings)


def setup_from(args: argparse.Namespace, senses: str = "all") -> Setup:
    """Flags win over the config. A command with one sense names it: `depth` or `events`."""
    flags = {name: value for name, value in vars(args).items() if value is not None}
    vehicle = Vehicle(flags.get("config"))
    for remark in vehicle.remarks:
        warn(remark)
    config, camera, events = vehicle.config, None, None
    if senses != "events":
        wanted = flags.get("camera_info_topic")
        camera = _chosen(depth_cameras(config), "camera_info", wanted, "points_topic" in flags)
    if senses != "depth":
        events = _chosen(event_cameras(config), "events", flags.get("events_topic"))
    if senses != "all" and not (camera or events):
        raise InputError(f"{args.config} turns {senses} off")
    named: dict[str, Any] = camera.topics if camera else {"points": NONE}
    named = named | (events.topics if events else {"events": NONE})
    for name in ("points", "odom", "imu", "event_camera_info"):
        named |= {name: flags[f"{name}_topic"]} if f"{name}_topic" in flags else {}
    topics = VehicleConfig(namespace=config.namespace, **named)

    def of(node: str, kind: type[S]) -> S:
        mount = events if node in EVENT_NODES else camera
        namespace = mount.namespace if mount else config.resolved("")
        settings = vehicle.settings(node, kind, namespace)
        if node != "depth_completion" or not vehicle.values("fpga_offload", namespace).get("board"):
            return settings
        own = vehicle.checked_values("cpu_kernel", namespace)  # As when the board serves.
        own["model"] = own.get("board_model", getattr(settings, "model", ""))
        return settings.changed(own)

    def flagged(node: str, kind: type[S]) -> S:
        if senses == ("depth" if node in EVENT_NODES else "events"):
            return of(node, kind)
        prefix, names = PREFIXES.get(kind, ("", ()))
        keys = {name: prefix + name if name in names else name for name in kind.describe()}
        return of(node, kind).changed({n: flags[key] for n, key in keys.items() if key in flags})

    depth = flagged("depth_completion", OffloadDepthConfig)
    node, ingest = of("depth_completion", DepthNodeConfig), of("event_ingest", EventNodeConfig)
    choices = Choices(
        rig=flagged("depth_completion", SyncConfig),
        image=depth.image,
        kitti_camera=flags.get("kitti_camera", Choices.kitti_camera),
        is_strict=flags.get("strict", False),
        files=SweepFileConfig().changed(flags),
        **(_given(flags, topics, node) if senses != "events" else {}),
    )
    return Setup(
        depth=depth,
        gesture=flagged("gesture", GestureConfig),
        choices=choices,
        topics=topics,
        ingest=flagged("event_ingest", IngestConfig),
        motion=flagged("motion", MotionConfig),
        obstacles=of("depth_completion", ObstacleConfig),
        link=flagged("fpga_offload", OffloadNodeConfig),
        fallback=OfflineFallbackConfig().changed(flags),
        encoding=node.encoding,
        sensor_size=tuple(flags["sensor_size"]) if "sensor_size" in flags else ingest.sensor_size(),
        event_files=ingest.event_files().changed(flags),
        file_stream=flags.get("events_topic") or ingest.file_stream,
        frame_id=ingest.frame_id,
        preview_hz=ingest.preview_hz,
    )


def setup_for_input(args: argparse.Namespace, senses: str, notes: Notes) -> Setup:
    """For a command with one `INPUT`. A config may name optional topics that it lacks."""
    setup = setup_from(args, senses)
    return setup.without_absent(args.input, notes) if args.config else setup


def is_parameter_file(path: Path) -> bool:
    """Whether a `--config` is a vehicle's, and not a list of a command's own settings."""
    try:
        return bool(ParameterFile(path).node_names())
    except InputError:
        return False


def check_board(args: argparse.Namespace, setup: Setup, *backends: str) -> None:
    """A config may name a board that a command does not use, but a flag may not."""
    uses_board = BACKEND in backends
    if (uses_board and not setup.link.board) or ("board" in vars(args) and not uses_board):
        raise InputError("--backend fpga and --board HOST:PORT go together")


def _given(flags: dict[str, Any], topics: VehicleConfig, node: DepthNodeConfig) -> dict[str, Any]:
    camera_file, words = flags.get("camera") or node.camera_file, flags.get("lidar_to_camera")
    return {
        "camera": load_camera(camera_file) if camera_file else None,
        "lidar_to_camera": _transform_from(words) if words else node.given_transform(),
        "camera_frame": flags.get("camera_frame") or node.camera_frame or None,
        **{
            f"{name}_topic": flags.get(f"{name}_topic") or getattr(topics, name) or None
            for name in ("points", "camera_info", "image", "odom")
        },
    }


def _chosen(mounts: list[Mount], key: str, wanted: str | None, is_on: bool = False) -> Mount | None:
    """One camera of each kind is used: that which a flag names, or the first.

    With `is_on`, a flag asks for the sense, whatever the config says.
    """
    if wanted:
        topic = "/" + wanted.strip("/")
        found = [mount for mount in mounts if mount.topics.get(key) == topic]
        if found:
            return found[0]
        namespace, topics = mounts[0] if mounts else Mount("/", {})
        if key in topics:  # The config's image or IMU is another camera's.
            topics = {name: each for name, each in topics.items() if name not in LISTS}
        return Mount(
            namespace.rpartition("/")[0] if mounts[1:] else namespace, topics | {key: topic}
        )
    if len(mounts) > 1:
        flag = f"--{key.replace('_', '-')}-topic"
        warn(f"using {mounts[0].topics[key]} alone; {flag} chooses another camera")
    return mounts[0] if mounts else Mount("/", {}) if is_on else None


def _transform_from(words: list[str]) -> Matrix:
    """Commas and brackets are ignored, so that a list can be pasted."""
    try:
        values = [float(word) for word in re.findall(r"[^\s,;\[\]()]+", " ".join(words))]
        if len(values) == 7:
            return transform_matrix(values[:3], values[3:])
        if len(values) in (12, 16):
            return checked_transform(np.reshape(values, (-1, 4)))
    except ValueError as error:
        raise InputError(f"--lidar-to-camera: {error}") from error
    raise InputError(
        "--lidar-to-camera takes 7 numbers (x y z qx qy qz qw), "
        f"or 12 or 16 (a matrix row by row), not {len(values)}"
    )
