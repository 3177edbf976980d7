"""Reads a message's fields: from its bytes, where making an object would cost too much."""

import struct
from typing import Any

from neuro_perception.errors import InputError


class Fields:
    """Starts after four bytes: CDR's own header, or the `seq` of ROS 1's."""

    def __init__(self, data: bytes, ros1: bool) -> None:
        if not ros1 and data[:2] != b"\0\1":
            raise InputError("a message is damaged, or not in little-endian CDR")
        self._data, self._aligned, self._at = data, not ros1, 4

    @property
    def left(self) -> int:
        """Bytes not yet read."""
        return len(self._data) - self._at

    def header(self) -> tuple[int, str]:
        """The stamp in nanoseconds, and the frame."""
        seconds, nanoseconds = self.read("iI" if self._aligned else "II")
        return seconds * 10**9 + nanoseconds, self.text()

    def read(self, codes: str) -> tuple[Any, ...]:
        """Fields of one width."""
        size = struct.calcsize("<" + codes)
        if self._aligned:
            self._at += (4 - self._at) % (size // len(codes))
        return struct.unpack("<" + codes, self.take(size))

    def text(self) -> str:
        return self.take(self.read("I")[0]).partition(b"\0")[0].decode(errors="replace")

    def take(self, size: int) -> bytes:
        if self._at + size > len(self._data):
            raise InputError("a message is shorter than its fields say")
        self._at += size
        return self._data[self._at - size : self._at]


def stamp_ns(stamp: Any) -> int:
    """A `builtin_interfaces/Time` in nanoseconds."""
    return int(stamp.sec) * 1_000_000_000 + int(stamp.nanosec)
