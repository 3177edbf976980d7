from types import SimpleNamespace as Message

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import camera_fields, camera_from_info
from neuro_perception.messages.image import encode_depth
from neuro_perception.messages.inputs import read_transforms
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import TransformTree

INFO = "sensor_msgs/msg/CameraInfo"
K = (500, 0, 320, 0, 501, 240, 0, 0, 1)
CAMERA = Camera(640, 480, K, (0.1, 0.2, 0.3, 0.4), "equidistant", frame_id="optical")


@pytest.fixture(params=["rclpy", "rosbags", "ros1"])
def info(request):
    """A blank CameraInfo, and a function that sends one through its wire format."""
    if request.param == "rclpy":
        kind = pytest.importorskip("sensor_msgs.msg", reason="needs ROS's sensor_msgs").CameraInfo
        wire = pytest.importorskip("rclpy.serialization", reason="needs rclpy")
        return kind(), lambda m: wire.deserialize_message(wire.serialize_message(m), kind)
    store = get_typestore(Stores.ROS1_NOETIC)
    if request.param == "ros1":
        blank = store.deserialize_ros1(bytes(297), INFO)
        return blank, lambda m: store.deserialize_ros1(store.serialize_ros1(m, INFO), INFO)
    store = get_typestore(Stores.ROS2_HUMBLE)
    blank = store.deserialize_cdr(store.ros1_to_cdr(bytes(297), INFO), INFO)
    return blank, lambda m: store.deserialize_cdr(store.serialize_cdr(m, INFO), INFO)


def fill_camera_info(message, camera):
    message.header.frame_id = camera.frame_id
    for name, value in camera_fields(camera).items():
        name = name if hasattr(message, name) else name.upper()
        is_array = isinstance(getattr(message, name), np.ndarray)
        setattr(message, name, np.array(value) if is_array else value)


def test_a_camera_survives_the_wire(info):
    message, send = info
    with pytest.raises(InputError, match="uncalibrated"):
        camera_from_info(message)
    fill_camera_info(message, CAMERA)
    assert camera_from_info(send(message)) == CAMERA


def test_the_roi_is_in_unbinned_pixels(info):
    message, _ = info
    fill_camera_info(message, CAMERA)
    message.binning_x, message.binning_y = 2, 0
    roi = message.roi
    roi.x_offset, roi.y_offset, roi.width, roi.height = 100, 40, 400, 300
    camera = camera_from_info(message)
    assert (camera.width, camera.height) == (200, 300)
    assert camera.k == (250, 0, 109.75, 0, 501, 200, 0, 0, 1)


def test_a_bad_transform_does_not_cost_its_neighbours():
    def stamped(child, w):
        return Message(
            header=Message(frame_id="base", stamp=Message(sec=1, nanosec=0)),
            child_frame_id=child,
            transform=Message(
                translation=Message(x=1, y=2, z=3), rotation=Message(x=0, y=0, z=0, w=w)
            ),
        )

    tree = TransformTree()
    with pytest.raises(InputError, match=r"'wheel' in 'base'.*length 0"):
        tree.add_all(
            read_transforms(Message(transforms=[stamped("wheel", 0), stamped("lidar", 1)]), False)
        )
    assert tree.lookup("base", "lidar", 10**9)[:3, 3].tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("error")
def test_depth_encodings_follow_rep_118():
    depth = np.array([[np.nan, np.inf, -np.inf, -1, 0.0016, 1.5, 65.535, 65.536, 3e38]], np.float32)
    assert encode_depth(depth, "16UC1").tolist() == [[0, 0, 0, 0, 2, 1500, 65535, 0, 0]]
    assert encode_depth(depth, "32FC1").tobytes() == depth.astype("<f4").tobytes()
    with pytest.raises(InputError, match="32FC1 or 16UC1"):
        encode_depth(depth, "mono16")
