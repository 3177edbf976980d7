"""The processes that a vehicle needs. The launch files and `run` start the same ones."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.nodes.config import ROS_NAME
from neuro_perception.nodes.rviz_view import SHOWN_TOPICS, rviz_path
from neuro_perception.offload.completer import BACKEND
from neuro_perception.vehicle.config import NONE, VehicleConfig
from neuro_perception.vehicle.description import Mount, Vehicle, depth_cameras, event_cameras

VIEWER = "viewer"
RESPAWN_DELAY_S = 1.0
_DEPTH_FEED = "depth/image", "depth/camera_info"


class Process(NamedTuple):
    """`executable` is one of this package's."""

    executable: str
    namespace: str
    arguments: list[str]
    respawns: bool
    ends_all: bool = False


def plan(vehicle: Vehicle) -> list[Process]:
    """Raises `InputError` for settings that no node could start with."""
    config = vehicle.config
    depth, events = depth_cameras(config), event_cameras(config)
    if not depth and not events:
        raise InputError("nothing is left to run: the config turns both senses off")
    processes = [process for mount in depth for process in _depth(vehicle, mount)]
    for index, mount in enumerate(events):
        partner = depth[index if len(depth) == len(events) else 0] if depth else None
        processes.append(_events(vehicle, mount, partner))
    if config.bag:
        if not Path(config.bag).expanduser().exists():
            raise InputError(f"the bag {config.bag} does not exist")
        values = vehicle.checked_values("bag_player", namespace := config.resolved(""))
        values["file"] = str(Path(config.bag).expanduser().absolute())
        arguments = _ros_arguments(namespace, {}, values)
        processes.append(Process("bag_player", namespace, arguments, False, ends_all=True))
    if config.rviz != "false":
        processes.append(_viewer(config, depth, events))
    return processes


def _depth(vehicle: Vehicle, mount: Mount) -> Iterator[Process]:
    config, namespace = vehicle.config, mount.namespace
    values = vehicle.checked_values("depth_completion", namespace)
    link = vehicle.checked_values("fpga_offload", namespace)
    topics = mount.topics
    if namespace != config.resolved(""):  # A node would look for these in its own namespace.
        topics = {name: config.resolved(name) for name in ("points", "odom")} | topics
    if values.get("backend") == BACKEND:
        if not link.get("board"):
            raise InputError("backend fpga needs the board's address, as board:=HOST:PORT")
        del values["backend"]
    if not link.get("board"):
        yield _process(config, "depth_completion", namespace, topics, values)
        return
    values = {"board_model": values.get("model", ""), **values}
    values |= vehicle.checked_values("cpu_kernel", namespace)
    yield _process(config, "cpu_kernel", namespace, topics, values)
    yield _process(config, "fpga_offload", namespace, {}, link)


def _events(vehicle: Vehicle, mount: Mount, depth: Mount | None) -> Process:
    config, given = vehicle.config, dict(mount.topics)
    beside = given["events"].rpartition("/")[0] if "events" in given else mount.namespace
    topics = {
        "camera_info": given.pop("event_camera_info", f"{beside.rstrip('/')}/camera_info"),
        "imu": f"{beside.rstrip('/')}/imu",
        "odom": config.resolved("odom"),
        **given,
        **{name: _within(depth, name) for name in _DEPTH_FEED},
    }
    values: dict[str, Any] = {}
    for node in ("gesture", "motion", "event_ingest"):  # They share only their thread's settings.
        values |= vehicle.checked_values(node, mount.namespace)
    return _process(config, "event_pipeline", mount.namespace, topics, values)


def _viewer(config: VehicleConfig, depth: list[Mount], events: list[Mount]) -> Process:
    """It shows the first camera of each kind."""
    rviz_path()  # Refuses now, before any node starts, if there is no RViz.
    topics = {
        name: _within(next(iter(depth if name.startswith("depth/") else events), None), name)
        for name in SHOWN_TOPICS
    }
    values = {"view": "all" if config.rviz == "true" else config.rviz}
    values |= {"fixed_frame": config.fixed_frame} if config.fixed_frame else {}
    if config.topics("tf") == [NONE]:  # RViz always listens to TF.
        config = dataclasses.replace(config, tf=VehicleConfig.tf)
    return _process(config, VIEWER, config.resolved(""), topics, values)._replace(respawns=False)


def _within(mount: Mount | None, name: str) -> str:
    return f"{mount.namespace.rstrip('/')}/{name}" if mount else NONE


def _process(
    config: VehicleConfig,
    executable: str,
    namespace: str,
    topics: Mapping[str, str],
    values: Mapping[str, Any],
) -> Process:
    tf = (*config.topics("tf"), "/tf")[0]
    static = NONE if tf == NONE else f"{tf}_static"
    arguments = _ros_arguments(namespace, {**topics, "/tf": tf, "/tf_static": static}, values)
    arguments += ["-p", f"use_sim_time:={json.dumps(config.use_sim_time or bool(config.bag))}"]
    return Process(executable, namespace, arguments, config.respawn)


def _ros_arguments(
    namespace: str, topics: Mapping[str, str], values: Mapping[str, Any]
) -> list[str]:
    """Values go on the command line, as ROS's own reader refuses many files that ours takes."""
    arguments = ["--ros-args", "-r", f"__ns:={namespace}"]
    for name, topic in topics.items():
        if not ROS_NAME.fullmatch(topic):
            raise InputError(
                f"{name} is {topic}, but in ROS 2 no part of a name starts with a digit"
            )
        arguments += ["-r", f"{name}:={topic}"]
    for name, value in values.items():
        arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return arguments
