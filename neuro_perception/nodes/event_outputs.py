"""The topics of filtered events. Each message is built only if it has a subscriber."""

import array
import time

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import Image

from neuro_perception.events.decoding.records import encode_libcaer
from neuro_perception.events.images import blank_preview, draw_events
from neuro_perception.nodes.common.outputs import HISTORY, header_at, image_message
from neuro_perception.nodes.events.sources import QUEUE, installed_types
from neuro_perception.sensors.events import EventBatch, first_at

_EVENTS_A_PACKET = 1 << 16
_US_A_PACKET = 1 << 30  # Within libcaer's 31 bits.


class EventOutputs:
    def __init__(self, node: Node) -> None:
        self._packet = installed_types()[0](encoding="libcaer")
        self._events = node.create_publisher(type(self._packet), "events/filtered", QUEUE)
        self._preview = node.create_publisher(Image, "events/preview", HISTORY)
        self._picture: NDArray[np.uint8] | None = None
        self._shown_at, self._last_us = 0.0, 0

    def subscribed(self) -> list[str]:
        publishers = {"filtered": self._events, "preview": self._preview}
        return [name for name, each in publishers.items() if each.get_subscription_count()]

    def publish(self, batch: EventBatch, frame_id: str) -> None:
        if self._preview.get_subscription_count():
            if self._picture is None or self._picture.shape != batch.size[::-1]:
                self._picture = blank_preview(batch.size)
            draw_events(self._picture, batch.events)
            self._last_us = int(batch.events["t"][-1]) if len(batch.events) else self._last_us
        events, packet = batch.events, self._packet
        while len(events) and self._events.get_subscription_count():
            start_us = max(int(events["t"][0]), 0)
            count = first_at(events[:_EVENTS_A_PACKET], start_us + _US_A_PACKET)
            packet.header, packet.time_base = header_at(start_us, frame_id), 1000 * start_us
            packet.width, packet.height = batch.size
            packet.events = array.array("B", encode_libcaer(events[:count], start_us))
            self._events.publish(packet)
            packet.seq += 1
            events = events[count:]

    def show_preview(self, frame_id: str, rate_hz: float) -> None:
        """Call this often. The image keeps coming while the scene is still."""
        if self._picture is None or time.monotonic() - self._shown_at < 1 / rate_hz:
            return
        self._shown_at = time.monotonic()
        picture, self._picture = self._picture, None
        if self._preview.get_subscription_count():
            header = header_at(self._last_us, frame_id)
            self._preview.publish(image_message(header, picture, "mono8"))
            self._picture = blank_preview((picture.shape[1], picture.shape[0]))
