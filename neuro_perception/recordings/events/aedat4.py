"""iniVation's AEDAT 4: compressed flatbuffers.

The `aedat` package aborts the process on some damaged headers, and stops at a damaged packet.
"""

import contextlib
import struct
import xml.etree.ElementTree as ElementTree
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.recordings.bags.storage import unpacked
from neuro_perception.recordings.events.stream import FileStream, gyro_reading
from neuro_perception.sensors.events import Events, Size, Tally, make_events
from neuro_perception.sensors.odometry import Velocities

_START = len(b"#!AER-DAT4.0\r\n")
_MAX_BYTES = 256 << 20  # Of a packet, packed or not.
_MAX_HEADER_BYTES = 1 << 20
_COMPRESSIONS = {0: "none", 1: "lz4", 2: "lz4", 3: "zstd", 4: "zstd"}
_EVENT = np.dtype([("t", "<i8"), ("x", "<i2"), ("y", "<i2"), ("on", "u1")], align=True)
_IMU_TIME, _IMU_GYRO = 0, (5, 6, 7)  # Fields of a sample's table.
_OTHER_KINDS = {"FRME": "images", "IMUS": "imu", "TRIG": "triggers"}


class Aedat4:
    """One file's header, and passes over its packets."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            file.seek(_START)
            header = file.read(min(int.from_bytes(file.read(4), "little"), _MAX_HEADER_BYTES))
            self._first_packet = file.tell()
        try:
            compression, end, text = (_field(header, index) for index in range(3))
            self._compression = _COMPRESSIONS[
                _number("<i", header, compression) if compression else 0
            ]
            self._end = _number("<q", header, end) if end else -1  # Unknown while recording.
            start, length = _vector(header, text)
            nodes = ElementTree.fromstring(header[start : start + length]).findall("node/node")
            self._kinds = {int(n.attrib["name"]): _value(n, "typeIdentifier") for n in nodes}
            self._sources = {int(n.attrib["name"]): _value(n, "source") for n in nodes}
            self._sizes = {
                int(node.attrib["name"]): (int(_value(node, "sizeX")), int(_value(node, "sizeY")))
                for node in nodes
                if _value(node, "typeIdentifier") == "EVTS"
            }
        except (struct.error, LookupError, ValueError, ElementTree.ParseError) as error:
            raise InputError("its header is truncated or damaged") from error

    def event_streams(self) -> list[FileStream]:
        """The cameras, in the order of their numbers."""
        return [
            FileStream(size, partial(self._read, number), gyro=partial(self._gyro, number))
            for number, size in sorted(self._sizes.items())
        ]

    def other_streams(self) -> dict[str, int]:
        """How many images, IMU samples and triggers there are."""
        kinds = {n: _OTHER_KINDS[kind] for n, kind in self._kinds.items() if kind in _OTHER_KINDS}
        counts = Tally()
        with contextlib.suppress(InputError):  # Reading the events names the damage.
            for number, packed in self._packets():
                if number in kinds:
                    with contextlib.suppress(InputError):
                        is_image = kinds[number] == "images"
                        counts[kinds[number]] += 1 if is_image else self._elements(packed)[2]
        return counts

    def _read(self, wanted: int, size: Size, tally: Tally) -> Iterator[Events]:
        for number, packed in self._packets():
            if number == wanted:
                try:
                    data, start, count = self._elements(packed)
                    rows = np.frombuffer(data, _EVENT, count, start)
                except ValueError:
                    tally["bad_packets"] += 1
                else:
                    yield make_events(rows["t"], rows["x"], rows["y"], rows["on"] != 0, size, tally)

    def _gyro(self, camera: int) -> Iterator[Velocities]:
        imus = [number for number, kind in self._kinds.items() if kind == "IMUS"]
        own = [
            n for n in imus if len(self._sizes) == 1 or self._sources[n] == self._sources[camera]
        ]
        for number, packed in self._packets() if len(own) == 1 else ():
            if number == own[0]:
                with contextlib.suppress(InputError, struct.error):  # The next may be sound.
                    data, start, count = self._elements(packed)
                    yield from (_sample(data, at) for at in range(start, start + 4 * count, 4))

    def _packets(self) -> Iterator[tuple[int, bytes]]:
        with self._path.open("rb") as file:
            file.seek(self._first_packet)
            while (at := file.tell()) != self._end:
                header = file.read(8)
                if not header and self._end < 0:
                    return
                number, size = struct.unpack("<iI", header.ljust(8, b"\xff"))
                is_sound = number in self._kinds and size <= _MAX_BYTES
                if not is_sound or len(packed := file.read(size)) < size:
                    raise InputError(f"it is truncated or damaged at byte {at:,}")
                yield number, packed

    def _elements(self, packed: bytes) -> tuple[bytes, int, int]:
        """A packet's bytes, and the start and the length of its one vector."""
        try:
            data = unpacked(self._compression, packed, _MAX_BYTES)[4:]
            start, count = _vector(data, field) if (field := _field(data, 0)) else (0, 0)
        except Exception as error:  # Each decompressor has errors of its own.
            raise InputError("a packet is damaged") from error
        return data, start, count


def _number(code: str, data: bytes, at: int) -> int:
    return int(struct.unpack_from(code, data, at)[0])


def _sample(data: bytes, at: int) -> Velocities:
    time, *axes = (_field(data, index, at) for index in (_IMU_TIME, *_IMU_GYRO))
    degrees = [struct.unpack_from("<f", data, axis)[0] if axis else 0.0 for axis in axes]
    return gyro_reading(_number("<q", data, time) if time else 0, degrees)


def _field(data: bytes, index: int, at: int = 0) -> int:
    """Where a field is, of the table that `at` points to; or 0 if it has its default."""
    table = at + _number("<I", data, at)
    fields, slot = table - _number("<i", data, table), 4 + 2 * index
    offset = _number("<H", data, fields + slot) if slot < _number("<H", data, fields) else 0
    return table + offset if offset else 0


def _vector(data: bytes, field: int) -> tuple[int, int]:
    """Where the elements start, and how many there are."""
    at = field + _number("<I", data, field)
    return at + 4, _number("<I", data, at)


def _value(node: ElementTree.Element, key: str) -> str:
    return node.findtext(f".//attr[@key='{key}']", "")
