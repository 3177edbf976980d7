"""From the flags of `replay` and its config file to jobs."""

import argparse
import dataclasses
import re
from pathlib import Path
from typing import Any, TypeVar

from neuro_perception.cli.depth_input import choices_from
from neuro_perception.cli.options import settings_from
from neuro_perception.cli.warnings import warn
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.obstacles.config import ObstacleConfig
from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.nodes.config import DepthNodeConfig, OffloadNodeConfig
from neuro_perception.offload.completer import BACKEND, OffloadDepthConfig
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.frames import Choices
from neuro_perception.replay.config import Job, ReplayConfig, Setup, Variant
from neuro_perception.replay.labels import read_labels
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.settings import Settings
from neuro_perception.vehicle.cameras import Mount, depth_cameras, event_cameras
from neuro_perception.vehicle.config import LISTS, NONE, VehicleConfig
from neuro_perception.vehicle.description import Vehicle

S = TypeVar("S", bound=Settings)
MAX_VARIANTS = 8
# What a variant may change. The others would change the pixels that are scored.
COMPARABLE = "model", "backend", "threads", "guided", "gesture_model", "gesture_backend"


def setup_from(args: argparse.Namespace) -> Setup:
    """Flags win over the config."""
    vehicle, flags = Vehicle(args.config), vars(args)
    for remark in vehicle.remarks:
        warn(remark)
    config = vehicle.config
    camera = _chosen(depth_cameras(config), "camera_info", args.camera_info_topic)
    events = _chosen(event_cameras(config), "events", args.events_topic)
    named: dict[str, Any] = camera.topics if camera else {"points": NONE}
    named = named | (events.topics if events else {"events": NONE})
    named |= {"odom": args.odom_topic} if args.odom_topic else {}
    topics = VehicleConfig(namespace=config.namespace, **named)

    def of(node: str, kind: type[S]) -> S:
        mount = events if node in ("event_ingest", "gesture", "motion") else camera
        namespace = mount.namespace if mount else config.resolved("")
        settings = vehicle.settings(node, kind, namespace)
        if node != "depth_completion" or not vehicle.values("fpga_offload", namespace).get("board"):
            return settings
        own = vehicle.checked_values("cpu_kernel", namespace)  # As when the board serves.
        own["model"] = own.get("board_model", getattr(settings, "model", ""))
        return dataclasses.replace(settings, **{n: own[n] for n in kind.describe() if n in own})

    def flagged(settings: S) -> S:
        given = {name: flags[name] for name in settings.describe() if name in flags}
        return dataclasses.replace(settings, **given)

    depth = flagged(of("depth_completion", OffloadDepthConfig))
    node = of("depth_completion", DepthNodeConfig)
    choices = _choices(choices_from(args), topics, node)
    rig = flagged(of("depth_completion", SyncConfig))
    first = Variant("configured", depth, of("gesture", GestureConfig))
    if args.gesture_model:
        first = dataclasses.replace(
            _varied(first, f"gesture_model={args.gesture_model}"), name=first.name
        )
    variants = first, *(_varied(first, text) for text in dict.fromkeys(args.compare))
    link = flagged(of("fpga_offload", OffloadNodeConfig))
    if len(variants) > MAX_VARIANTS:
        raise InputError(f"at most {MAX_VARIANTS} set-ups can be compared at a time")
    uses_board = any(each.depth.backend == BACKEND for each in variants)
    if (uses_board and not link.board) or ("board" in flags and not uses_board):
        raise InputError("the fpga back end and --board HOST:PORT go together")
    return Setup(
        tuple(map(_with_checked_models, variants)),
        settings_from(args, ReplayConfig),
        dataclasses.replace(choices, rig=rig, image=depth.image),
        topics,
        of("event_ingest", IngestConfig),
        of("motion", MotionConfig),
        of("depth_completion", ObstacleConfig),
        link,
        node.encoding,
        args.sensor_size and tuple(args.sensor_size),
    )


