"""Both senses, with a drone's settings. It takes the arguments of vehicle.launch.py."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource


def generate_launch_description() -> LaunchDescription:
    vehicle = PythonLaunchDescriptionSource(str(Path(__file__).with_name("vehicle.launch.py")))
    own = DeclareLaunchArgument("platform", default_value="drone")
    return LaunchDescription([GroupAction([own, IncludeLaunchDescription(vehicle)])])
