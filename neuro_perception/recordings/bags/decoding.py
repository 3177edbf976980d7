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
from neuro_perception.messages.livox import LIVOX_TYPES, sweep_from_livox
from neuro_perception.messages.point_cloud import sweep_from_cloud
from neuro_perception.messages.types import TF_TYPES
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


def decode_sweep(record: Record) -> Sweep | InputError:
    """The sweep of a record, or why it has none."""
    try:
        if record.type in LIVOX_TYPES:
            return sweep_from_livox(serialised(record), ros1=record.encoding == "ros1")
        message = decode(record)
        if not hasattr(message, "point_step"):
            raise InputError(f"the message is a {record.type}, not a cloud")
        return sweep_from_cloud(message)
    except InputError as error:
        return InputError(str(error))  # A new one, whose traceback does not hold the message.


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
