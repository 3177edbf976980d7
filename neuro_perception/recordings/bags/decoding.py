"""Serialised messages into objects.

Clouds, camera infos and transforms are the same in every ROS 2 release, so the built-in
definitions serve all bags, also those that embed none.
"""

import functools
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from neuro_perception.errors import InputError
from neuro_perception.messages.inputs import TF_TYPES, Message, read_sweep
from neuro_perception.recordings.bags.storage import MAX_RECORD_BYTES, ZSTD_MAGIC, Record, unpacked
from neuro_perception.sensors.sweep import Sweep


def decode(record: Record) -> Any:
    """The message of a record."""
    data = serialised(record)
    store = _typestore(record.encoding)
    try:
        if record.encoding == "ros1":
            return store.deserialize_ros1(data, record.type)
        return store.deserialize_cdr(data, record.type)
    except Exception as error:  # Generated code, which fails in any way on damaged bytes.
        raise InputError(f"the message is damaged: it is no valid {record.type}") from error


def message_of(record: Record) -> Message:
    """Raises `InputError` for a record that cannot be unpacked."""
    plain = record._replace(data=serialised(record))
    reader, ros1 = functools.partial(decode, plain), record.encoding == "ros1"
    return Message(record.topic, record.type, plain.data, reader, record.time_ns, ros1)


def decode_sweep(record: Record) -> Sweep | InputError:
    """The sweep of a record, or why it has none."""
    try:
        return read_sweep(message_of(record))
    except InputError as error:
        return error


def serialised(record: Record) -> bytes:
    """A record's message in ROS 1's form or in CDR, unpacked where it is compressed."""
    if record.encoding not in ("cdr", "ros1"):
        raise InputError(f"messages in the encoding {record.encoding!r} cannot be read")
    # CDR starts with a zero, so a compressed message is known without the bag's metadata.
    if record.encoding == "ros1" or not record.data.startswith(ZSTD_MAGIC):
        return record.data
    try:
        return unpacked("zstd", record.data, MAX_RECORD_BYTES)
    except zstandard.ZstdError as error:
        raise InputError(f"the message is damaged: {error}") from error


def as_cdr(record: Record) -> bytes:
    """A record's message as ROS 2 sends it."""
    if record.encoding != "ros1":
        return bytes(serialised(record))
    store = _typestore("cdr")  # Its headers have no `seq`, which the conversion skips.
    if record.type not in store.types:
        raise InputError(f"ROS 1's {record.type} cannot be played: rosbags-convert the bag first")
    try:
        return bytes(store.ros1_to_cdr(record.data, record.type))
    except Exception as error:  # As in `decode`.
        raise InputError(f"the message is damaged: it is no valid {record.type}") from error


@functools.cache
def _typestore(encoding: str) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    for name in set(TF_TYPES) - store.types.keys():
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store
