"""What every kind of event recording turns into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.sensors.events import EventBatch, Events, Size, Tally

CHUNK_BYTES = 1 << 16
_MAX_HEADER_BYTES = 8 << 20  # jAER writes all of its preferences there.


@dataclass(frozen=True)
class EventStream:
    """One camera. Each call of `batches` reads it from the start. Times never fall in a batch."""

    name: str
    batches: Callable[[Tally], Iterator[EventBatch]]


@dataclass(frozen=True)
class FileStream:
    """One camera in a file. `read` gives its events inside a size, in the sensor's own time."""

    size: Size | None  # None where the file does not say.
    read: Callable[[Size, Tally], Iterator[Events]]


def text_header(path: Path, prefix: bytes, end: str) -> tuple[list[str], int]:
    """The lines that start with `prefix`, less that, up to `end`; and where the data starts."""
    lines, start = list[str](), 0
    with path.open("rb") as file:
        while (line := file.readline(CHUNK_BYTES)).startswith(prefix) and _is_text(line):
            start = file.tell()
            if start > _MAX_HEADER_BYTES:
                raise InputError(f"its header is over {_MAX_HEADER_BYTES:,} bytes long")
            lines.append(line[len(prefix) :].decode("latin-1").strip())
            if lines[-1] == end:
                break
    return lines, start


def _is_text(line: bytes) -> bool:
    """The first byte of the data may happen to be the prefix."""
    return line.endswith(b"\n") and min(line.translate(None, b"\t\r\n"), default=32) >= 32


def chunks(path: Path, start: int, size: int = CHUNK_BYTES) -> Iterator[bytes]:
    """The file from `start` on."""
    with path.open("rb") as file:
        file.seek(start)
        while data := file.read(size):
            yield data
