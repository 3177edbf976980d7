"""The real node, with drivers that are late, odd, fast or restarted."""

import signal
import sys
from dataclasses import replace

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, PointCloud2
from tf2_msgs.msg import TFMessage

from neuro_perception.demo.harness import NodeProcess, camera_info_message, image_pixels, tf_message
from neuro_perception.nodes.common.input_topic import STATIC_QOS
from neuro_perception.simulation.street import CAMERA

SECOND = 1_000_000_000
LISTENER = """
import sys, rclpy
from sensor_msgs.msg import Image
rclpy.init()
node = rclpy.create_node("listener")
node.create_subscription(Image, sys.argv[1], lambda _: print("heard", flush=True), 100)
rclpy.spin(node)
"""


def test_each_missing_input_is_named_until_it_comes(vehicle):
    # Nothing publishes /clock, and the node must report all the same.
    node = vehicle.start_node("-p", "use_sim_time:=true")
    vehicle.listen("image")
    assert vehicle.wait_for_report("no sweeps", "no CameraInfo").level == DiagnosticStatus.ERROR
    vehicle.start_lidar()
    stamp = vehicle.send()
    info = vehicle.node.create_publisher(CameraInfo, "camera_info", STATIC_QOS)
    info.publish(CameraInfo())
    vehicle.wait_for_report("CameraInfo", "uncalibrated")
    info.publish(camera_info_message(CAMERA))
    vehicle.wait_for_report("no transform from 'lidar' to 'camera_optical'")
    assert not vehicle.heard["image"]
    vehicle.node.create_publisher(TFMessage, "tf_static", STATIC_QOS).publish(tf_message())
    vehicle.output(stamp)
    assert node.log().count("no CameraInfo") == 1


def test_a_sensor_is_missed_only_a_while_after_the_bags_first_clock(vehicle):
    vehicle.lidar = vehicle.node.create_publisher(PointCloud2, "points", 1)
    vehicle.start_node("-p", "use_sim_time:=true", "-r", "/clock:=clock")
    vehicle.wait_for_report("waiting for /clock")
    clock = vehicle.node.create_publisher(Clock, "clock", 1)
    vehicle.node.create_timer(0.05, lambda: clock.publish(Clock(clock=Time(sec=7))))
    vehicle.wait_for(clock.get_subscription_count, "the node's clock")
    for _ in range(2):  # The first may have been on its way.
        last = vehicle.status
        vehicle.wait_for(lambda last=last: vehicle.status is not last, "a report")
    assert "no sweeps" not in vehicle.status.message
    vehicle.wait_for_report("no sweeps", "nothing arrives")


def test_a_driver_may_restart_with_another_reliability(vehicle):
    vehicle.start_all()
    vehicle.output(vehicle.send())
    for qos in (qos_profile_sensor_data, 10):
        vehicle.node.destroy_publisher(vehicle.lidar)
        vehicle.wait_for_report("no sweeps for", "nothing publishes")
        vehicle.start_lidar(qos=qos)
        vehicle.stream_until(lambda: "no sweeps" not in vehicle.status.message, "sweeps")
        stamps = {vehicle.output(vehicle.send()).header.stamp.nanosec for _ in range(20)}
        assert len(stamps) == 20


def test_inputs_are_found_by_type_only_where_that_is_unambiguous(vehicle):
    spare = vehicle.node.create_publisher(PointCloud2, "rear/cloud", 1)
    vehicle.start_lidar("front/cloud")
    info = vehicle.node.create_publisher(CameraInfo, "left/camera_info", STATIC_QOS)
    info.publish(camera_info_message(CAMERA))
    vehicle.node.create_publisher(TFMessage, "tf_static", STATIC_QOS).publish(tf_message())
    vehicle.start_node()
    vehicle.listen("image")
    status = vehicle.wait_for_report("remap points to one of", "front/cloud", "rear/cloud")
    assert "depth/points" not in status.message
    vehicle.node.destroy_publisher(spare)
    vehicle.output(vehicle.send())


def test_a_remapped_input_is_never_swapped_for_another(vehicle):
    vehicle.start_lidar("other")
    vehicle.start_node("-r", "points:=wanted")
    info = vehicle.node.create_publisher(CameraInfo, "found/camera_info", 1)
    vehicle.wait_for(info.get_subscription_count, "a search by type to have ended")
    vehicle.wait_for(lambda: "found" in vehicle.values().get("camera_source", ""), "a report")
    assert vehicle.values()["points_topic"] == f"{vehicle.namespace}/wanted"
    assert vehicle.lidar.get_subscription_count() == 0


def test_an_optional_input_is_missed_only_if_it_was_asked_for(vehicle):
    vehicle.start_all("-r", "image:=mistyped", "-r", "odom:=none", "-p", "scale:=0.25")
    for _ in range(30):
        vehicle.output(vehicle.send())
    assert "odom" not in vehicle.wait_for_report("no images: nothing publishes", "typed").message


