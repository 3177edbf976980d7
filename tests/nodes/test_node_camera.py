"""The real node with a camera, odometry and a Livox, beside the `depth` command."""

import importlib
import itertools
import json

import numpy as np
import pytest
from bag_builder import PERIOD_NS, START_NS
from moving_rig import RigBuilder
from PIL import Image as Png
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image

from neuro_perception.cli.main import main
from neuro_perception.demo.harness import camera_info_message, cloud_message, image_pixels
from neuro_perception.messages.image import to_uint16
from neuro_perception.messages.results import header, image_fields
from neuro_perception.nodes.common.input_topic import STATIC_QOS
from neuro_perception.nodes.common.publishers import filled
from neuro_perception.sensors.transforms import quaternion_of, turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.scene import Scene


class Player:
    """Publishes what a builder holds, through ROS's own message classes."""

    def __init__(self, vehicle, builder):
        self._vehicle, self._builder, self._played, self._publishers = vehicle, builder, 0, {}
        for topic, kind, *_ in builder.records:
            if topic not in self._publishers:
                package, _, name = kind.split("/")
                kind = getattr(importlib.import_module(f"{package}.msg"), name)
                self._publishers[topic] = vehicle.node.create_publisher(kind, topic[1:], STATIC_QOS)

    def connect(self):
        def is_reliable(publisher):
            found = self._vehicle.node.get_subscriptions_info_by_topic(publisher.topic_name)
            offers = [each.qos_profile.reliability for each in found]
            return offers == [STATIC_QOS.reliability] and publisher.get_subscription_count() == 1

        self._vehicle.wait_for(lambda: all(map(is_reliable, self._publishers.values())), "topics")

    def play(self, count=None):
        records = self._builder.records[self._played :][:count]
        publishers = [self._publishers[record[0]] for record in records]
        messages = [
            deserialize_message(record[-1], publisher.msg_type)
            for record, publisher in zip(records, publishers, strict=True)
        ]
        for publisher, message in zip(publishers, messages, strict=True):
            publisher.publish(message)
        self._played += len(records)


def stamp_at(time):
    return START_NS + round(time * PERIOD_NS)


def test_a_livox_gives_what_its_replay_gives_and_outlives_its_companions(vehicle, tmp_path):
    pytest.importorskip("livox_ros_driver2")
    vehicle.start_node("-p", "max_wait_s:=0.5", "-p", "alignment_period_s:=0")
    builder = RigBuilder().calibration().odometry(-1, 0.2).image(-0.8, delay=0)
    steps = []
    for start in range(3):  # Each sweep comes before its image and its odometry.
        builder.sweep(start, "livox_ros_driver2").odometry(start + 0.2, start + 1.2)
        steps.append(len(builder.image(start + 0.2).records))
    player = Player(vehicle, builder)
    vehicle.listen("image", "points", "sweep")
    player.connect()
    for start, count in enumerate(np.diff([0, *steps])):
        player.play(count)
        vehicle.output(stamp_at(start + 0.2))

    bag = RigBuilder()
    bag.records = list(builder.records)
    assert main(["depth", str(bag.write(tmp_path)), "--out", str(tmp_path), "--quiet"]) == 0
    replayed = np.asarray(Png.open(tmp_path / "depth/0000000002.png"))
    assert replayed.any()
    depth = image_pixels(vehicle.output(stamp_at(2.2)))
    np.testing.assert_array_equal(to_uint16(depth, 256), replayed)
    entry = json.loads((tmp_path / "depth_run.json").read_text())["frames"][2]
    assert (entry["stamp_ns"], entry["deskewed_by"][:15]) == (stamp_at(2.2), "offset_time: ns")
    cloud = vehicle.output(stamp_at(2.2), "points")
    assert (cloud.fields[4].name, cloud.fields[4].offset, cloud.point_step) == ("rgb", 16, 20)
    assert set(np.frombuffer(cloud.data, "<u4")[4::5].tolist()) == {22 << 16 | 100 << 8 | 200}
    first, joined = (vehicle.output(stamp_at(time), "sweep").width for time in (0.2, 2.2))
    assert joined > 2 * first > 0  # As a PointCloud2, which RViz can draw.

    builder.image(9, np.zeros((48, 64), "f4"), "32FC1").sweep(9, "livox_ros_driver2")
    player.play()
    assert len(vehicle.output(stamp_at(9), "points").fields) == 4
    vehicle.wait_for(lambda: vehicle.values()["completed"] == "4", "a report")
    for start in range(10, 14):
        builder.odometry(start, start + 1, clock=-37).sweep(start, "livox_ros_driver2")
        player.play()
        vehicle.output(stamp_at(start))
    vehicle.wait_for_report("the odometry is 3", "s behind the LiDAR, as between TAI and UTC")
    log = vehicle._process.log()
    assert "its encoding is '32FC1'" in log
    assert "the odometry ends" in log


def test_a_misalignment_is_reported_and_corrected_only_on_request(vehicle):
    frames = [simulate_frame(Scene("validation", number, "street"), number) for number in range(3)]
    camera, true = frames[0].camera, frames[0].lidar_to_camera
    wrong = turn_matrix((0, 2, 0)) @ true

    def words(transform):
        return [
            *transform[:3, 3].tolist(),
            *quaternion_of(transform).tolist(),
        ]

    settings = f"lidar_to_camera:={words(wrong)}", "alignment_period_s:=0.01", "max_wait_s:=0.5"
    vehicle.start_node(*(word for each in settings for word in ("-p", each)))
    info = vehicle.node.create_publisher(CameraInfo, "camera_info", STATIC_QOS)
    info.publish(camera_info_message(camera))
    images, overlays = vehicle.node.create_publisher(Image, "image", 1), []
    vehicle.node.create_subscription(Image, "depth/overlay", overlays.append, STATIC_QOS)
    vehicle.start_lidar()
    vehicle.listen("image")

    def depth_of(frame, has_image=True):
        stamp = next(vehicle._stamps)
        if has_image:
            values = header(stamp, camera.frame_id) | image_fields(frame.image, "rgb8")
            images.publish(filled(Image(), values))
        return image_pixels(vehicle.output(vehicle.send(cloud_message(frame.sweep), stamp)))

    def error():
        return np.nanmean(np.abs(depth_of(frames[0], has_image=False) - frames[0].depth))

    before = error()
    assert vehicle.values()["alignment"] == "unknown"
    vehicle.wait_for(lambda: depth_of(frames[0]).size and overlays, "an overlay")
    assert overlays[0].encoding == "rgb8"
    for frame in frames[1:]:
        depth_of(frame)
        stamp = max(vehicle.heard["image"])
        vehicle.wait_for(lambda s=stamp: overlays[-1].header.stamp.nanosec == s % 10**9, "more")
    vehicle.wait_for_report("misaligned", "calibrate them again")
    assert float(vehicle.values()["yaw_error_deg"]) == pytest.approx(2, abs=0.3)
    assert error() == before

    assert vehicle.set_parameters(correct_alignment=True).successful
    assert error() == before  # A verdict applies from two seconds after its frame.
    vehicle._stamps = itertools.count(next(vehicle._stamps) + 2 * 10**9, 10**8)
    corrected = error()
    assert vehicle.set_parameters(lidar_to_camera=words(true)).successful
    assert corrected == pytest.approx(error(), rel=0.2)
    assert corrected < 0.7 * before
    vehicle.wait_for(lambda: vehicle.values()["alignment"] == "unknown", "a fresh start")
