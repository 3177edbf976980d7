"""Event messages, read from their serialised bytes: an object for each event would be too slow."""

import struct
from dataclasses import dataclass
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.sensors.events import Size

PACKET_TYPE = "event_camera_msgs/msg/EventPacket"
ARRAY_TYPES = tuple(
    f"{package}/msg/EventArray" for package in ("dvs_msgs", "dv_ros2_msgs", "prophesee_event_msgs")
)
EVENT_TYPES = (PACKET_TYPE, *ARRAY_TYPES)
CDR_ARRAY, ROS1_ARRAY = "EventArray", "ROS 1 EventArray"
MAX_MESSAGE_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class EventMessage:
    """An `EventPacket`, or an `EventArray` with one of the two encodings above."""

    stamp_ns: int
    frame_id: str
    size: Size
    encoding: str
    data: bytes
    seq: int | None = None
    time_base_ns: int = 0


def parse_event_message(data: bytes, type_name: str, *, ros1: bool = False) -> EventMessage:
    """Read a message of one of `EVENT_TYPES`."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise InputError(f"a message has {len(data):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
    if not ros1 and data[:2] != b"\0\1":
        raise InputError("a message is damaged, or not in little-endian CDR")
    fields = _Fields(data, aligned=not ros1)
    seconds, nanoseconds = fields.read("II" if ros1 else "iI")
    header = seconds * 10**9 + nanoseconds, fields.text()
    height, width = fields.read("II")
    if type_name == PACKET_TYPE:
        (seq, time_base), encoding = fields.read("QQ"), fields.text()
        is_bigendian, (count,) = fields.read("B")[0], fields.read("I")
        if is_bigendian:
            raise InputError("a packet's events are big-endian, which no known driver sends")
        return EventMessage(*header, (width, height), encoding, fields.take(count), seq, time_base)
    # One Prophesee driver has the sides in the other order, under the same name. None is tall.
    if type_name.startswith("prophesee") and height > width:
        width, height = height, width
    (count,) = fields.read("I")
    events = fields.take(13 * count if ros1 else max(16 * count - 3, 0))
    return EventMessage(*header, (width, height), ROS1_ARRAY if ros1 else CDR_ARRAY, events)


class _Fields:
    """Starts after four bytes: CDR's own header, or the `seq` of ROS 1's."""

    def __init__(self, data: bytes, aligned: bool) -> None:
        self._data, self._aligned, self._at = data, aligned, 4

    def read(self, codes: str) -> tuple[Any, ...]:
        """Fields of one width."""
        size = struct.calcsize("<" + codes)
        if self._aligned:
            self._at += (4 - self._at) % (size // len(codes))
        return struct.unpack("<" + codes, self.take(size))

    def text(self) -> str:
        return self.take(self.read("I")[0]).partition(b"\0")[0].decode(errors="replace")

    def take(self, size: int) -> bytes:
        if self._at + size > len(self._data):
            raise InputError("a message is shorter than its fields say")
        self._at += size
        return self._data[self._at - size : self._at]
