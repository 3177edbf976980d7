"""Starts `event_ingest`, `gesture` and `motion` in one process."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from neuro_perception.runtime.processes import TIED

CONFIG = Path(__file__).absolute().parent.parent / "config"
TOPICS = {
    "events": "The driver's EventPacket or EventArray topic.",
    "imu": "An Imu topic, if there is one.",
    "odom": "An Odometry topic, if there is one.",
    "camera_info": "The event camera's CameraInfo topic, if there is one.",
}
ARGUMENTS = {
    "namespace": ("", "Namespace of the nodes and of their topics."),
    **{name: (name, description) for name, description in TOPICS.items()},
    "params_file": (str(CONFIG / "events.yaml"), "The three nodes' parameter file."),
    "use_sim_time": ("false", "Follow /clock, as when a bag plays."),
}


def generate_launch_description() -> LaunchDescription:
    value = {name: LaunchConfiguration(name) for name in ARGUMENTS}
    process = Node(
        package="neuro_perception",
        executable="event_pipeline",
        namespace=value["namespace"],
        remappings=[(name, value[name]) for name in TOPICS],
        parameters=[value["params_file"], {"use_sim_time": value["use_sim_time"]}],
        output="screen",
        additional_env={TIED: "1"},
    )
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    # The group keeps these defaults from whatever a parent file includes next.
    return LaunchDescription([GroupAction([*declarations, process])])
