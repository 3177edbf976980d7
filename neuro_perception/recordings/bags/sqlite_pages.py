"""Table rows straight from the pages of a damaged SQLite file.

SQLite reaches rows through a tree whose inner pages are written as it grows. A cut file has often
lost those, and SQLite then finds nothing in gigabytes of whole rows.
"""

import os
import struct
from collections.abc import Iterator
from typing import IO

from neuro_perception.recordings.bags.storage import MAX_RECORD_BYTES, read_exactly

Value = int | str | bytes | None

_TABLE_LEAF = 0x0D
_FIXED_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)  # Of a value, by its serial type.


class Pages:
    """An open database file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._file_size = os.fstat(file.fileno()).st_size
        size, reserved, self._count = struct.unpack(">16xH2xB7xI", read_exactly(file, 32))
        self._size = 65536 if size == 1 else size
        if self._size < 512 or self._size.bit_count() != 1:
            raise ValueError(f"its page size is {size}")
        self._usable = self._size - reserved

    def check_complete(self) -> None:
        """Raise `EOFError` if the file is shorter than its header says."""
        if self._file_size < self._count * self._size:
            raise EOFError(f"it has {self._file_size:,} of {self._count * self._size:,} bytes")

    def row_positions(self) -> Iterator[int]:
        """Where in the file the rows of every table start. The first page has only the schema."""
        for start in range(self._size, self._file_size - 8, self._size):
            self._file.seek(start)
            page = self._file.read(self._size)
            if page[0] == _TABLE_LEAF:
                count = min(int.from_bytes(page[3:5], "big"), (len(page) - 8) // 2)
                yield from (start + offset for offset in struct.unpack_from(f">{count}H", page, 8))

    def row(self, position: int) -> tuple[int, list[Value]]:
        """A row's id and values. Floats stay bytes: no table of a bag has any."""
        self._file.seek(position)
        start = self._file.read(18)
        size, offset = _varint(start, 0)
        key, offset = _varint(start, offset)
        if size > min(self._file_size, MAX_RECORD_BYTES):
            raise ValueError("a row is longer than the file")
        self._file.seek(position + offset)
        return key, _values(self._payload(size))

    def _payload(self, size: int) -> bytes:
        """Read a row that may go on through a chain of pages, split as the file format defines."""
        most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23
        if size <= most:
            return read_exactly(self._file, size)
        local = least + (size - least) % (self._usable - 4)
        payload = bytearray(read_exactly(self._file, local if local <= most else least))
        following = read_exactly(self._file, 4)
        while len(payload) < size:
            page = int.from_bytes(following, "big")
            if page < 2:
                raise ValueError("a row breaks off")
            self._file.seek((page - 1) * self._size)
            following = read_exactly(self._file, 4)
            payload += read_exactly(self._file, min(size - len(payload), self._usable - 4))
        return bytes(payload)


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    value = 0
    for index in range(offset, offset + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    return value << 8 | data[offset + 8], offset + 9


def _values(payload: bytes) -> list[Value]:
    header_size, offset = _varint(payload, 0)
    values: list[Value] = []
    start = header_size
    while offset < header_size:
        kind, offset = _varint(payload, offset)
        end = start + ((kind - 12) // 2 if kind >= 12 else _FIXED_SIZES[kind])
        if end > len(payload):
            raise ValueError("a row is garbled")
        data, start = payload[start:end], end
        if kind in (0, 8, 9):
            values.append({0: None, 8: 0, 9: 1}[kind])
        elif kind < 7:
            values.append(int.from_bytes(data, "big", signed=True))
        else:
            values.append(data.decode() if kind > 12 and kind % 2 else data)
    return values
