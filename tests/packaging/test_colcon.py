"""The ROS package, built with real colcon and used outside the checkout."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import robot_bag as bags
import sensor_streams as streams
from boards import serving, until
from gesture_files import filmed
from outputs import read_outputs
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from visualization_msgs.msg import Marker

from neuro_perception.cli.main import main
from neuro_perception.demo.event_driver import EventDriver
from neuro_perception.demo.harness import Harness, NodeProcess, cloud_message, private_ros
from neuro_perception.messages.results import TOPICS
from neuro_perception.replay.output_bag import typestore
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.scene import Scene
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
from neuro_perception.msg import Gesture, LocatedGesture, MovingObjects

def show(msg, place):
    times = {name: (t := getattr(msg, name)).sec + t.nanosec / 1e9 for name in ("start", "end")}
    vx = statistics.median(thing.vx for each in seen for thing in each.objects)
    box = {"box": [place.x, place.y, place.width, place.height], "ahead": place.bearing.z}
    print(json.dumps({"label": msg.label, "confidence": msg.confidence, "vx": vx, **times, **box}))

rclpy.init()
node, seen = rclpy.create_node("listener", namespace=sys.argv[1]), []
node.create_subscription(MovingObjects, "motion/objects", seen.append, 100)
gestures, places = [], []
node.create_subscription(Gesture, "gesture", gestures.append, 1)
node.create_subscription(LocatedGesture, "gesture/located", places.append, 1)
while not (gestures and places):
    rclpy.spin_once(node)
show(gestures[0], places[0])
"""
STRICT_CONFIG = """
vehicle:
  ros__parameters: {points: /lidar/points, camera_info: /camera/camera_info, odom: /odom,
    image: /camera/image_rect, events: /event_camera/events}
depth_completion:
  ros__parameters: {scale: 0.25, correct_alignment: true, alignment_period_s: 0.5,
    obstacle_frame: level}
bag_player:
  ros__parameters: {delay_s: 8, rate: 0.15}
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
PARENT_LAUNCH = """
import sys
from ament_index_python import get_package_share_directory
from launch import LaunchDescription, LaunchService
from launch.actions import GroupAction, IncludeLaunchDescription, LogInfo, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import PushRosNamespace, SetRemap

def include(name, **arguments):
    path = f"{get_package_share_directory('neuro_perception')}/launch/{name}.launch.py"
    source = PythonLaunchDescriptionSource(path)
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())

def show(context):
    return [LogInfo(msg=f"left: {sorted(context.launch_configurations)}")]

actions = [
    PushRosNamespace(sys.argv[1]),
    SetRemap("/tf_static", "tf_static"),
    include("depth_completion"),
    include("events"),
    include("car", namespace="front", events="none", points="top/cloud"),
    OpaqueFunction(function=show),
]
service = LaunchService(noninteractive=True)
service.include_launch_description(LaunchDescription([GroupAction(actions)]))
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
    pose = "[0.0, 0.0, 0.0, 0.5, -0.5, 0.5, 0.5]"
    mounted = re.sub("lidar_to_camera: .*", f"lidar_to_camera: {pose}", shipped)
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
    harness.wait_for_subscribed("gesture", "located", node="gesture")
    harness.wait_for_subscribed("objects", node="motion")
    driver.connect()
    origin_s = driver.play(batch) / 1e6
    harness.wait_for(lambda: listener.poll() is not None, "a Gesture")
    heard = json.loads(listener.stdout.read())
    assert heard["label"] == "swipe_right" and heard["confidence"] > 0.8 and heard["vx"] > 100
    assert heard["start"] - origin_s == pytest.approx(clip.times_s[0], abs=0.2)
    assert all(0 < pixels < 128 for pixels in heard["box"]) and 0.8 < heard["ahead"] <= 1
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


def test_the_launch_files_compose_under_a_pushed_namespace(prefix, harness):
    pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS distribution")
    at, node = harness.namespace, harness.node
    launch = harness.start(sourced(prefix, sys.executable, "-c", PARENT_LAUNCH, at))
    expected = {(name, at) for name in ("depth_completion", "event_ingest", "gesture", "motion")}
    expected |= {("depth_completion", f"{at}/front")}
    harness.wait_for(lambda: expected <= {*node.get_node_names_and_namespaces()}, "every node")
    for topic in ("points", "events", "tf_static", "front/top/cloud", "front/tf_static"):
        harness.wait_for(lambda topic=topic: node.count_subscribers(f"{at}/{topic}"), topic)
    # Only what the parent itself has set.
    assert "left: ['events', 'namespace', 'points', 'ros_namespace', 'ros_remaps']" in launch.log()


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


