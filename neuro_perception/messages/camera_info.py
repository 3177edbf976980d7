"""`sensor_msgs/CameraInfo` to and from `Camera`."""

from typing import Any

from neuro_perception.sensors.camera import Camera, read_out

CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"


def camera_from_info(msg: Any, as_pinhole: bool = False) -> Camera:
    """The camera of the images that go with `msg`: its ROI and binning are applied."""
    names = "kdrp" if hasattr(msg, "k") else "KDRP"  # ROS 1 spells them in capitals.
    k, d, r, p = (getattr(msg, name) for name in names)
    d, model, r, p = ((), "plumb_bob", (), ()) if as_pinhole else (d, msg.distortion_model, r, p)
    camera = Camera(msg.width, msg.height, k, d, model, r, p, msg.header.frame_id)
    roi = msg.roi.x_offset, msg.roi.y_offset, msg.roi.width, msg.roi.height
    return read_out(camera, roi, (msg.binning_x, msg.binning_y))


def camera_fields(camera: Camera) -> dict[str, Any]:
    """Those of a `CameraInfo`, but for its header."""
    return {
        name: getattr(camera, name) for name in ("width", "height", "distortion_model", *"kdrp")
    }
