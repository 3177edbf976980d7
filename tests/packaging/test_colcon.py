"""The ROS package, built with real colcon and used outside the checkout."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import robot_bag as bags
from boards import serving, until
from gesture_files import filmed
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from visualization_msgs.msg import Marker

from neuro_perception.demo.event_driver import EventDriver
from neuro_perception.demo.harness import Harness, cloud_message, private_ros
from neuro_perception.simulation.street import Street

HEAR_STATUS = """
import json, sys, rclpy, neuro_perception
from neuro_perception.msg import DepthStatus

def show(msg):
    fields = {name: getattr(msg, name) for name in ("backend", "returns", "pipeline_ms", "skipped")}
    print(json.dumps({**fields, "sec": msg.header.stamp.sec, "file": neuro_perception.__file__}))
    sys.exit()

rclpy.init()
node = rclpy.create_node("listener")
node.create_subscription(DepthStatus, sys.argv[1], show, 1)
rclpy.spin(node)
"""
HEAR_GESTURE = """
import json, statistics, sys, rclpy
from neuro_perception.msg import Gesture, MovingObjects

def show(msg):
    times = {name: (t := getattr(msg, name)).sec + t.nanosec / 1e9 for name in ("start", "end")}
    vx = statistics.median(thing.vx for each in seen for thing in each.objects)
    print(json.dumps({"label": msg.label, "confidence": msg.confidence, "vx": vx, **times}))
    sys.exit()

rclpy.init()
node, seen = rclpy.create_node("listener", namespace=sys.argv[1]), []
node.create_subscription(MovingObjects, "motion/objects", seen.append, 100)
node.create_subscription(Gesture, "gesture", show, 1)
rclpy.spin(node)
"""
LAUNCH = """
import sys
from ament_index_python import get_package_share_directory
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

