"""Event messages, read from their serialised bytes: an object for each event would be too slow."""

from collections.abc import Callable

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import CDR_ARRAY, ROS1_ARRAY, EventMessage
from neuro_perception.messages.fields import Fields
from neuro_perception.sensors.events import check_sensor_size

PACKET_TYPE = "event_camera_msgs/msg/EventPacket"
_PACKET_TYPES = PACKET_TYPE, "event_array_msgs/msg/EventArray"  # Its older name.
ARRAY_TYPES = tuple(
    f"{package}/msg/EventArray"
    for package in ("dvs_msgs", "dv_ros_msgs", "dv_ros2_msgs", "prophesee_event_msgs")
)
EVENT_TYPES = (*_PACKET_TYPES, *ARRAY_TYPES)
MAX_MESSAGE_BYTES = 16 << 20

Definition = list[tuple[str, str]]  # Names and types, as in `uint8[]` and `std_msgs/msg/Header`.
TIME_TYPE = "builtin_interfaces/msg/Time"
_SIZED = [("header", "std_msgs/msg/Header"), ("height", "uint32"), ("width", "uint32")]
_PACKET = [
    *_SIZED,
    *(("seq", "uint64"), ("time_base", "uint64"), ("encoding", "string")),
    *(("is_bigendian", "bool"), ("events", "uint8[]")),
]
_EVENT = [("x", "uint16"), ("y", "uint16"), ("ts", TIME_TYPE), ("polarity", "bool")]


def twin_type(name: str, definition_of: Callable[[str], Definition]) -> str:
    """The one of `EVENT_TYPES` that has the same fields as a type of any package, if one has."""
    fields = definition_of(name)
    if fields == _PACKET:
        return PACKET_TYPE
    is_array = fields[:-1] == _SIZED and fields[-1][1].endswith("[]")
    return ARRAY_TYPES[0] if is_array and definition_of(fields[-1][1][:-2]) == _EVENT else ""


def parse_event_message(data: bytes, type_name: str, *, ros1: bool = False) -> EventMessage:
    """Read a message of one of `EVENT_TYPES`."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise InputError(f"a message has {len(data):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
    return _parsed(Fields(data, ros1), type_name, ros1)


def fits_exactly(data: bytes, type_name: str, *, ros1: bool = False) -> bool:
    """Whether the bytes are a message of that type, with no more left over than CDR's padding."""
    try:
        fields = Fields(data, ros1)
        check_sensor_size(_parsed(fields, type_name, ros1).size)
    except InputError:
        return False
    return fields.left < 4


def _parsed(fields: Fields, type_name: str, ros1: bool) -> EventMessage:
    header = fields.header()
    height, width = fields.read("II")
    if type_name in _PACKET_TYPES:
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
