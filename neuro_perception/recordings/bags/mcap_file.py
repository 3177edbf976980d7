"""MCAP files."""

import contextlib
import io
import os
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import breakup_chunk

from neuro_perception.recordings.bags.storage import (
    MAX_RECORD_BYTES,
    OnDamage,
    Record,
    Topic,
    read_exactly,
    read_up_to,
    unpacking,
)

MAGIC = b"\x89MCAP0\r\n"


class NoIndexError(Exception):
    """The file is whole, but was written without chunks or a summary."""


def list_topics(path: Path) -> list[tuple[str, Topic]]:
    with path.open("rb") as file:
        file.seek(-len(MAGIC), os.SEEK_END)
        if file.read() != MAGIC:
            raise EOFError("it has no footer")
        file.seek(0)
        summary = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
    # Without an index, the library would sort the whole file in memory.
    if not (summary and summary.statistics and summary.chunk_indexes and summary.channels):
        raise NoIndexError
    counts = summary.statistics.channel_message_counts
    topics = []
    for key, channel in summary.channels.items():
        schema = summary.schemas.get(channel.schema_id)
        text = schema.data if schema and schema.encoding in ("ros1msg", "ros2msg") else b""
        topic = Topic(_type(schema), counts.get(key, 0), text.decode(errors="replace"))
        topics.append((channel.topic, topic))
    return topics


def time_span(path: Path) -> tuple[int, int]:
    """See `Storage`."""
    with path.open("rb") as file:
        summary = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
    if not (summary and summary.statistics):
        raise NoIndexError
    return summary.statistics.message_start_time, summary.statistics.message_end_time


def read(path: Path, topics: Collection[str]) -> Iterator[Record]:
    with path.open("rb") as file:
        reader = SeekingReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
        for schema, channel, message in reader.iter_messages(list(topics)):
            yield _record(schema, channel, message)


def salvage(path: Path, on_damage: OnDamage) -> Iterator[Record]:
    """See `Storage`. The library's own stream reader drops a cut chunk and stops at a bad one."""
    schemas: dict[int, Schema] = {}
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        # The summary repeats them, which matters when the first chunk is the damaged one.
        with contextlib.suppress(Exception):
            if summary := SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary():
                schemas, channels = summary.schemas, summary.channels
        file.seek(len(MAGIC))
        for item in _items(file, on_damage):
            if isinstance(item, Schema):
                schemas[item.id] = item
            elif isinstance(item, Channel):
                channels[item.id] = item
            elif isinstance(item, Message) and (channel := channels.get(item.channel_id)):
                yield _record(schemas.get(channel.schema_id), channel, item)


def _items(stream: IO[bytes], on_damage: OnDamage) -> Iterator[object]:
    """The schemas, channels and messages of a file or a chunk."""
    while opcode := stream.read(1):
        (size,) = struct.unpack("<Q", read_exactly(stream, 8))
        if opcode[0] in (Opcode.DATA_END, Opcode.FOOTER):
            return
        if opcode[0] == 0:
            raise ValueError("it holds zeros where a record belongs")
        if opcode[0] == Opcode.CHUNK:
            data = read_up_to(stream, size)
            try:
                chunk = Chunk.read(ReadDataStream(io.BytesIO(data)))
                if len(data) == size and chunk.uncompressed_size <= MAX_RECORD_BYTES:
                    yield from breakup_chunk(chunk, validate_crc=True)
                else:
                    yield from _items(unpacking(chunk.compression, chunk.data), on_damage)
            except Exception as error:
                on_damage(error)
            continue
        body = ReadDataStream(io.BytesIO(read_exactly(stream, size)))
        if opcode[0] == Opcode.SCHEMA:
            yield Schema.read(body)
        elif opcode[0] == Opcode.CHANNEL:
            yield Channel.read(body)
        elif opcode[0] == Opcode.MESSAGE:
            yield Message.read(body, size)


def _type(schema: Schema | None) -> str:
    name = schema.name if schema else "unknown"
    return name if "/msg/" in name else name.replace("/", "/msg/")  # As converted from ROS 1.


def _record(schema: Schema | None, channel: Channel, message: Message) -> Record:
    encoding = channel.message_encoding
    return Record(channel.topic, _type(schema), encoding, message.log_time, message.data)
