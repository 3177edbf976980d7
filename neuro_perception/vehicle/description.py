"""What presets, a config file and arguments together say of each node."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from neuro_perception.depth.obstacles.config import ObstacleConfig
from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.files import shared_file
from neuro_perception.nodes import config as nodes
from neuro_perception.offload.completer import OffloadDepthConfig
from neuro_perception.settings import Setting, Settings
from neuro_perception.vehicle.config import NONE, VehicleConfig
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
_PRESETS = "platform", "lidar", "event_camera"


class Vehicle:
    """Launch files, `run` and `replay` all read a config through this.

    Arguments win over the file, and the file over the presets. Every section is checked at once.
    """

    def __init__(self, path: Path | None, arguments: Mapping[str, str] | None = None) -> None:
        self._own, self._arguments = ParameterFile(path), _checked(arguments or {})
        self._files, self.remarks = [self._own], self._own.near_misses(list(SECTIONS))
        if path and not {"*", "**", *SECTIONS} & set(self._own.node_names()):
            lacking = f"{path} has no section for any of {', '.join(SECTIONS)}"
            raise InputError((*self.remarks, lacking)[0])
        chosen = self.values("vehicle", "/")
        presets = [chosen[name] for name in _PRESETS if chosen.get(name, NONE) != NONE]
        self._files[:0] = [ParameterFile(shared_file(f"config/presets/{n}.yaml")) for n in presets]
        self.config = self.settings("vehicle", VehicleConfig, "/")
        for node in list(SECTIONS)[1:]:
            self.checked_values(node, self.config.resolved(""))

    def values(self, node: str, namespace: str) -> dict[str, Any]:
        """The parameters that are given for a node."""
        values: dict[str, Any] = {}
        for file in self._files:
            values |= file.values(f"{namespace.rstrip('/')}/{node}", SECTIONS[node])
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


def _checked(arguments: Mapping[str, str]) -> dict[str, Any]:
    for name in arguments.keys() - ARGUMENTS.keys():
        close = difflib.get_close_matches(name, list(ARGUMENTS), n=1)
        hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(ARGUMENTS)}"
        raise InputError(f"there is no argument {name}; {hint}")
    return {name: ARGUMENTS[name][1].parsed(name, text) for name, text in arguments.items()}
