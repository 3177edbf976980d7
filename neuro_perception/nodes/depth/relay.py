"""The two topics on which the link's frames pass between `cpu_kernel` and `fpga_offload`."""

import contextlib
import queue
import struct
from collections.abc import Callable

from rclpy.node import Node
from std_msgs.msg import UInt8MultiArray

from neuro_perception.errors import InputError
from neuro_perception.offload.link.frames import Ticket, ticket_of
from neuro_perception.offload.link.task import LinkError

REQUESTS, REPLIES = "offload/request", "offload/reply"
DEPTH = 5  # The most sweeps in flight, and a probe.
_MESSAGE = struct.Struct("<4s8xI")  # The encoding, an empty layout, and the length of the data.
_LITTLE_ENDIAN_CDR = b"\0\1\0\0"


def frame_message(frame: bytes) -> bytes:
    """A serialised `UInt8MultiArray`. By way of its class, rclpy would copy it twice more."""
    return _MESSAGE.pack(_LITTLE_ENDIAN_CDR, len(frame)) + frame


def hear_frames(node: Node, topic: str, callback: Callable[[memoryview], None]) -> None:
    """The reverse. Any other array comes out as junk, which has no ticket."""

    def unpack(msg: bytes) -> None:
        callback(memoryview(msg)[_MESSAGE.size :][: _MESSAGE.unpack_from(msg)[1]])

    node.create_subscription(UInt8MultiArray, topic, unpack, DEPTH, raw=True)


class RelayTransport:
    """A `Transport` by way of the offload node. Not for the executor's thread, which hears it."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(UInt8MultiArray, REQUESTS, DEPTH)
        hear_frames(node, REPLIES, self._on_reply)
        self._awaited: dict[Ticket, queue.SimpleQueue[memoryview | None]] = {}
        self._is_closed = False

    def exchange(self, request: bytes, timeout_s: float) -> memoryview:
        ticket = ticket_of(request)
        replies: queue.SimpleQueue[memoryview | None] = queue.SimpleQueue()
        self._awaited[ticket] = replies
        try:
            if self._is_closed or not self._publisher.get_subscription_count():
                raise LinkError(f"no fpga_offload node listens to {self._publisher.topic_name}")
            self._publisher.publish(frame_message(request))
            with contextlib.suppress(queue.Empty):
                if reply := replies.get(timeout=timeout_s):
                    return reply
            raise LinkError(f"no answer by way of fpga_offload within {timeout_s * 1000:.0f} ms")
        finally:
            del self._awaited[ticket]

    def close(self) -> None:
        """Requests under way fail."""
        self._is_closed = True
        for replies in list(self._awaited.values()):
            replies.put(None)

    def _on_reply(self, frame: memoryview) -> None:
        with contextlib.suppress(InputError, KeyError):  # Junk, late, or another node's.
            self._awaited[ticket_of(frame)].put(frame)
