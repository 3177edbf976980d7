"""Starts the nodes that a vehicle's config asks for, as `neuro-perception run` does."""

import shutil
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from neuro_perception.runtime.processes import TIED
from neuro_perception.vehicle.description import ARGUMENTS, Vehicle
from neuro_perception.vehicle.plan import RESPAWN_DELAY_S, RVIZ, plan


def _actions(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    path = Path(given["config"]).expanduser() if given["config"] else None
    vehicle = Vehicle(path, {name: given[name] for name in ARGUMENTS if given[name]})
    actions: list[Any] = [LogInfo(msg=remark) for remark in vehicle.remarks]
    for process in plan(vehicle):
        is_rviz = process.executable == RVIZ
        node = Node(
            package=None if is_rviz else "neuro_perception",
            executable=shutil.which(RVIZ) if is_rviz else process.executable,
            arguments=process.arguments,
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
    return LaunchDescription([*declarations, OpaqueFunction(function=_actions)])
