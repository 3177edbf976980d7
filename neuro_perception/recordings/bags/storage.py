"""What the three storage formats have in common."""

import bz2
import io
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple, Protocol, cast

import lz4.frame  # type: ignore[import-untyped]
import zstandard

MAX_RECORD_BYTES = 1 << 30
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

OnDamage = Callable[[Exception], None]


class Topic(NamedTuple):
    """A topic's type, such as `sensor_msgs/msg/PointCloud2`, and its number of messages."""

    type: str
    messages: int
    definition: str = ""  # As in a `.msg` file, where the bag has it.
    recorded_type: str = ""  # Where that is not the type that it is given out as.


class Record(NamedTuple):
    """One serialised message."""

    topic: str
    type: str
    encoding: str  # `cdr` or `ros1`
    time_ns: int  # When it was recorded, which is not its stamp.
    data: bytes


class Storage(Protocol):
    """A module that reads one format. On damage its functions raise whatever their library does."""

    MAGIC: bytes

    def list_topics(self, path: Path) -> list[tuple[str, Topic]]:
        """The topics, by the file's index. A name may come more than once."""

    def time_span(self, path: Path) -> tuple[int, int]:
        """When the first and the last message were recorded, by the file's index."""

    def read(self, path: Path, topics: Collection[str]) -> Iterator[Record]:
        """The messages of some topics in order of time, by the file's index."""

    def salvage(self, path: Path, on_damage: OnDamage) -> Iterator[Record]:
        """Every whole message that can be found without an index."""


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    """Read `size` bytes, a number that a damaged file may have made up."""
    data = read_up_to(stream, size)
    if len(data) < size:
        raise EOFError("it ends in the middle of a record")
    return data


def read_up_to(stream: IO[bytes], size: int) -> bytes:
    """Read `size` bytes, or as many as a truncated file still has."""
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"a record claims {size:,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    return stream.read(size)


def unpacking(compression: str, data: bytes) -> IO[bytes]:
    """A chunk's contents as a stream, which gives up only where a truncated chunk ends."""
    packed = io.BytesIO(data)
    if compression in ("", "none"):
        return packed
    if compression == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(packed)
    if compression == "bz2":
        return bz2.BZ2File(packed)
    if compression == "lz4":
        return cast("IO[bytes]", lz4.frame.LZ4FrameFile(packed))
    raise ValueError(f"a chunk has the unknown compression {compression!r}")


def unpacked(compression: str, data: bytes, limit: int) -> bytes:
    """All that `data` unpacks to, though reading stops once it has reached `limit` bytes."""
    stream, plain = unpacking(compression, data), bytearray()
    while len(plain) < limit and (part := stream.read(1 << 20)):
        plain += part
    return bytes(plain)
