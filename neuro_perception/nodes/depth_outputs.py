"""The topics of a depth image. Each message is built only if it has a subscriber."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2, PointField

from neuro_perception.depth.completion.completer import DepthImage
from neuro_perception.depth.obstacles.finder import Obstacles
from neuro_perception.messages.camera_info import fill_camera_info
from neuro_perception.messages.image import encode_depth
from neuro_perception.messages.point_cloud import cloud_fields
from neuro_perception.messages.scan import scan_fields
from neuro_perception.nodes.common.generated import message_class
from neuro_perception.nodes.common.outputs import HISTORY, header_of, image_message

DepthStatus = message_class("neuro_perception/msg/DepthStatus")  # Only colcon generates it.


class DepthOutputs:
    def __init__(self, node: Node, history: int = HISTORY) -> None:
        types = {
            "image": Image,
            "camera_info": CameraInfo,
            "confidence": Image,
            "points": PointCloud2,
            "obstacles": PointCloud2,
            "scan": LaserScan,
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
        find_obstacles: Callable[[], tuple[str, Obstacles] | None],
    ) -> None:
        """`find_obstacles` also gives their frame."""
        header = header_of(stamp_ns, result.camera.frame_id)
        builders = {
            "image": lambda: image_message(header, encode_depth(result.depth, encoding), encoding),
            "camera_info": lambda: _camera_info(header, result),
            "confidence": lambda: image_message(header, result.confidence, "32FC1"),
            "points": lambda: _cloud(header, result.cloud(), result.colours()),
            "status": lambda: DepthStatus(
                header=header,
                backend=backend,
                returns=int(result.returns),
                hidden=int(result.hidden),
                pipeline_ms=pipeline_ms,
                skipped=skipped,
            ),
        }
        subscribed = self.subscribed()
        for name in filter(builders.__contains__, subscribed):
            self._publishers[name].publish(builders[name]())
        if {"obstacles", "scan"}.intersection(subscribed) and (found := find_obstacles()):
            header, (points, ranges, reach) = header_of(stamp_ns, found[0]), found[1]
            self._publishers["scan"].publish(LaserScan(header=header, **scan_fields(ranges, reach)))
            self._publishers["obstacles"].publish(_cloud(header, points))


def _camera_info(header: Any, result: DepthImage) -> Any:
    info = CameraInfo(header=header)
    fill_camera_info(info, result.camera)
    return info


def _cloud(header: Any, points: NDArray[Any], colours: NDArray[Any] | None = None) -> Any:
    layout = cloud_fields(points, colours)._asdict()
    layout["fields"] = [PointField(**field) for field in layout["fields"]]
    return PointCloud2(header=header, **layout)
