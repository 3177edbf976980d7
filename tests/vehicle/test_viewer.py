"""The RViz views, and the node that fits them to a robot."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
import yaml
from sensor_msgs.msg import LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage

from neuro_perception import InputError
from neuro_perception.demo.harness import cloud_message, tf_message
from neuro_perception.messages.results import TOPICS
from neuro_perception.nodes.common.input_topic import STATIC_QOS
from neuro_perception.nodes.rviz_view import SHOWN_TOPICS, VIEWS, RvizView
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import optical_mount
from neuro_perception.simulation import street
from neuro_perception.vehicle.description import Vehicle
from neuro_perception.vehicle.plan import plan

FOLDER = Path(__file__).resolve().parents[2] / "config/rviz"


def manager_of(path):
    return yaml.safe_load(path.read_text())["Visualization Manager"]


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """A stand-in for RViz, which leaves a copy of its view at this path."""
    (program := tmp_path / "rviz2").write_text(f'#!/bin/sh\ncp "$2" {tmp_path}/opened.rviz\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path / "opened.rviz"


def test_the_views_show_only_our_outputs_and_give_each_picture_a_place():
    """An input may be on any topic, or a Livox's own type. Raw depth may be in millimetres."""
    assert {path.stem for path in FOLDER.iterdir()} == set(VIEWS)
    shown = set()
    for path in FOLDER.iterdir():
        layout = bytes.fromhex(
            yaml.safe_load(path.read_text())["Window Geometry"]["QMainWindow State"]
        )
        for display in manager_of(path)["Displays"]:
            kind, topic = display["Class"].split("/")[1], display["Topic"]["Value"]
            assert TOPICS[topic].endswith(f"/{kind}")
            if kind == "Image":  # The byte after its name says whether the pane is open.
                assert display["Name"].encode("utf-16-be") + bytes([display["Enabled"]]) in layout
            shown.add(topic)
    assert shown == set(SHOWN_TOPICS) and "depth/image" not in shown


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("off", ["events", "points"])
def test_every_view_shows_something_of_the_sense_that_is_on(opened, tmp_path, name, off):
    arguments = plan(Vehicle(None, {off: "none", "rviz": name}))[-1].arguments
    rules = dict(word.split(":=") for word in arguments if ":=" in word)
    view = RvizView(name, lambda topic: rules[topic].removeprefix("none"))
    manager = manager_of(view.write(tmp_path))
    topics = [each["Topic"]["Value"] for each in manager["Displays"] if each["Enabled"]]
    assert {topic.startswith("/depth/") for topic in topics} == {off == "events"}
    assert ("Transformation" in manager) == (off == "points")  # Pictures need no TF.


def test_the_view_looks_where_the_camera_does(tmp_path):
    view = RvizView("cloud", str)
    view.aim("left", np.linalg.inv(optical_mount(math.pi / 2, (0, 0, 0))), np.float32([[0, 1, 8]]))
    orbit = manager_of(view.write(tmp_path))["Views"]["Current"]
    assert (orbit["Target Frame"], orbit["Focal Point"]) == ("left", {"X": 0, "Y": 8, "Z": -1})
    assert orbit["Yaw"] == pytest.approx(1.5 * math.pi, abs=0.01) and 8 < orbit["Distance"] < 20


def test_a_robot_without_base_link_is_drawn_in_its_lidars_frame(opened, harness):
    viewer, node = harness.start_node("-p", "view:=cloud", name="viewer"), harness.node
    node.create_publisher(TFMessage, "tf_static", STATIC_QOS).publish(tf_message())
    clouds = node.create_publisher(PointCloud2, "depth/points", 1)
    scans, scan = node.create_publisher(LaserScan, "depth/scan", 1), LaserScan()
    scan.header.frame_id = street.LIDAR_FRAME
    cloud = cloud_message(Sweep(np.float32([[0, 0, 4]]), 0, street.CAMERA.frame_id))
    while viewer.process.poll() is None:  # It ends with RViz.
        clouds.publish(cloud)
        scans.publish(scan)
        harness.spin_for(0.1)
    assert viewer.process.returncode == 0, viewer.log()
    manager = manager_of(opened)
    assert manager["Global Options"]["Fixed Frame"] == street.LIDAR_FRAME
    assert manager["Views"]["Current"]["Focal Point"]["X"] == pytest.approx(4, abs=0.1)
    assert manager["Displays"][0]["Topic"]["Value"] == f"{harness.namespace}/depth/sweep"


def test_a_missing_rviz_is_named_before_anything_starts(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="rviz2 is not installed"):
        plan(Vehicle(None, {"rviz": "true"}))
