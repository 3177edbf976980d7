"""What the real node publishes, heard over DDS from another process."""

import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import DescribeParameters

from neuro_perception.demo.harness import image_pixels
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.nodes.config import DepthNodeConfig
from neuro_perception.simulation import street
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA


def test_every_output_equals_the_pipelines_and_has_the_sweeps_stamp(vehicle, sweep):
    names = "image", "camera_info", "confidence", "points"
    vehicle.start_all(outputs=names)
    stamp = vehicle.send()
    image, info, confidence, cloud = messages = [vehicle.output(stamp, name) for name in names]

    completer = DepthCompleter()
    expected = completer.complete(Company(sweep).returns().points, CAMERA, LIDAR_TO_CAMERA)
    assert {msg.header.frame_id for msg in messages} == {CAMERA.frame_id}
    assert (image.encoding, image.step) == ("32FC1", 4 * CAMERA.width)
    np.testing.assert_array_equal(image_pixels(image), expected.depth)
    np.testing.assert_array_equal(image_pixels(confidence), expected.confidence)
    assert camera_from_info(info) == expected.camera
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "confidence"]
    np.testing.assert_array_equal(np.frombuffer(cloud.data, "<f4"), expected.cloud().ravel())
    truth = street.Street().depth(0, CAMERA, LIDAR_TO_CAMERA)
    assert np.nanmedian(np.abs(image_pixels(image) / truth - 1)) < 0.02

    vehicle.stream_until(lambda: float(vehicle.values()["output_hz"]) > 0, "a rate")
    assert vehicle.wait_for_report("publishing depth").level == DiagnosticStatus.OK
    values = vehicle.values()
    assert values["backend"] == completer.backend
    assert float(values["latency_ms_p50"]) >= float(values["pipeline_ms_p50"]) > 0


def test_nothing_is_computed_without_a_subscriber(vehicle):
    vehicle.start_all(outputs=())
    vehicle.stream_until(lambda: vehicle.status and "idle" in vehicle.status.message, "idling")
    assert vehicle.values()["completed"] == "0"
    vehicle.listen("confidence")
    vehicle.output(vehicle.send(), "confidence")
    assert vehicle.values()["subscribed"] == "confidence"


def test_parameters_are_described_checked_and_applied(vehicle, sweep, tmp_path):
    process = vehicle.start_all("-p", "scale:=1", "-p", "encodng:=16UC1")
    assert "did you mean encoding?" in process.log()
    fields = DepthConfig.describe() | DepthNodeConfig.describe()
    reply = vehicle.call(DescribeParameters, "describe_parameters", names=list(fields))
    described = {each.name: each for each in reply.descriptors}
    assert all(described[name].description == fields[name].description for name in fields)
    assert described["threads"].integer_range[0].to_value == fields["threads"].limits[1]
    assert described["scale"].floating_point_range[0].to_value == fields["scale"].limits[1]

    vehicle.output(vehicle.send())
    for name, value, reason in [
        ("crop", [0, 0, 5000, 100], "does not fit"),
        ("model", "~nobody-here/model", "no such file"),
        ("scale", 9.0, "scale"),
        ("threads", "two", "whole number"),
        ("encoding", "mono8", "32FC1, 16UC1"),
        ("min_depth", 900.0, "below max_depth"),
        ("crop", [1, 2], "4 values"),
        ("lidar_to_camera", [1.0] + [0.0] * 6, "quaternion"),
        ("model", str(tmp_path / "absent.safetensors"), "absent.safetensors"),
        ("camera_file", str(tmp_path / "absent.yaml"), "absent.yaml"),
    ]:
        before = vehicle.parameter(name)
        result = vehicle.set_parameters(**{name: value})
        assert not result.successful
        assert reason in result.reason
        assert vehicle.parameter(name) == before

    view = {"crop": [100, 52, 800, 300], "scale": 0.5}
    assert vehicle.set_parameters(encoding="16UC1", **view).successful
    image = vehicle.output(vehicle.send())
    metres = DepthCompleter(DepthConfig(**view)).complete(
        Company(sweep).returns().points, CAMERA, LIDAR_TO_CAMERA
    )
    assert (image.encoding, image.width, image.height) == ("16UC1", 400, 150)
    near = metres.depth < 65
    np.testing.assert_allclose(image_pixels(image)[near], metres.depth[near] * 1000, atol=0.51)
    assert not image_pixels(image)[np.isnan(metres.depth)].any()


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("scale:=0", "scale must be 0.01 to 4.0"), ("config_version:=2", "reads only version 1")],
)
def test_a_bad_parameter_at_the_start_is_named(vehicle, argument, cause):
    node = vehicle.start_node("-p", argument)
    assert node.process.wait(60) == 1
    assert cause in node.log()
    assert "Traceback" not in node.log()


def test_a_camera_file_and_a_given_transform_replace_the_topics(vehicle, sweep, tmp_path):
    path = tmp_path / "camera.yaml"
    path.write_text(f"image_width: 1216\nimage_height: 352\ncamera_matrix: {list(CAMERA.k)}\n")
    pose = [*street.LIDAR_TRANSLATION, *street.LIDAR_QUATERNION]
    vehicle.start_node("-p", f"camera_file:={path}", "-p", f"lidar_to_camera:={pose}")
    vehicle.start_lidar()
    vehicle.listen("image")
    vehicle.wait_for_report("set camera_frame")
    assert vehicle.set_parameters(camera_frame="front").successful
    image = vehicle.output(vehicle.send())
    expected = DepthCompleter().complete(Company(sweep).returns().points, CAMERA, LIDAR_TO_CAMERA)
    assert image.header.frame_id == "front"
    np.testing.assert_array_equal(image_pixels(image), expected.depth)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_busy_node_cleanly(vehicle, signal_number):
    node = vehicle.start_all(outputs=("image", "points"))
    vehicle.output(vehicle.send())
    for _ in range(5):
        vehicle.send()
    assert node.stop(signal_number) == 0
    assert "Traceback" not in node.log()


def test_the_quality_of_service_can_be_overridden(vehicle):
    ends = {"depth/scan": "publisher", "points": "subscription"}
    names = [f"qos_overrides.{vehicle.namespace}/{t}.{end}.reliability" for t, end in ends.items()]
    process = vehicle.start_all(
        *(word for name in names for word in ("-p", f"{name}:=best_effort"))
    )
    vehicle.wait_for(vehicle.lidar.get_subscription_count, "the node to subscribe")
    node, at = vehicle.node, vehicle.namespace
    offered = vehicle.wait_for(lambda: node.get_publishers_info_by_topic(f"{at}/depth/scan"), "it")
    found = [*offered, *node.get_subscriptions_info_by_topic(f"{at}/points")]
    found += node.get_publishers_info_by_topic(f"{at}/depth/image")
    assert [each.qos_profile.reliability.name for each in found] == ["BEST_EFFORT"] * 2 + [
        "RELIABLE"
    ]
    assert "unknown parameter" not in process.log()