def jobs_from(args: argparse.Namespace, setup: Setup) -> list[Job]:
    """One input's files go into `--out` itself, and several inputs' into a folder each."""
    paths, out = list(dict.fromkeys(path.resolve() for path in args.inputs)), args.out.resolve()
    jobs: list[Job] = []
    for path, name in zip(paths, _names(paths), strict=True):
        folder = out / name if len(paths) > 1 else out
        if path in (out, folder) or (is_bag(path) and path in out.parents):
            raise InputError(f"--out would write into the input, {path}")
        if path.parent == folder and path.name == "outputs.mcap":
            raise InputError(f"--out would overwrite the input, {path}")
        truth, labels = args.truth, args.labels and args.labels.resolve()
        if truth and Path(truth).is_dir():
            truth = str((Path(truth) / name if len(paths) > 1 else Path(truth)).resolve())
            if not Path(truth).is_dir():
                warn(f"there is no {truth}, so {name} is scored without it")
                truth = ""
        if labels and labels.is_dir():
            if not (labels := labels / f"{name}.csv").exists():
                warn(f"there is no {labels}, so the gestures of {name} are not scored")
                labels = None
        elif labels and len(paths) > 1:
            raise InputError("with several inputs, --labels is a folder with NAME.csv for each")
        elif labels:
            read_labels(labels)  # Refused now, and not after the depth has run.
        jobs.append(Job(path, folder, setup, truth, labels))
    return jobs


def _chosen(mounts: list[Mount], key: str, wanted: str | None) -> Mount | None:
    """One camera of each kind is replayed: that which a flag names, or the first."""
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
        warn(f"replaying {mounts[0].topics[key]} alone; {flag} chooses another camera")
    return mounts[0] if mounts else None


def _names(paths: list[Path]) -> list[str]:
    """Where two inputs have one name, their folders' names tell them apart."""
    parts = [(path if path.is_dir() else path.with_suffix("")).parts[1:] for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["_".join(each[-depth:]) for each in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{index}_{path.name}" for index, path in enumerate(paths, start=1)]


def _choices(given: Choices, topics: VehicleConfig, node: DepthNodeConfig) -> Choices:
    configured: dict[str, Any] = {
        "points_topic": topics.points,
        "camera_info_topic": topics.camera_info,
        "image_topic": topics.image,
        "odom_topic": topics.odom,
        "camera_frame": node.camera_frame,
    }
    configured = {name: value or None for name, value in configured.items()}
    configured["lidar_to_camera"] = node.given_transform()
    if node.camera_file and not given.camera:
        configured["camera"] = load_camera(node.camera_file)
    lacking = {name: value for name, value in configured.items() if getattr(given, name) is None}
    return dataclasses.replace(given, **lacking)


def _varied(first: Variant, text: str) -> Variant:
    parts: dict[str, Any] = {"depth": first.depth, "gesture": first.gesture}
    for change in re.split(r",\s*(?=\w+=)", text):
        key, equals, value = change.partition("=")
        if not equals or key not in COMPARABLE:
            raise InputError(
                f"--compare takes NAME=VALUE, with one of {', '.join(COMPARABLE)}; not {text!r}"
            )
        part, name = "gesture" if "_" in key else "depth", key.removeprefix("gesture_")
        checked = parts[part].describe()[name].parsed(key, value)
        parts[part] = dataclasses.replace(parts[part], **{name: checked})
    return Variant(text, **parts)


def _with_checked_models(variant: Variant) -> Variant:
    """Paths become absolute, since workers run elsewhere."""
    load_depth_graph(variant.depth.model)
    load_gesture_graph(variant.gesture.model)
    parts: dict[str, Any] = {"depth": variant.depth, "gesture": variant.gesture}
    for name, config in parts.items():
        if (path := Path(config.model).expanduser()).is_file():
            parts[name] = dataclasses.replace(config, model=str(path.resolve()))
    return Variant(variant.name, **parts)
