"""`neuro-perception run`, with real nodes."""

import os
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import robot_bag as bags
import yaml
from bag_builder import Builder
from boards import until
from outputs import read_outputs
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from neuro_perception.cli.main import main
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.nodes.common import dds

CONFIG = Path(__file__).resolve().parents[2] / "config"
TYPES = {kind.__name__: kind for kind in (Image, LaserScan, PointCloud2, Marker, MarkerArray)}
TOPICS = f"points:={bags.POINTS}", "camera_info:=/camera/camera_info", f"events:={bags.EVENTS}"
WITH_FULL_SHM = """
import os, shutil, sys
from sensor_msgs.msg import Image, PointCloud2
from neuro_perception.demo.harness import Harness, cloud_message, private_ros
from neuro_perception.simulation.street import Street

with private_ros() as folder, Harness(folder) as harness, open("/dev/shm/junk", "wb") as junk:
    os.posix_fallocate(junk.fileno(), 0, shutil.disk_usage("/dev/shm").free)
    node, images = harness.start_node("-p", "scale:=0.25"), []
    harness.publish_calibration()
    lidar = harness.node.create_publisher(PointCloud2, "points", 1)
    cloud = cloud_message(Street().sweep(0, 16))
    harness.node.create_subscription(Image, "depth/image", images.append, 1)
    harness.wait_for(lambda: lidar.publish(cloud) or harness.spin_for(0.2) or images, "depth")
    print(node.stop(), node.log())
"""


def children(process):
    pid = process.process.pid
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def listen_as_rviz(harness):
    """With the type and the quality of service that each display has. Returns the views too."""
    heard, views = defaultdict(list), {}
    for path in (CONFIG / "rviz").iterdir():
        manager = yaml.safe_load(path.read_text())["Visualization Manager"]
        displays = [each for each in manager["Displays"] if "Topic" in each]
        keys = [(e["Class"].split("/")[1], *e["Topic"].values()) for e in displays]
        views[path.stem] = manager["Global Options"]["Fixed Frame"], keys
    for key in {key for _, keys in views.values() for key in keys}:
        kind, topic, _, reliability, durability = key
        qos = QoSProfile(
            depth=100,
            reliability=ReliabilityPolicy[reliability.upper().replace(" ", "_")],
            durability=DurabilityPolicy[durability.upper().replace(" ", "_")],
        )
        harness.node.create_subscription(TYPES[kind], topic, heard[key].append, qos)
    return heard, views


def test_the_live_nodes_give_what_replay_does_and_what_rviz_shows(harness, run, robot, tmp_path):
    heard, views = listen_as_rviz(harness)
    harness.node.create_subscription(Image, "depth/image", heard["", "depth/image"].append, 100)
    config = """
    depth_completion: {ros__parameters: {scale: 0.25}}
    bag_player: {ros__parameters: {delay_s: 8, rate: 0.5}}
    """
    process = run(*TOPICS, f"bag:={robot[0]}", config=config)
    while process.process.poll() is None:
        harness.spin_for(0.1)
    assert process.process.returncode == 0 and "Traceback" not in process.log()
    live = {key[1]: messages for key, messages in heard.items()}

    arguments = robot[0], "--config", tmp_path / "vehicle.yaml", "--out", tmp_path, "--samples", 1
    assert main(["replay", *map(str, arguments), "--record", "all"]) == 0
    replayed = read_outputs(tmp_path)
    for topic in ("depth/image", "depth/coloured", "depth/sweep", "depth/obstacles"):
        right = {stamp_ns(each.header.stamp): each.data.tobytes() for each in replayed[f"/{topic}"]}
        assert len(live[topic]) > 15  # A busy machine may skip some.
        assert all(
            each.data.tobytes() == right[stamp_ns(each.header.stamp)] for each in live[topic]
        )
    gestures = live["gesture/marker"], replayed["/gesture/marker"]
    first, second = ([(m.text, stamp_ns(m.header.stamp)) for m in each] for each in gestures)
    assert first == second != []
    boxes = [marker for each in live["motion/markers"] for marker in each.markers[1:]]
    assert np.median([box.points[0].z for box in boxes]) > 3  # At the street's depth, not 1 m.

    linked = {frame for mount in bags.MOUNTS for frame in mount[:2]}
    assert views.keys() == {"depth", "cloud", "events", "gestures", "motion", "all"}
    for fixed_frame, keys in views.values():
        for key in keys:
            if key[1] != "depth/overlay":  # It needs a picture; the depth node's tests have it.
                last = heard[key][-1]
                frame = (boxes[-1] if key[0] == "MarkerArray" else last).header.frame_id
                assert frame == fixed_frame or (fixed_frame == "base_link" and frame in linked)
    sources = yaml.safe_load((CONFIG / "nav2_costmap.yaml").read_text())
    layer = sources["local_costmap"]["local_costmap"]["ros__parameters"]["depth_layer"]
    for source in (layer[name] for name in layer["observation_sources"].split()):
        assert type(live[source["topic"].lstrip("/")][0]) is TYPES[source["data_type"]]


