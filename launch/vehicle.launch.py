"""Starts the nodes that a vehicle's config asks for, as `neuro-perception run` does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from neuro_perception.runtime.processes import TIED
from neuro_perception.vehicle.description import ARGUMENTS, Vehicle
from neuro_perception.vehicle.plan import RESPAWN_DELAY_S, plan


def _vehicle(given: Mapping[str, Any]) -> Vehicle:
    """As for any node, a namespace that is not absolute lies within a parent's pushed one."""
    path = Path(given["config"]).expanduser() if given["config"] else None
    arguments = {name: given[name] for name in ARGUMENTS if given[name]}
    vehicle, pushed = Vehicle(path, arguments), given.get("ros_namespace", "")
    if not pushed.strip("/"):
        return vehicle
    return Vehicle(path, arguments | {"namespace": vehicle.config.pushed_into(pushed)})


def _actions(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    vehicle = _vehicle(given)
    # The first rule for a name wins, and launch_ros puts a parent's `SetRemap` after ours for TF.
    of_tf = [rule for rule in given.get("ros_remaps", ()) if rule[0] in ("/tf", "/tf_static")]
    rules = [word for old, new in of_tf for word in ("-r", f"{old}:={new}")]
    first = ["--ros-args", *rules, "--"] if rules else []
    actions: list[Any] = [LogInfo(msg=remark) for remark in vehicle.remarks]
    for process in plan(vehicle):
        node = Node(
            package="neuro_perception",
            executable=process.executable,
            arguments=[*first, *process.arguments],
            additional_env={TIED: "1"},
            respawn=process.respawns,
            respawn_delay=RESPAWN_DELAY_S,
            on_exit=Shutdown() if process.ends_all else None,
            output="screen",
        )
        actions.append(node)
    return actions


def generate_launch_description() -> LaunchDescription:
    """An argument that is left empty comes from the config, or else from the presets."""
    descriptions = {"config": "The vehicle's config file."}
    descriptions |= {name: setting.description for name, (_, setting) in ARGUMENTS.items()}
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in descriptions.items()
    ]
    # The group keeps these defaults from whatever a parent file includes next.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=_actions)])])
