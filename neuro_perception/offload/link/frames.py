"""What crosses the link, in gRPC and between the two nodes alike. See docs/model-file.md."""

import json
import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from neuro_perception.errors import InputError

MAGIC = b"NPBL"
VERSION = 1
MAX_PAYLOAD_BYTES = 16 << 20
MAX_FIELDS_BYTES = 4096
_PREFIX = struct.Struct("<4sIQQII")  # Magic, version, client, sequence, timeout, fields' length.
_CHECKSUM = struct.Struct("<I")
MAX_FRAME_BYTES = _PREFIX.size + MAX_FIELDS_BYTES + MAX_PAYLOAD_BYTES + _CHECKSUM.size
_MAX_TEXT = 300  # JSON may take 12 bytes for a character.
T = TypeVar("T")


class Ticket(NamedTuple):
    """Names a request, and its reply repeats it."""

    client: int
    sequence: int
    timeout_ms: int

    @classmethod
    def lasting(cls, client: int, sequence: int, timeout_s: float) -> "Ticket":
        return cls(client, sequence, max(math.ceil(timeout_s * 1000), 1))


@dataclass(frozen=True)
class Frame:
    """A request or a reply whose checksum is right."""

    ticket: Ticket
    fields: dict[str, Any]
    payload: memoryview

    def field(self, name: str, kind: type[T]) -> T:
        """Raises `InputError` unless it is there, and of that type."""
        value = self.fields.get(name)
        if not isinstance(value, kind) or isinstance(value, bool):
            raise InputError(f"the frame's {name} is missing, or not of type {kind.__name__}")
        return value


def encode(
    ticket: Ticket, kind: str, payload: Sequence[bytes | memoryview] = (), **fields: Any
) -> bytes:
    """The frame's payload is the given parts, joined."""
    check_payload(sum(map(len, payload)))
    text = json.dumps({"kind": kind, **fields}).encode()
    parts = [_PREFIX.pack(MAGIC, VERSION, *ticket, len(text)), text, *payload]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def encode_error(ticket: Ticket, code: str, message: str) -> bytes:
    """The reply to a request that was not carried out."""
    return encode(ticket, "error", code=code, message=message[:_MAX_TEXT])


def check_payload(size: int) -> None:
    """Refuse more bytes than a frame holds."""
    if size > MAX_PAYLOAD_BYTES:
        raise InputError(f"{size:,} bytes are over the link's limit of {MAX_PAYLOAD_BYTES:,}")


def ticket_of(data: bytes | memoryview) -> Ticket:
    """Enough to pass a frame on. The checksum is left to its receiver."""
    if len(data) < _PREFIX.size + _CHECKSUM.size or data[: len(MAGIC)] != MAGIC:
        raise InputError("it is not a frame of the board link")
    _, version, *ticket, _ = _PREFIX.unpack_from(data)
    if version != VERSION:
        raise InputError(f"the frame has protocol version {version}, and its reader {VERSION}")
    return Ticket(*ticket)


def decode(data: bytes | memoryview) -> Frame:
    """Raises `InputError` for anything but a whole frame."""
    ticket, body = ticket_of(data), memoryview(data)[: -_CHECKSUM.size]
    if (zlib.crc32(body),) != _CHECKSUM.unpack_from(data, len(body)):
        raise InputError("the frame's checksum does not match")
    length, rest = _PREFIX.unpack_from(data)[-1], body[_PREFIX.size :]
    if length > min(MAX_FIELDS_BYTES, len(rest)):
        raise InputError(f"the frame's fields are cut short, or over {MAX_FIELDS_BYTES} bytes")
    try:
        fields = json.loads(bytes(rest[:length]))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("the frame's fields are not a JSON object")
    return Frame(ticket, fields, rest[length:])
