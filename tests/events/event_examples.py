"""Events as plain lists, and a camera's messages as rosbags serialises them."""

import functools

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.sensors.events import EVENT, Tally, join_events
from neuro_perception.simulation.events import in_order, moving_discs, sensor_noise

SIZE = 346, 260
PACKET, ARRAY = "event_camera_msgs/msg/EventPacket", "dvs_msgs/msg/EventArray"
_SIZED = "std_msgs/Header header\nuint32 height\nuint32 width\n"
_PACKET = "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events"


def events_of(*rows):
    return np.array(list(rows), EVENT)


def scene(seconds=0.05, start_us=0, seed=0, size=SIZE):
    rng = np.random.default_rng(seed)
    noise = sensor_noise(size, (0, round(seconds * 1e6)), 0.3, 0, rng)
    events = in_order(moving_discs(size, seconds, 1, rng), noise)
    events["t"] += start_us
    return events


def read(path, **options):
    """A recording's events as a list, its size, its notes and its tally."""
    notes, tally = Notes(lambda _: None), Tally()
    batches = list(open_events(path, notes, **options).batches(tally))
    return join_events([b.events for b in batches]).tolist(), batches[0].size, notes, +tally


def words(*values):
    return np.array(values, "<u2").tobytes()


@functools.cache
def store(ros1):
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    event = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
    types.register(get_types_from_msg(event, "dvs_msgs/msg/Event"))
    types.register(get_types_from_msg(_SIZED + "Event[] events", ARRAY))
    types.register(get_types_from_msg(_SIZED + _PACKET, PACKET))
    return types


def _time(ros1, time_ns):
    return store(ros1).types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))


def _serialised(kind, ros1, stamp_ns, frame, size, *fields):
    types = store(ros1)
    header = types.types["std_msgs/msg/Header"](*[7] * ros1, _time(ros1, stamp_ns), frame)
    message = types.types[kind](header, size[1], size[0], *fields)
    return bytes((types.serialize_ros1 if ros1 else types.serialize_cdr)(message, kind))


def packet(data, encoding="evt3", stamp_ns=0, seq=0, base=0, size=SIZE, frame="cam", ros1=False):
    fields = seq, base, encoding, False, np.frombuffer(data, np.uint8)
    return _serialised(PACKET, ros1, stamp_ns, frame, size, *fields)


def event_array(events, size=SIZE, frame="cam", ros1=False):
    make = store(ros1).types["dvs_msgs/msg/Event"]
    rows = [make(x, y, _time(ros1, 1000 * t), bool(on)) for t, x, y, on in events.tolist()]
    return _serialised(ARRAY, ros1, 0, frame, size, rows)
