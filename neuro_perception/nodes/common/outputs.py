"""What the nodes' outputs share: their quality of service, headers and images."""

import array
from typing import Any

from numpy.typing import NDArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

# Reliable suits every subscriber. Keeping only the last few means that a slow one never blocks.
HISTORY = 2
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # For what is rare.


def time_at(time_us: int) -> Any:
    return Time(nanoseconds=1000 * max(time_us, 0)).to_msg()


def header_at(time_us: int, frame_id: str) -> Any:
    return Header(stamp=time_at(time_us), frame_id=frame_id)


def header_of(stamp_ns: int, frame_id: str) -> Any:
    header = Header(frame_id=frame_id)
    header.stamp.sec, header.stamp.nanosec = divmod(stamp_ns, 10**9)
    return header


def image_message(header: Any, pixels: NDArray[Any], encoding: str) -> Any:
    height, width = pixels.shape[:2]
    data = array.array("B")  # The one type that rclpy takes without a pass over each byte.
    data.frombytes(pixels.reshape(-1).view("u1").data)
    step = pixels[0].nbytes
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)
