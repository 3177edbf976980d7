"""Starts `depth_completion`, and RViz on request."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from neuro_perception.runtime.processes import TIED

CONFIG = Path(__file__).absolute().parent.parent / "config"
ARGUMENTS = {
    "namespace": ("", "Namespace of the node and of its topics."),
    "points": ("points", "The LiDAR's PointCloud2 or Livox CustomMsg topic."),
    "camera_info": ("camera_info", "The camera's CameraInfo topic."),
    "image": ("image", "The camera's Image or CompressedImage topic, or none."),
    "odom": ("odom", "The vehicle's Odometry topic, or none."),
    "params_file": (str(CONFIG / "depth_completion.yaml"), "The node's parameter file."),
    "use_sim_time": ("false", "Follow /clock, as when a bag plays."),
    "rviz": ("false", "Also start RViz."),
    "fixed_frame": ("", "The frame that RViz draws in; empty for base_link, or the LiDAR's."),
}


def generate_launch_description() -> LaunchDescription:
    value = {name: LaunchConfiguration(name) for name in ARGUMENTS}
    clock = {"use_sim_time": value["use_sim_time"]}
    shared = {
        "namespace": value["namespace"],
        "remappings": [(name, value[name]) for name in ("points", "camera_info", "image", "odom")],
    }
    node = Node(
        package="neuro_perception",
        executable="depth_completion",
        parameters=[value["params_file"], clock],
        output="screen",
        additional_env={TIED: "1"},
        **shared,
    )
    fixed_frame = ParameterValue(value["fixed_frame"], value_type=str)
    rviz = Node(
        package="neuro_perception",
        executable="viewer",
        parameters=[clock, {"view": "depth", "fixed_frame": fixed_frame}],
        additional_env={TIED: "1"},
        condition=IfCondition(value["rviz"]),
        **shared,
    )
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    # The group keeps these defaults from whatever a parent file includes next.
    return LaunchDescription([GroupAction([*declarations, node, rviz])])
