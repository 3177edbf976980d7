"""Starts `cpu_kernel` and `fpga_offload`, and the second again whenever it dies."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from neuro_perception.runtime.processes import TIED
from neuro_perception.vehicle.plan import RESPAWN_DELAY_S

CONFIG = Path(__file__).absolute().parent.parent / "config"
INPUTS = ("points", "camera_info", "image", "odom")
ARGUMENTS = {
    "board": (None, "HOST:PORT of the board's server."),
    "namespace": ("", "Namespace of the nodes and of their topics."),
    **{name: (name, "The topic, as for depth_completion.") for name in INPUTS},
    "params_file": (str(CONFIG / "offload.yaml"), "Both nodes' parameter file."),
    "use_sim_time": ("false", "Follow /clock, as when a bag plays."),
}


def generate_launch_description() -> LaunchDescription:
    value = {name: LaunchConfiguration(name) for name in ARGUMENTS}
    parameters = [value["params_file"], {"use_sim_time": value["use_sim_time"]}]
    shared = {"package": "neuro_perception", "namespace": value["namespace"], "output": "screen"}
    shared["additional_env"] = {TIED: "1"}
    kernel = Node(
        executable="cpu_kernel",
        parameters=parameters,
        remappings=[(name, value[name]) for name in INPUTS],
        **shared,
    )
    offload = Node(
        executable="fpga_offload",
        parameters=[*parameters, {"board": ParameterValue(value["board"], value_type=str)}],
        respawn=True,
        respawn_delay=RESPAWN_DELAY_S,
        **shared,
    )
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    # The group keeps these defaults from whatever a parent file includes next.
    return LaunchDescription([GroupAction([*declarations, kernel, offload])])
