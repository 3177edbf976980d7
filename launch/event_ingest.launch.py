"""Starts `event_ingest`."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

CONFIG = Path(__file__).absolute().parent.parent / "config"
ARGUMENTS = {
    "namespace": ("", "Namespace of the node and of its topics."),
    "events": ("events", "The driver's EventPacket or EventArray topic."),
    "params_file": (str(CONFIG / "event_ingest.yaml"), "The node's parameter file."),
    "use_sim_time": ("false", "Follow /clock, as when a bag plays."),
}


def generate_launch_description() -> LaunchDescription:
    value = {name: LaunchConfiguration(name) for name in ARGUMENTS}
    node = Node(
        package="neuro_perception",
        executable="event_ingest",
        namespace=value["namespace"],
        remappings=[("events", value["events"])],
        parameters=[value["params_file"], {"use_sim_time": value["use_sim_time"]}],
        output="screen",
    )
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, node])