path = get_package_share_directory("neuro_perception") + "/launch/depth_completion.launch.py"
arguments = [argument.split(":=") for argument in sys.argv[1:]]
include = IncludeLaunchDescription(PythonLaunchDescriptionSource(path), launch_arguments=arguments)
service = LaunchService(noninteractive=True)
service.include_launch_description(LaunchDescription([include]))
sys.exit(service.run())
"""


@pytest.fixture(scope="module")
def prefix(source, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    environment = dict(os.environ)
    if "ROS_DISTRO" not in environment:
        environment.update(AMENT_PREFIX_PATH=sys.prefix, CMAKE_PREFIX_PATH=sys.prefix)
    command = [sys.executable, "-m", "colcon", "build", "--base-paths", source]
    command += ["--cmake-args", f"-DPython3_EXECUTABLE={sys.executable}"]
    done = subprocess.run(
        command, cwd=workspace, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return workspace / "install/neuro_perception"


@pytest.fixture
def harness():
    with private_ros() as folder, Harness(folder) as harness:
        yield harness


def sourced(prefix, *command):
    setup = prefix.parent / "local_setup.bash"
    return ["bash", "-c", 'source "$0" && exec "$@"', *map(str, (setup, *command))]


def test_the_kernels_are_optimised_though_colcon_sets_no_build_type(prefix):
    cache = prefix.parents[1] / "build/neuro_perception/CMakeCache.txt"
    assert "CMAKE_BUILD_TYPE:STRING=Release" in cache.read_text()


def test_colcon_test_passes(prefix, source):
    colcon, workspace = (sys.executable, "-m", "colcon"), prefix.parents[1]
    command = *colcon, "test", "--base-paths", source, "--return-code-on-test-failure"
    done = subprocess.run(command, cwd=workspace, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    [results] = workspace.glob("build/*/test_results/*/installed.xunit.xml")
    assert 'errors="0" failures="0" skipped="0" tests="4"' in results.read_text()


def test_the_command_is_on_the_path(prefix, tmp_path):
    command = sourced(prefix, "bash", "-c", "which neuro-perception && neuro-perception --help")
    output = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60)
    assert output.startswith(str(prefix))
    assert "demo" in output


def test_the_installed_node_publishes_its_generated_message(prefix, harness, tmp_path):
    remaps = "-r", f"__ns:={harness.namespace}", "-r", "/tf_static:=tf_static"
    executable = prefix / "lib/neuro_perception/depth_completion"
    harness.start(sourced(prefix, executable, "--ros-args", *remaps))
    harness.publish_calibration()
    lidar = harness.node.create_publisher(PointCloud2, "points", 1)
    command = sourced(
        prefix, sys.executable, "-c", HEAR_STATUS, f"{harness.namespace}/depth/status"
    )
    listener = harness.enter_context(
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE)
    )
    harness.callback(listener.kill)
    cloud = cloud_message(Street().sweep(0), stamp_ns=7_000_000_000)

    def send_and_check():
        lidar.publish(cloud)
        harness.spin_for(0.2)
        return listener.poll() is not None

    harness.wait_for(send_and_check, "a DepthStatus")
    status = json.loads(listener.stdout.read())
    assert Path(status["file"]).is_relative_to(prefix)
    assert status["sec"] == 7
    assert status["backend"] not in ("", "reference")
    assert status["returns"] > 10_000
    assert status["pipeline_ms"] > 0


def test_the_launch_file_passes_on_its_arguments(prefix, harness, tmp_path):
    pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS distribution")
    shipped = (prefix / "share/neuro_perception/config/depth_completion.yaml").read_text()
    parameters = tmp_path / "parameters.yaml"
    mounted = shipped.replace("0.0, 0.0, 0.0, 0.0]", "0.5, -0.5, 0.5, 0.5]")
    parameters.write_text(mounted.replace("scale: 1.0", "scale: 0.5"))
    arguments = f"namespace:={harness.namespace}", "points:=top/cloud", f"params_file:={parameters}"
    launch = harness.start(sourced(prefix, sys.executable, "-c", LAUNCH, *arguments))
    harness.publish_calibration()
    harness.node.create_publisher(
        PointCloud2, "points", 1
    )  # Would be taken, but for the remapping.
    lidar, images = harness.node.create_publisher(PointCloud2, "top/cloud", 1), []
    harness.node.create_subscription(Image, "depth/image", images.append, 1)
    harness.wait_for_subscribed("image")
    harness.wait_for(lidar.get_subscription_count, "the node to subscribe")
    lidar.publish(cloud_message(Street().sweep(0)))
    assert harness.wait_for(lambda: images, "depth")[0].width == 608
    assert launch.stop() == 0
    assert "process has finished cleanly" in launch.log()


def test_the_event_nodes_publish_their_generated_messages(prefix, harness, tmp_path):
    executable = prefix / "lib/neuro_perception/event_pipeline"
    parameters = "--params-file", prefix / "share/neuro_perception/config/events.yaml"
    node = harness.start(
        sourced(prefix, executable, "--ros-args", "-r", f"__ns:={harness.namespace}", *parameters)
    )
    command = sourced(prefix, sys.executable, "-c", HEAR_GESTURE, harness.namespace)
    listener = harness.enter_context(
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE)
    )
    harness.callback(listener.kill)
    driver, (clip, batch) = EventDriver(harness, packet_us=20_000), filmed("swipe_right")
    harness.wait_for_subscribed("gesture", node="gesture")
    harness.wait_for_subscribed("objects", node="motion")
    driver.connect()
    origin_s = driver.play(batch) / 1e6
    harness.wait_for(lambda: listener.poll() is not None, "a Gesture")
    heard = json.loads(listener.stdout.read())
    assert heard["label"] == "swipe_right" and heard["confidence"] > 0.8 and heard["vx"] > 100
    assert heard["start"] - origin_s == pytest.approx(clip.times_s[0], abs=0.2)
    assert heard["start"] < heard["end"] < origin_s + clip.times_s[2] + 0.05
    assert "unknown parameter" not in node.log()


def test_the_offload_launch_file_passes_on_the_boards_address(prefix, harness):
    pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS distribution")
    script, address = (
        LAUNCH.replace("depth_completion", "offload"),
        harness.enter_context(serving()),
    )
    arguments = f"namespace:={harness.namespace}", f"board:={address}"
    launch = harness.start(sourced(prefix, sys.executable, "-c", script, *arguments))
    harness.wait_for(lambda: harness.values("fpga_offload").get("device"), "the link")
    assert harness.wait_for(lambda: harness.values("cpu_kernel"), "its report")["serving"] == "cpu"
    assert launch.stop() == 0


def test_the_event_launch_file_passes_on_its_arguments(prefix, harness):
    pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS distribution")
    script = LAUNCH.replace("depth_completion", "events")
    arguments = f"namespace:={harness.namespace}", "events:=left/events", "imu:=left/imu"
    launch = harness.start(sourced(prefix, sys.executable, "-c", script, *arguments))
    harness.wait_for(lambda: len(harness.statuses) == 3, "three nodes' reports")
    assert harness.values("event_ingest")["source"] == f"{harness.namespace}/left/events"
    assert (
        harness.wait_for(
            lambda: harness.node.count_subscribers(f"{harness.namespace}/left/imu"), "imu"
        )
        == 1
    )
    assert launch.stop() == 0


@pytest.mark.parametrize(("name", "reach"), [("drone", 20), ("car", 40), ("replay", 20)])
def test_the_vehicle_launch_files_give_both_senses(prefix, harness, robot, tmp_path, name, reach):
    pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS distribution")
    (config := tmp_path / "vehicle.yaml").write_text(
        f"vehicle: {{ros__parameters: {{points: {bags.POINTS}, events: {bags.EVENTS}}}}}\n"
        "depth_completion: {ros__parameters: {scale: 0.25}}\n"
    )
    heard = {"depth/image": [], "depth/scan": [], "gesture/marker": []}
    for (topic, messages), kind in zip(heard.items(), (Image, LaserScan, Marker), strict=True):
        harness.node.create_subscription(kind, topic, messages.append, 10)
    arguments = f"config:={config}", f"namespace:={harness.namespace}", f"bag:={robot[0]}"
    arguments += (
        "camera_info:=/camera/camera_info",
        "backend:=portable",
        f"loop:={name != 'replay'}",
    )
    script = LAUNCH.replace("depth_completion", name)
    launch = harness.start(sourced(prefix, sys.executable, "-c", script, *arguments))
    harness.wait_for(lambda: all(heard.values()), "every output")
    image, scan, marker = (messages[0] for messages in heard.values())
    assert (image.width, scan.range_max, marker.text) == (304, reach, "swipe_right")
    assert harness.values("depth_completion")["backend"] == "portable"
    if name == "drone":
        assert launch.stop() == 0
    elif name == "car":
        [pid] = re.findall(r"depth_completion-\d\]: process started with pid \[(\d+)", launch.log())
        os.kill(int(pid), signal.SIGKILL)
        harness.spin_for(0.5)
        heard["depth/image"].clear()
        harness.wait_for(lambda: heard["depth/image"], "the node to come back")
        launch.stop(signal.SIGTERM)
        until(lambda: not harness.node.count_publishers(f"{harness.namespace}/gesture/marker"))
    else:
        assert launch.process.wait(60) == 0  # With the bag's end.
    assert "Traceback" not in launch.log()
