"""The topics of a depth image. Each message is built only if it has a subscriber."""

import array
from typing import Any

from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from neuro_perception.depth.completer import DepthImage
from neuro_perception.messages.camera_info import fill_camera_info
from neuro_perception.messages.image import encode_depth
from neuro_perception.messages.point_cloud import cloud_fields

try:
    from neuro_perception.msg import DepthStatus
except ImportError:  # Only colcon generates it.
    DepthStatus = None

# Reliable suits every subscriber. Keeping only the last few means that a slow one never blocks.
HISTORY = 2


class DepthOutputs:
    def __init__(self, node: Node, history: int = HISTORY) -> None:
        types = {
            "image": Image,
            "camera_info": CameraInfo,
            "confidence": Image,
            "points": PointCloud2,
            "status": DepthStatus,
        }
        self._publishers = {
            name: node.create_publisher(message_type, f"depth/{name}", history)
            for name, message_type in types.items()
            if message_type
        }

    def subscribed(self) -> list[str]:
        return [name for name, each in self._publishers.items() if each.get_subscription_count()]

    def publish(
        self,
        result: DepthImage,
        stamp_ns: int,
        *,
        encoding: str,
        backend: str,
        pipeline_ms: float,
        skipped: int,
    ) -> None:
        header = header_of(stamp_ns, result.camera.frame_id)
        builders = {
            "image": lambda: image_message(header, encode_depth(result.depth, encoding), encoding),
            "camera_info": lambda: _camera_info(header, result),
            "confidence": lambda: image_message(header, result.confidence, "32FC1"),
            "points": lambda: _cloud(header, result),
            "status": lambda: DepthStatus(
                header=header,
                backend=backend,
                returns=int(result.returns),
                hidden=int(result.hidden),
                pipeline_ms=pipeline_ms,
                skipped=skipped,
            ),
        }
        for name in self.subscribed():
            self._publishers[name].publish(builders[name]())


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


def _camera_info(header: Any, result: DepthImage) -> Any:
    info = CameraInfo(header=header)
    fill_camera_info(info, result.camera)
    return info


def _cloud(header: Any, result: DepthImage) -> Any:
    layout = cloud_fields(result.cloud(), result.colours())._asdict()
    layout["fields"] = [PointField(**field) for field in layout["fields"]]
    return PointCloud2(header=header, **layout)
