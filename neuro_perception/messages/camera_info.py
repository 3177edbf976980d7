"""`sensor_msgs/CameraInfo` to and from `Camera`."""

from typing import Any

import numpy as np

from neuro_perception.sensors.camera import Camera, read_out


def camera_from_info(msg: Any, as_pinhole: bool = False) -> Camera:
    """The camera of the images that go with `msg`: its ROI and binning are applied."""
    k, d, r, p = (getattr(msg, name) for name in _matrix_names(msg))
    d, model, r, p = ((), "plumb_bob", (), ()) if as_pinhole else (d, msg.distortion_model, r, p)
    camera = Camera(msg.width, msg.height, k, d, model, r, p, msg.header.frame_id)
    roi = msg.roi.x_offset, msg.roi.y_offset, msg.roi.width, msg.roi.height
    return read_out(camera, roi, (msg.binning_x, msg.binning_y))


def fill_camera_info(msg: Any, camera: Camera) -> None:
    """Describe `camera` in `msg`, with no ROI or binning. The stamp is left to the caller."""
    msg.header.frame_id = camera.frame_id
    msg.width, msg.height = camera.width, camera.height
    msg.distortion_model = camera.distortion_model
    for name in _matrix_names(msg):
        values = getattr(camera, name.lower())
        # rosbags serialises only arrays; rclpy takes only a list where the length varies.
        holds_array = isinstance(getattr(msg, name), np.ndarray)
        setattr(msg, name, np.array(values) if holds_array else list(values))
    msg.binning_x = msg.binning_y = 0
    msg.roi.x_offset = msg.roi.y_offset = msg.roi.width = msg.roi.height = 0
    msg.roi.do_rectify = False


def _matrix_names(msg: Any) -> str:
    return "kdrp" if hasattr(msg, "k") else "KDRP"  # ROS 1 spells them in capitals.