def late_bag(path):
    """Both senses, a calibration that is 2 degrees off, and TF and images that come late."""
    shots = [simulate_frame(Scene("validation", number, "street"), number) for number in range(3)]
    camera, wrong = shots[0].camera, turn_matrix((0, 2, 0)) @ shots[0].lidar_to_camera
    frames = [shots[index // 5 % 3] for index in range(36)]
    statics = ("lidar", "base_link", np.eye(4)), bags.MOUNTS[2]
    # Three images come far too late for a vehicle, and the next three never.
    late_ms = {19: 300, 20: 300, 21: 300, 22: None, 23: None, 24: None}
    streams_of_bag = (
        bags.transforms(statics),
        bags.camera_infos(36, camera),
        streams.clouds(frame.sweep.points[::2] for frame in frames),
        streams.images((frame.image for frame in frames), lambda index: late_ms.get(index, 15)),
        streams.odometry(3.8),
        streams.imu(3.8),
        streams.moving_tf(
            3.8, 40, camera.frame_id, "lidar", lambda s: turn_matrix((0.01 * s, 0, 0)) @ wrong
        ),
        streams.moving_tf(3.8, 40, "base_link", "level", lambda s: turn_matrix((0, np.sin(s), 0))),
        bags.packets(bags.gestures(["swipe_right"], [0.3], (128, 128))[0]),
    )
    return bags.write_bag(path, *streams_of_bag)


def comparable(topic, msg):
    """A message's bytes, without its timing."""
    if topic == "depth/status":
        msg.pipeline_ms = 0.0
    return bytes(typestore().serialize_cdr(msg, TOPICS[topic]))


def heard_in(folder, topic):
    data = memoryview((folder / topic.replace("/", ".")).read_bytes())
    while data:
        end = 4 + int.from_bytes(data[:4], "little")
        yield comparable(topic, typestore().deserialize_cdr(bytes(data[4:end]), TOPICS[topic]))
        data = data[end:]


def test_a_strict_replay_gives_every_message_of_the_live_nodes(prefix, harness, tmp_path):
    bag, config = late_bag(tmp_path / "late.mcap"), tmp_path / "vehicle.yaml"
    config.write_text(STRICT_CONFIG)
    script = Path(__file__).with_name("listener.py")
    command = sourced(prefix, sys.executable, script, harness.namespace, tmp_path)
    listener = NodeProcess(tmp_path / "listener.log", command)
    harness.callback(listener.stop)
    until(lambda: "listening" in listener.log())
    arguments = config, f"namespace:={harness.namespace}", f"bag:={bag}"
    nodes = harness.start(sourced(prefix, "neuro-perception", "run", *arguments))
    assert nodes.process.wait(120) == 0, nodes.log()

    def replayed(*flags):
        arguments = bag, "--config", config, "--out", tmp_path / "out", "--samples", 1, *flags
        assert main(["replay", *map(str, arguments), "--record", "all"]) == 0
        outputs = read_outputs(tmp_path / "out")
        return outputs, {t: [comparable(t, msg) for msg in outputs[f"/{t}"]] for t in TOPICS}

    outputs, strict = replayed("--strict")
    live = {topic: list(heard_in(tmp_path, topic)) for topic in TOPICS}
    for each in (live, strict):  # The node says this before a listener has found it.
        each["motion/wake"] = each["motion/wake"][-2:]
    assert all(strict.values())
    assert [topic for topic in TOPICS if live[topic] != strict[topic]] == [], nodes.log()

    # The bag does try what it is meant to.
    assert [len(cloud.fields) for cloud in outputs["/depth/points"]][17:27] == [
        5,
        5,
        *[4] * 6,
        5,
        5,
    ]
    before, after = (outputs["/depth/status"][index].returns for index in (17, 32))
    assert abs(before - after) > 10  # The same sweep, once its projection has been corrected.
    assert any(thing.distance > 0 for msg in outputs["/motion/objects"] for thing in msg.objects)
    patient = replayed("--no-correct-alignment")[0]["/depth/points"]
    assert [len(cloud.fields) for cloud in patient][19:22] == [5] * 3