def test_a_node_that_falls_behind_takes_the_newest_sweep_and_counts_the_rest(vehicle):
    node = vehicle.start_all("-p", "backend:=reference", "-p", "scale:=0.5")
    vehicle.output(vehicle.send())
    vehicle.lidar.wait_for_all_acked()
    stamps = [vehicle.send() for _ in range(5)]
    vehicle.output(stamps[-1])
    vehicle.wait_for(
        lambda: int(vehicle.values()["completed"]) + int(vehicle.values()["skipped"]) == 6,
        "every sweep to be counted",
    )
    assert int(vehicle.values()["skipped"]) == 6 - len(vehicle.heard["image"]) > 0
    assert node.process.poll() is None


def start_with_moving_tf(vehicle):
    info = vehicle.node.create_publisher(CameraInfo, "camera_info", STATIC_QOS)
    info.publish(camera_info_message(CAMERA))
    tf = vehicle.node.create_publisher(TFMessage, "tf", 10)
    vehicle.start_lidar()
    vehicle.listen("image")
    vehicle.wait_for(tf.get_subscription_count, "the node to listen to TF")
    return tf


def test_moving_transforms_are_forgotten_when_time_jumps_back(vehicle):
    vehicle.start_node()
    tf = start_with_moving_tf(vehicle)
    for stamp in (100 * SECOND, 102 * SECOND):
        tf.publish(tf_message(stamp))
    vehicle.output(vehicle.send(stamp=102 * SECOND))

    looped = vehicle.send(stamp=101 * SECOND)  # The old transforms would cover this.
    vehicle.wait_for_report("time jumped back 1.000 s")
    vehicle.wait_for_report("no transform")  # The next report, if the sweep was still waiting.
    assert vehicle.values()["time_resets"] == "1"
    assert looped not in vehicle.heard["image"]
    tf.publish(tf_message(looped))
    vehicle.output(looped)


def test_a_sweep_waits_for_its_own_pose_and_takes_a_near_one_only_then(vehicle):
    vehicle.start_node("-p", "scale:=0.25")
    tf = start_with_moving_tf(vehicle)
    tf.publish(tf_message(SECOND))
    right = vehicle.output(vehicle.send(stamp=SECOND))

    earlier = tf_message(2 * SECOND - SECOND // 10)
    earlier.transforms[0].transform.translation.x = 1.0
    tf.publish(earlier)
    vehicle.send(stamp=2 * SECOND)
    vehicle.spin_for(0.05)
    tf.publish(tf_message(2 * SECOND))
    assert vehicle.output(2 * SECOND).data == right.data
    assert vehicle.output(vehicle.send(stamp=2 * SECOND + SECOND // 10)).data == right.data


def test_calibration_may_change_in_mid_run(vehicle):
    vehicle.start_node()
    info = vehicle.node.create_publisher(CameraInfo, "camera_info", qos_profile_sensor_data)
    static = vehicle.node.create_publisher(TFMessage, "tf_static", STATIC_QOS)
    static.publish(tf_message())
    vehicle.start_lidar()
    vehicle.listen("image")

    def has_size_of(camera):
        info.publish(camera_info_message(camera))
        return vehicle.heard["image"] and vehicle.newest_image().width == camera.width

    for camera in (CAMERA, replace(CAMERA, width=1920, height=1200), CAMERA.resized(608, 176)):
        vehicle.stream_until(lambda camera=camera: has_size_of(camera), "the new size")

    def median_depth():
        return np.nanmedian(image_pixels(vehicle.newest_image())[-20:])  # The road ahead.

    before, moved = median_depth(), tf_message()
    moved.transforms[0].transform.translation.y += 1.0
    static.publish(moved)
    vehicle.stream_until(lambda: abs(median_depth() - before) > 1, "the new transform")


def test_a_frozen_reliable_subscriber_does_not_hold_up_the_others(vehicle, tmp_path):
    vehicle.start_all()
    command = [sys.executable, "-c", LISTENER, f"{vehicle.namespace}/depth/image"]
    listener = NodeProcess(tmp_path / "listener.log", command)
    vehicle.callback(listener.stop)
    vehicle.callback(listener.process.send_signal, signal.SIGCONT)
    vehicle.stream_until(lambda: "heard" in listener.log(), "the listener to hear depth")
    listener.process.send_signal(signal.SIGSTOP)
    vehicle.heard.clear()
    stamps = []
    for _ in range(60):  # Several times what the shared-memory segment holds.
        stamps.append(vehicle.send())
        vehicle.output(stamps[-1])
    assert set(stamps) <= set(vehicle.heard["image"])


@pytest.mark.parametrize("none", ["none", "/none"])
@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("depth_completion", "points camera_info image odom"),
        ("event_pipeline", "events imu odom camera_info depth/image depth/camera_info"),
    ],
)
def test_an_input_that_is_none_has_no_subscription(vehicle, name, inputs, none):
    remaps = [word for each in inputs.split() for word in ("-r", f"{each}:={none}")]
    process = vehicle.start_node(*remaps, name=name)
    messages = lambda: [each.message for each in vehicle.statuses.values()]  # noqa: E731
    vehicle.wait_for(lambda: any(" is none" in each for each in messages()), "a report")
    topics = dict(vehicle.node.get_topic_names_and_types())
    assert f"{vehicle.namespace}/tf_static" in topics
    assert not any(topic.endswith("/none") for topic in topics)
    assert process.stop() == 0