def test_a_ros_1_bag_loops_into_two_cameras(harness, run, tmp_path):
    builder = Builder("ros1").drive(5)
    bag = builder.info(5, focal=30.0, topic="/wide/camera_info").write(tmp_path)
    heard = {"camera": [], "wide": []}
    for name, images in heard.items():
        harness.node.create_subscription(Image, f"{name}/depth/image", images.append, 10)
    cameras = "camera_info:=/camera/camera_info,/wide/camera_info"
    config = "bag_player: {ros__parameters: {delay_s: 0, loop: true}}"
    model = "model:=kitti-v1"  # Its fill reaches a fixed angle, so its area follows the lens.
    process = run(cameras, model, "points:=/points", "events:=none", f"bag:={bag}", config=config)
    harness.wait_for(lambda: min(map(len, heard.values())) > 5, "a second loop")
    narrow, wide = (
        np.isfinite(np.frombuffer(each[-1].data, "f4")).sum() for each in heard.values()
    )
    assert narrow > 2 * wide > 0
    assert process.stop(signal.SIGTERM) == 0 and "Traceback" not in process.log()


def test_a_killed_node_comes_back_and_a_killed_run_leaves_no_node(harness, run):
    process = run("events:=none")
    harness.wait_for(lambda: harness.status, "a report")
    [node] = children(process)
    maps = Path(f"/proc/{node}/maps").read_text()
    held = {fd.readlink() for fd in Path(f"/proc/{node}/fd").iterdir()}
    lock = min(path for path in held if "port" not in path.name and path.name.endswith("_el"))
    assert (segment := lock.with_name(lock.name.removesuffix("_el"))).name in maps
    harness.spin_for(2)
    dds.remove_orphans()
    assert segment.exists()
    os.kill(node, signal.SIGKILL)
    harness.wait_for(lambda: "killed by signal 9; starting it again" in process.log(), "a warning")
    harness.spin_for(0.5)
    harness.status = None
    harness.wait_for(lambda: harness.status, "a report")
    assert not segment.exists()
    [node] = children(process)
    process.stop(signal.SIGKILL)
    until(lambda: not is_alive(node))


@pytest.mark.parametrize("is_early", [True, False])
def test_ctrl_c_ends_every_node_cleanly(harness, run, is_early):
    process = run()
    harness.wait_for(
        lambda: len(children(process)) == 2 and (is_early or len(harness.statuses) == 4), "nodes"
    )
    nodes = children(process)
    assert process.stop() == 0
    assert not any(map(is_alive, nodes)) and "Traceback" not in process.log()


def test_without_respawn_a_death_is_a_failure(harness, run):
    process = run("events:=none", "respawn:=false")
    os.kill(harness.wait_for(lambda: children(process), "the node")[0], signal.SIGKILL)
    assert process.process.wait(60) == 1


def test_a_node_starts_with_shared_memory_full():
    private = "unshare", "--map-root-user", "--mount", "sh", "-c"
    mount = "mount -t tmpfs -o size=64m none /dev/shm"
    if subprocess.run([*private, mount], capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespace")
    command = *private, f'{mount} && exec "$0" -c "$1"', sys.executable, WITH_FULL_SHM
    output = subprocess.check_output(command, text=True, timeout=120)
    assert "/dev/shm is full" in output and output.startswith("0 ")
