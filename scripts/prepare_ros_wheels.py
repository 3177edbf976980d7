"""Make the ROS wheels in this Python's environment able to build messages, and add tf2_msgs."""

import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

# No wheel has tf2_msgs. The same package, message and field names are compatible on the wire.
TF2_MSGS = {
    "msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n",
    "package.xml": """<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>A stand-in for tf2_msgs that holds only TFMessage.</description>
  <maintainer email="nobody@example.com">nobody</maintainer>
  <license>Apache-2.0</license>
  <depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
project(tf2_msgs)
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
""",
}


def repair_include_folders(prefix: Path) -> None:
    """The wheels' CMake files name header folders of the machine that built them."""
    for path in prefix.glob("share/*/cmake/*.cmake"):
        text = path.read_text()
        repaired = re.sub(r'/opt/python/cp[^;"]*/numpy/[^;"]*', np.get_include(), text)
        repaired = re.sub(r'/opt/python/cp[^;"/]*/include/[^;"]*', python_headers(), repaired)
        if repaired != text:
            path.write_text(repaired)


def python_headers() -> str:
    return sysconfig.get_path("include")


def install_tf2_msgs(prefix: Path) -> None:
    environment = {**os.environ, "AMENT_PREFIX_PATH": str(prefix)}
    options = [
        f"-DCMAKE_INSTALL_PREFIX={prefix}",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DPython3_EXECUTABLE={sys.executable}",
        "-DBUILD_TESTING=OFF",
    ]
    with tempfile.TemporaryDirectory() as source:
        for name, text in TF2_MSGS.items():
            Path(source, name).parent.mkdir(exist_ok=True)
            Path(source, name).write_text(text)
        build = f"{source}/build"
        for arguments in (
            ["-S", source, "-B", build, *options],
            ["--build", build, f"-j{os.cpu_count() or 1}"],
            ["--install", build],
        ):
            step = subprocess.run(
                ["cmake", *arguments], env=environment, capture_output=True, text=True
            )
            if step.returncode:
                sys.exit(f"{step.stdout}{step.stderr}\nBuilding tf2_msgs failed.")


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this with the Python of the virtual environment that holds the ROS wheels.")
    repair_include_folders(Path(sys.prefix))
    if importlib.util.find_spec("tf2_msgs") is None:
        print("Building tf2_msgs", flush=True)
        install_tf2_msgs(Path(sys.prefix))
