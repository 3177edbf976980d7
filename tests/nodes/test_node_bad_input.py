"""Bad input gets a message that names its cause, and the real node goes on."""

from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from neuro_perception.demo.harness import (
    camera_info_message,
    cloud_message,
    image_pixels,
    tf_message,
)
from neuro_perception.nodes.common.input_topic import STATIC_QOS
from neuro_perception.sensors.sweep import MAX_POINTS
from neuro_perception.simulation.street import CAMERA


def test_malformed_clouds(vehicle, sweep):
    node = vehicle.start_all()
    no_z, short, huge = (cloud_message(sweep) for _ in range(3))
    no_z.fields[2].name = "height"
    short.data = short.data[:1000]
    huge.width = MAX_POINTS + 1
    for cloud, cause in [(no_z, "no field z"), (short, "1,000 bytes"), (huge, "the limit is")]:
        stamp = vehicle.send(cloud)
        assert vehicle.wait_for_report(cause).level == DiagnosticStatus.ERROR
        assert cause in node.log()
        vehicle.output(vehicle.send())
        assert stamp not in vehicle.heard["image"]
    assert vehicle.values()["unusable"] == "3"
    assert "Traceback" not in node.log()


def test_sweeps_with_nothing_to_see_give_an_invalid_image(vehicle, sweep):
    vehicle.start_all(outputs=("image", "points"))
    blocked = np.resize(np.float32([np.nan, np.inf, 0, 0, 0, 0, -np.inf, 1, 1]), (900, 3))
    for points, cause in [
        (sweep.points[:0], "the cloud is empty"),
        (blocked, "is the LiDAR blocked?"),
        (sweep.points[sweep.points[:, 0] < 0], "not an optical frame"),
    ]:
        stamp = vehicle.send(cloud_message(replace(sweep, points=points)))
        assert np.isnan(image_pixels(vehicle.output(stamp))).all()
        assert vehicle.output(stamp, "points").width == 0
        vehicle.wait_for_report("no point inside the image", cause)
    vehicle.stream_until(lambda: vehicle.status.level == DiagnosticStatus.OK, "recovery")
    assert np.isfinite(image_pixels(vehicle.newest_image())).any()


def test_unusable_calibration(vehicle):
    vehicle.start_node()
    info = vehicle.node.create_publisher(CameraInfo, "camera_info", STATIC_QOS)
    static = vehicle.node.create_publisher(TFMessage, "tf_static", STATIC_QOS)
    vehicle.start_lidar()
    vehicle.listen("image")
    huge, broken = camera_info_message(CAMERA), tf_message()
    huge.width = huge.height = 100_000
    broken.transforms[0].transform.rotation.w = float("nan")
    info.publish(huge)
    vehicle.wait_for_report("100000x100000")
    static.publish(broken)
    vehicle.wait_for_report("'lidar' in 'camera_optical' is unusable")
    assert vehicle.set_parameters(crop=[0, 0, 2000, 100]).successful  # No camera can refuse it yet.
    info.publish(camera_info_message(CAMERA))
    static.publish(tf_message())
    vehicle.send()
    vehicle.wait_for_report("does not fit")
    assert vehicle.set_parameters(crop=[0, 0, 0, 0]).successful
    assert vehicle.output(vehicle.send()).width == CAMERA.width


def test_a_damaged_model_can_be_replaced_while_the_node_runs(vehicle, tmp_path):
    damaged = tmp_path / "damaged.safetensors"
    damaged.write_bytes(b"not a model")
    vehicle.start_all("-p", f"model:={damaged}", "-p", "camera_file:=absent.yaml")
    assert vehicle.wait_for_report("damaged.safetensors").level == DiagnosticStatus.ERROR
    assert vehicle.set_parameters(model="").successful
    vehicle.wait_for_report("absent.yaml")
    assert vehicle.set_parameters(camera_file="").successful
    vehicle.output(vehicle.send())
    vehicle.stream_until(lambda: vehicle.status.level == DiagnosticStatus.OK, "recovery")
