"""Knows event messages by their fields, whatever their package.

A bag gives such a topic out under the type that all readers know, and its messages in that form.
"""

import contextlib
import functools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.records import ROS1_EVENT
from neuro_perception.messages.events import (
    ARRAY_TYPES,
    EVENT_TYPES,
    PACKET_TYPE,
    TIME_TYPE,
    Definition,
    fits_exactly,
    twin_type,
)
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.recordings.bags.decoding import serialised
from neuro_perception.recordings.bags.storage import Record, Topic

_POLARITIES = "polarity", "p", "pol", "on"
_MAX_DEFINITION = 1 << 16


class EventType(NamedTuple):
    """The known type that a topic's messages are given out as."""

    name: str
    convert: Callable[[Record], Record]


def event_type(topic: Topic, first: Callable[[], Record | None]) -> EventType | None:
    """For a type that is not known by name. Without a definition, the first message must tell."""
    if topic.type in EVENT_TYPES:
        return None
    if topic.definition and "event" not in topic.definition.lower():
        return None
    with contextlib.suppress(Exception):  # The parser fails in any way on missing or damaged text.
        return _by_definition(topic.type, topic.definition[:_MAX_DEFINITION])
    if "event" in topic.type.lower() and (record := first()):
        with contextlib.suppress(InputError):
            for name in (PACKET_TYPE, ARRAY_TYPES[0]):
                if fits_exactly(serialised(record), name, ros1=record.encoding == "ros1"):
                    return _renamed(name)
    return None


def _by_definition(name: str, definition: str) -> EventType | None:
    if not definition:
        raise InputError("the bag holds no definition")
    types = get_types_from_msg(definition, name)
    if twin := twin_type(name, lambda each: _fields(types[each])):
        return _renamed(twin)
    fields = _fields(types[name])
    lists = [(field, kind[:-2]) for field, kind in fields if kind.endswith("[]")]
    lists = [(field, kind) for field, kind in lists if kind in types]
    if len(lists) != 1 or not {"header", "height", "width"} <= dict(fields).keys():
        return None
    events, event = lists[0][0], _fields(types[lists[0][1]])
    times = [field for field, kind in event if kind == TIME_TYPE]
    polarities = [field for field, _ in event if field in _POLARITIES]
    if len(times) != 1 or len(polarities) != 1 or not {"x", "y"} <= dict(event).keys():
        return None
    convert = functools.partial(_rewritten, definition, events, times[0], polarities[0])
    return EventType(ARRAY_TYPES[0], convert)


def _fields(definition: Any) -> Definition:
    def spelt(node: Any) -> str:
        detail = node[1]
        if isinstance(detail, str):
            return detail
        return detail[0] if isinstance(detail[0], str) else f"{spelt(detail[0])}[]"

    return [(name, spelt(node)) for name, node in definition[1]]


def _renamed(name: str) -> EventType:
    return EventType(name, lambda record: record._replace(type=name))


def _rewritten(definition: str, events: str, time: str, polarity: str, record: Record) -> Record:
    """Slow, with an object for each event; but only other orders and widths of fields need it."""
    try:
        store = _typestore(record.type, definition, record.encoding)
        read = store.deserialize_ros1 if record.encoding == "ros1" else store.deserialize_cdr
        message = read(serialised(record), record.type)
        rows = [
            (e.x, e.y, *divmod(stamp_ns(getattr(e, time)), 10**9), getattr(e, polarity) > 0)
            for e in getattr(message, events)
        ]
        frame = message.header.frame_id.encode()
        stamp = divmod(stamp_ns(message.header.stamp), 10**9)
        sizes = message.height, message.width, len(rows)
        head = struct.pack(f"<4I{len(frame)}s3I", 0, *stamp, len(frame), frame, *sizes)
        data = head + _packed(rows)
    except Exception:  # Generated code, which fails in any way on damaged bytes.
        data = b""  # Its reader counts it as damaged.
    return record._replace(type=ARRAY_TYPES[0], encoding="ros1", data=data)


def _packed(rows: list[tuple[Any, ...]]) -> bytes:
    """Pixels that do not fit land outside any sensor."""
    values = np.array(rows, np.int64).reshape(-1, 5)
    values[:, :2] = values[:, :2].clip(-1, 0xFFFF)
    packed = np.empty(len(values), ROS1_EVENT)
    for name, column in zip(ROS1_EVENT.names or (), values.T, strict=True):
        packed[name] = column
    return packed.tobytes()


@functools.lru_cache(maxsize=16)
def _typestore(name: str, definition: str, encoding: str) -> Any:
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    types = get_types_from_msg(definition, name)
    store.register({key: value for key, value in types.items() if key not in store.types})
    return store
