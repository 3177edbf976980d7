"""`Imu` and `Odometry`, read from their serialised bytes: they come often."""

import math

from neuro_perception.errors import InputError
from neuro_perception.messages.fields import Fields
from neuro_perception.sensors.odometry import Pose, Velocities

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
