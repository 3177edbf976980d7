"""Event messages, read from their serialised bytes: an object for each event would be too slow."""

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import CDR_ARRAY, ROS1_ARRAY, EventMessage
from neuro_perception.messages.fields import Fields

PACKET_TYPE = "event_camera_msgs/msg/EventPacket"
ARRAY_TYPES = tuple(
    f"{package}/msg/EventArray" for package in ("dvs_msgs", "dv_ros2_msgs", "prophesee_event_msgs")
)
EVENT_TYPES = (PACKET_TYPE, *ARRAY_TYPES)
MAX_MESSAGE_BYTES = 16 << 20


def parse_event_message(data: bytes, type_name: str, *, ros1: bool = False) -> EventMessage:
    """Read a message of one of `EVENT_TYPES`."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise InputError(f"a message has {len(data):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
    fields = Fields(data, ros1)
    header = fields.header()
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
