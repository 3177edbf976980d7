"""Make the ROS wheels in this Python's environment able to build messages, and add interfaces.

usage: prepare_ros_wheels.py PACKAGE...
"""

import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

# No wheel has these. The same package, message and field names are compatible on the wire.
_SIZED = "std_msgs/Header header, uint32 height, uint32 width"
STAND_INS = {
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms"},
    "event_camera_msgs": {
        "EventPacket": f"{_SIZED}, uint64 seq, uint64 time_base, string encoding, "
        "bool is_bigendian, uint8[] events"
    },
    "dvs_msgs": {
        "Event": "uint16 x, uint16 y, builtin_interfaces/Time ts, bool polarity",
        "EventArray": f"{_SIZED}, Event[] events",
    },
    "livox_ros_driver2": {
        "CustomPoint": "uint32 offset_time, float32 x, float32 y, float32 z, uint8 reflectivity, "
        "uint8 tag, uint8 line",
        "CustomMsg": "std_msgs/Header header, uint64 timebase, uint32 point_num, uint8 lidar_id, "
        "uint8[3] rsvd, CustomPoint[] points",
    },
    "vision_msgs": {
        "Point2D": "float64 x, float64 y",
        "Pose2D": "Point2D position, float64 theta",
        "BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
        "ObjectHypothesis": "string class_id, float64 score",
        "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis, "
        "geometry_msgs/PoseWithCovariance pose",
        "Detection2D": "std_msgs/Header header, ObjectHypothesisWithPose[] results, "
        "BoundingBox2D bbox, string id",
        "Detection2DArray": "std_msgs/Header header, Detection2D[] detections",
    },
}
PACKAGE_XML = """<package format="3">
  <name>{name}</name>
  <version>0.0.0</version>
  <description>A stand-in that holds only the messages that neuro_perception uses.</description>
  <maintainer email="nobody@example.com">nobody</maintainer>
  <license>Apache-2.0</license>
  <depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.16)
project({name})
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces({name} {messages} DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)
ament_package()
"""


def stand_in_files(name: str) -> dict[str, str]:
    files = {f"msg/{kind}.msg": text.replace(", ", "\n") for kind, text in STAND_INS[name].items()}
    cmake_lists = CMAKE_LISTS.format(name=name, messages=" ".join(files))
    return files | {"package.xml": PACKAGE_XML.format(name=name), "CMakeLists.txt": cmake_lists}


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


def install_stand_in(package: str, prefix: Path) -> None:
    environment = {**os.environ, "AMENT_PREFIX_PATH": str(prefix)}
    options = [
        f"-DCMAKE_INSTALL_PREFIX={prefix}",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DPython3_EXECUTABLE={sys.executable}",
        "-DBUILD_TESTING=OFF",
    ]
    with tempfile.TemporaryDirectory() as source:
        for name, text in stand_in_files(package).items():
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
                sys.exit(f"{step.stdout}{step.stderr}\nBuilding {package} failed.")


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this with the Python of the virtual environment that holds the ROS wheels.")
    repair_include_folders(Path(sys.prefix))
    for wanted in sys.argv[1:]:
        if importlib.util.find_spec(wanted) is None:
            print(f"Building {wanted}", flush=True)
            install_stand_in(wanted, Path(sys.prefix))
