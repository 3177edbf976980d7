"""A message of a topic or of a bag, as the input that a pipeline takes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from neuro_perception.depth.sync.synchroniser import DepthInput
from neuro_perception.errors import InputError
from neuro_perception.events.motion.stage import MotionInput
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE, camera_from_info
from neuro_perception.messages.fields import Fields, stamp_ns
from neuro_perception.messages.picture import PICTURE_TYPES, parse_picture
from neuro_perception.messages.point_cloud import LIVOX_TYPES, sweep_from_cloud, sweep_from_livox
from neuro_perception.sensors.odometry import Pose, Velocities
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Transform, Transforms

TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


def read_transforms(msg: Any, static: bool) -> Transforms:
    items = []
    for each in msg.transforms:
        t, q = each.transform.translation, each.transform.rotation
        link = each.header.frame_id, each.child_frame_id, stamp_ns(each.header.stamp)
        items.append(Transform(*link, (t.x, t.y, t.z), (q.x, q.y, q.z, q.w)))
    return Transforms(tuple(items), static)


def own_tf_topics(topics: list[str], sensor: str) -> set[str]:
    """Robots with a namespace each share frame names, so keep to that of one sensor's topic."""
    found = {name for name in topics if name.rpartition("/")[2] in ("tf", "tf_static")} or {*topics}
    own = {name for name in found if sensor.startswith(name.rpartition("/")[0] + "/")}
    return own if any(name.rpartition("/")[0] for name in own) else found


def is_static(topic: str) -> bool:
    """Whether a TF topic's transforms hold at all times."""
    return "static" in topic.rpartition("/")[2]


IMU_TYPE, ODOMETRY_TYPE = "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry"


def parse_velocities(data: bytes, type_name: str, *, ros1: bool = False) -> Velocities:
    """Read a message of one of the two types."""
    fields = Fields(data, ros1)
    stamp_ns, frame_id = fields.header()
    if type_name == IMU_TYPE:
        *_, x, y, z, variance = fields.read("d" * 17)
        if variance == -1:
            raise InputError("the IMU says that it does not measure angular velocity")
        return Velocities(stamp_ns, frame_id, (x, y, z))
    frame_id, twist = fields.text(), fields.read("d" * 49)[43:]
    return Velocities(stamp_ns, frame_id, twist[3:], twist[:3])


def parse_pose(data: bytes, *, ros1: bool = False) -> Pose:
    """Read the pose of an `Odometry`."""
    fields = Fields(data, ros1)
    header, child_frame, values = fields.header(), fields.text(), fields.read("d" * 46)
    return Pose(*header, child_frame, values[:3], values[3:7], math.hypot(*values[43:]))


class Message(NamedTuple):
    """Its bytes are read where they can be, since making its object costs more."""

    topic: str
    type: str
    data: bytes
    decode: Callable[[], Any]  # Raises `InputError`.
    time_ns: int = 0  # When it came.
    ros1: bool = False

    def header(self) -> tuple[int, str]:
        return Fields(self.data, self.ros1).header()


def read_sweep(message: Message) -> Sweep | InputError:
    """The sweep of a message, or why it has none."""
    try:
        if message.type in LIVOX_TYPES:
            return sweep_from_livox(message.data, ros1=message.ros1)
        if not hasattr(cloud := message.decode(), "point_step"):
            raise InputError(f"the message is a {message.type}, not a cloud")
        return sweep_from_cloud(cloud)
    except InputError as error:
        return InputError(str(error))  # A new one, whose traceback does not hold the message.


def depth_input(message: Message) -> DepthInput:
    """Raises `InputError` for any unusable message but a sweep's, which gives its error."""
    if message.type in TF_TYPES:
        return read_transforms(message.decode(), is_static(message.topic))
    if message.type == CAMERA_INFO_TYPE:
        return camera_from_info(message.decode())
    if message.type in PICTURE_TYPES:
        return parse_picture(message.data, message.type, message.topic, ros1=message.ros1)
    if message.type == ODOMETRY_TYPE:
        return parse_pose(message.data, ros1=message.ros1)
    return read_sweep(message)


def motion_input(message: Message) -> MotionInput:
    """Raises `InputError`. Event drivers send a `CameraInfo` of zeros until they are calibrated."""
    if message.type in TF_TYPES:
        return read_transforms(message.decode(), static=True)
    if message.type == CAMERA_INFO_TYPE:
        info = message.decode()
        is_calibrated = (info.k if hasattr(info, "k") else info.K)[0]
        return camera_from_info(info, as_pinhole=True) if is_calibrated else None
    return parse_velocities(message.data, message.type, ros1=message.ros1)
