"""ROS 1 `.bag` files. rosbags reads those with an index; no library reads those without."""

import os
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from rosbags.rosbag1 import Reader

from neuro_perception.recordings.bags.storage import (
    OnDamage,
    Record,
    Topic,
    read_exactly,
    read_up_to,
    unpacking,
)

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"

_Fields = dict[bytes, bytes]
_Connections = dict[bytes, tuple[str, str]]  # Topic and type, by id.


def list_topics(path: Path) -> list[tuple[str, Topic]]:
    with Reader(path) as reader:
        return [
            # The definition is plain text in older releases of rosbags.
            (c.topic, Topic(c.msgtype, c.msgcount, str(getattr(c.msgdef, "data", c.msgdef))))
            for c in reader.connections
        ]


def time_span(path: Path) -> tuple[int, int]:
    """See `Storage`."""
    with Reader(path) as reader:
        return reader.start_time, reader.end_time


def read(path: Path, topics: Collection[str]) -> Iterator[Record]:
    with Reader(path) as reader:
        wanted = [each for each in reader.connections if each.topic in topics]
        for connection, time_ns, data in reader.messages(wanted):
            yield Record(connection.topic, connection.msgtype, "ros1", time_ns, data)


def salvage(path: Path, on_damage: OnDamage) -> Iterator[Record]:
    with path.open("rb") as file:
        connections = _connections_in_index(file)
        file.seek(len(MAGIC))
        for header, size in _headers(file):
            if header[b"op"] != _CHUNK:
                yield from _parse(header, read_exactly(file, size), connections)
                continue
            compression = header[b"compression"].decode()
            # A recorder fills in the size when it closes the chunk; until then it runs to the end.
            if size == 0 and compression != "none":
                size = path.stat().st_size - file.tell()
            packed = read_up_to(file, size)
            try:
                chunk = unpacking(compression, packed)
                for inner, inner_size in _headers(chunk):
                    yield from _parse(inner, read_exactly(chunk, inner_size), connections)
            except Exception as error:
                on_damage(error)


def _connections_in_index(file: IO[bytes]) -> _Connections:
    """The index repeats each connection, which matters when the first chunk is the damaged one."""
    connections: _Connections = {}
    file.seek(len(MAGIC))
    try:
        for header, size in _headers(file):
            if header[b"op"] == _CONNECTION:
                _parse(header, read_exactly(file, size), connections)
            else:
                file.seek(size, os.SEEK_CUR)
    except (EOFError, KeyError, ValueError, struct.error):
        pass  # The pass that reads the messages meets this too, and reports it.
    return connections


def _headers(stream: IO[bytes]) -> Iterator[tuple[_Fields, int]]:
    """Each record's header and data size. The caller reads or skips the data."""
    while first := stream.read(1):
        size = int.from_bytes(first + read_exactly(stream, 3), "little")
        header = _fields(read_exactly(stream, size))
        if b"op" not in header:
            raise ValueError("a record has no type")
        yield header, int.from_bytes(read_exactly(stream, 4), "little")


def _fields(data: bytes) -> _Fields:
    fields, start = {}, 0
    while start < len(data):
        end = start + 4 + struct.unpack_from("<I", data, start)[0]
        name, equals, value = data[start + 4 : end].partition(b"=")
        if not equals:
            raise ValueError("a record's header is garbled")
        fields[name], start = value, end
    return fields


def _parse(header: _Fields, data: bytes, connections: _Connections) -> list[Record]:
    """Learn a connection, or return a message."""
    if header[b"op"] == _CONNECTION:
        message_type = _fields(data)[b"type"].decode().replace("/", "/msg/")
        connections.setdefault(header[b"conn"], (header[b"topic"].decode(), message_type))
    elif header[b"op"] == _MESSAGE and header[b"conn"] in connections:
        seconds, nanoseconds = struct.unpack("<II", header[b"time"])
        return [Record(*connections[header[b"conn"]], "ros1", seconds * 10**9 + nanoseconds, data)]
    return []
