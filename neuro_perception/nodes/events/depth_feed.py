"""The depth images that give moving objects their distance."""

import contextlib
import threading
from collections import deque
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image

from neuro_perception.depth.completion.stages import Image as Depth
from neuro_perception.errors import InputError
from neuro_perception.events.motion.stage import MotionStage
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.messages.fields import Fields
from neuro_perception.messages.image import as_published, decode_depth
from neuro_perception.nodes.common.input_topic import is_off
from neuro_perception.sensors.camera import Camera

IMAGE, INFO = "depth/image", "depth/camera_info"


class DepthFeed:
    """Subscribes only while distances can be given, as a subscriber makes the depth node work."""

    def __init__(self, node: Node, stage: MotionStage, lock: threading.Lock) -> None:
        self._node, self._stage, self._lock = node, stage, lock
        self._subscriptions: list[Any] = []
        self._camera: Camera | None = None
        self._images: deque[bytes] = deque(maxlen=4)  # They wait for the camera and the events.
        self.state = ""

    def follow(self, is_wanted: bool) -> None:
        """Call this now and then, from the executor's thread."""
        hindrance = self._hindrance() if is_wanted else "no output has a subscriber"
        self.state = hindrance or f"from {self._node.resolve_topic_name(IMAGE)}"
        if hindrance:
            while self._subscriptions:
                self._node.destroy_subscription(self._subscriptions.pop())
        elif not self._subscriptions:
            self._subscriptions = [
                self._node.create_subscription(CameraInfo, INFO, self._on_info, 1),
                self._node.create_subscription(Image, IMAGE, self._on_image, 1, raw=True),
            ]

    def _hindrance(self) -> str:
        if is_off(self._node, IMAGE) or is_off(self._node, INFO):
            return f"{IMAGE} is none"
        if not self._node.count_publishers(topic := self._node.resolve_topic_name(IMAGE)):
            return f"nothing publishes {topic}"
        try:
            if self._camera and self._stage.frame:
                self._stage.mountings.tree.lookup(self._stage.frame, self._camera.frame_id, 0)
        except InputError as error:
            return str(error)
        return ""

    def _on_info(self, msg: Any) -> None:
        with contextlib.suppress(InputError):
            self._camera = camera_from_info(msg)

    def _on_image(self, data: bytes) -> None:
        with self._lock:
            self._images.append(data)

    def pass_on(self) -> None:
        """Call this with the lock."""
        while self._images and (camera := self._camera) and self._stage.frame:
            data = self._images.popleft()
            with contextlib.suppress(InputError):  # `follow` names a missing transform.
                stamp_ns, _ = Fields(data, ros1=False).header()
                self._stage.add_depth(stamp_ns, camera, partial(_read, data, camera))


def _read(data: bytes, camera: Camera) -> Depth:
    depth = as_published(decode_depth(deserialize_message(data, Image)), "32FC1")
    if depth.shape != (camera.height, camera.width):
        raise InputError(f"{IMAGE} and {INFO} differ in size")
    return depth
