"""What presets, a config file and arguments together say of each node."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from neuro_perception.depth.config import ObstacleConfig, SyncConfig
from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.files import shared_file
from neuro_perception.nodes import config as nodes
from neuro_perception.offload.completer import OffloadDepthConfig
from neuro_perception.settings import Setting, Settings, did_you_mean
from neuro_perception.vehicle.config import LISTS, NONE, VehicleConfig
from neuro_perception.vehicle.parameter_file import ParameterFile

S = TypeVar("S", bound=Settings)
SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "vehicle": (VehicleConfig,),
    "depth_completion": (nodes.DepthNodeConfig, OffloadDepthConfig, SyncConfig, ObstacleConfig),
    "cpu_kernel": (nodes.KernelNodeConfig, nodes.KernelDepthConfig, SyncConfig, ObstacleConfig),
    "fpga_offload": (nodes.OffloadNodeConfig,),
    "event_ingest": (nodes.EventNodeConfig, IngestConfig),
    "gesture": (nodes.WorkerConfig, GestureConfig),
    "motion": (nodes.WorkerConfig, MotionConfig),
    "bag_player": (nodes.PlayerConfig,),
}
# The arguments of the launch files and of `run`, each with the section that it overrides.
ARGUMENTS: dict[str, tuple[str, Setting]] = {
    name: (section, kind.describe()[name])
    for section, kind, names in (
        ("vehicle", VehicleConfig, list(VehicleConfig.describe())[1:]),
        ("depth_completion", OffloadDepthConfig, ["backend", "model"]),
        ("fpga_offload", nodes.OffloadNodeConfig, ["board", "secret_file"]),
        ("bag_player", nodes.PlayerConfig, ["loop", "rate"]),
    )
    for name in names
}
EVENT_NODES = "event_ingest", "gesture", "motion"
_PRESETS = "platform", "lidar", "event_camera"


class Vehicle:
    """Launch files, `run` and `replay` all read a config through this.

    Arguments win over the file, and the file over the presets. Every section is checked at once.
    """

    def __init__(self, path: Path | None, arguments: Mapping[str, str] | None = None) -> None:
        self._own, self._arguments = ParameterFile(path), _checked(arguments or {})
        self._files = [self._own]
        if path and not {"*", "**", *SECTIONS} & set(self._own.node_names()):
            remarks = self._own.unapplied({f"/{node}": SECTIONS[node] for node in SECTIONS})
            lacking = f"{path} has no section for any of {', '.join(SECTIONS)}"
            raise InputError(next((each for each in remarks if "did you mean" in each), lacking))
        chosen = self.values("vehicle", "/")
        presets = [chosen[name] for name in _PRESETS if chosen.get(name, NONE) != NONE]
        self._files[:0] = [ParameterFile(shared_file(f"config/presets/{n}.yaml")) for n in presets]
        self.config = self.settings("vehicle", VehicleConfig, "/")
        for node in list(SECTIONS)[1:]:
            self.checked_values(node, self.config.resolved(""))
        self.remarks = self._own.unapplied(self._nodes())

    def _nodes(self) -> dict[str, tuple[type[Settings], ...]]:
        """The settings of each node that could start, by its full name."""
        config = self.config
        found = {"/vehicle": SECTIONS["vehicle"]}
        for node, kinds in list(SECTIONS.items())[1:]:
            cameras = event_cameras(config) if node in EVENT_NODES else depth_cameras(config)
            mounted = [] if node == "bag_player" else [camera.namespace for camera in cameras]
            for namespace in mounted or [config.resolved("")]:
                found[f"{namespace.rstrip('/')}/{node}"] = kinds
        return found

    def values(self, node: str, namespace: str) -> dict[str, Any]:
        """The parameters that are given for a node."""
        values: dict[str, Any] = {}
        for file in self._files:
            values |= file.values(f"{namespace.rstrip('/')}/{node}", SECTIONS[node])
            if file is not self._own and "builtin_imu" in values and _has_other_imu(self.config):
                del values["builtin_imu"]  # A preset's describes the IMU that the preset names.
        return values | {n: v for n, v in self._arguments.items() if ARGUMENTS[n][0] == node}

    def checked_values(self, node: str, namespace: str) -> dict[str, Any]:
        """`values`, once they are known to fit together."""
        for kind in SECTIONS[node]:
            self.settings(node, kind, namespace)
        return self.values(node, namespace)

    def settings(self, node: str, kind: type[S], namespace: str) -> S:
        """One part of a node's settings."""
        given = self.values(node, namespace)
        try:
            return kind(**{name: given[name] for name in kind.describe() if name in given})
        except InputError as error:
            line = self._own.line_of(f"{namespace.rstrip('/')}/{node}", str(error))
            if not line or str(error).split()[0] in self._arguments:
                raise
            raise InputError(f"{self._own.path}: line {line}: {error}") from error


def _has_other_imu(config: VehicleConfig) -> bool:
    """A camera's own IMU shares its driver's namespace, which is not the whole vehicle's."""
    drivers = {topic.rpartition("/")[0] for topic in config.topics("events")}
    drivers -= {"", config.resolved("")}
    return any(topic.rpartition("/")[0] not in drivers for topic in config.topics("imu"))


def _checked(arguments: Mapping[str, str]) -> dict[str, Any]:
    for name in arguments.keys() - ARGUMENTS.keys():
        hint = did_you_mean(name, ARGUMENTS) or f"; there are {', '.join(ARGUMENTS)}"
        raise InputError(f"there is no argument {name}{hint}")
    return {name: ARGUMENTS[name][1].parsed(name, text) for name, text in arguments.items()}


class Mount(NamedTuple):
    """One camera of either kind. A topic that was not named is missing from `topics`."""

    namespace: str
    topics: dict[str, str]


def depth_cameras(config: VehicleConfig) -> list[Mount]:
    is_off = [NONE] in (config.topics("points"), config.topics("camera_info"))
    return [] if is_off else _mounts(config, "camera_info", ("points", "odom"))


def event_cameras(config: VehicleConfig) -> list[Mount]:
    return [] if config.topics("events") == [NONE] else _mounts(config, "events", ("odom",))


def _mounts(config: VehicleConfig, leader: str, shared: tuple[str, ...]) -> list[Mount]:
    """One camera is in the vehicle's namespace, and several are each in one below it."""
    names = short_names(config.topics(leader))
    given = {name: config.topics(name) for name in (*LISTS, *shared)}
    own = [name for name in given if given[name] and LISTS.get(name, leader) == leader]
    return [
        Mount(config.resolved(name), {key: given[key][index % len(given[key])] for key in own})
        for index, name in enumerate(names)
    ]


def short_names(topics: list[str]) -> list[str]:
    """What tells the topics apart: /cams/front/info and /cams/rear/info give front and rear."""
    if len(topics) < 2:
        return [""]
    parts = [topic.strip("/").split("/") for topic in topics]
    for end in (0, -1):
        while min(map(len, parts)) > 1 and len({each[end] for each in parts}) == 1:
            for each in parts:
                del each[end]
    return ["/".join(each) for each in parts]
