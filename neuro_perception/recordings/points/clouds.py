"""PCD and PLY files, as arrays with named fields.

A header is checked against the limits and the file's size before anything is allocated for it.
PLY's vertices need only numpy; `plyfile` is under the GPL.
"""

import itertools
import struct
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.sensors.sweep import MAX_POINTS, check_point_count

MAX_BYTES = 64 * MAX_POINTS  # Of a file's points, unpacked.
_MAX_VALUES = 256  # Of a point.
_MAX_HEADER_BYTES = 1 << 16
_MAX_LINE = 1 << 13
_LZF_RATIO = 100  # It cannot pack tighter.
_PLY_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "float32": "f4", "float64": "f8"},
    **{f"{u}int{bits}": f"{u or 'i'}{bits // 8}" for u in ("", "u") for bits in (8, 16, 32, 64)},
}
_PLY_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


def read_pcd(path: Path) -> NDArray[Any]:
    """ASCII, binary or compressed."""
    # It needs an optional extra, which the other formats must work without.
    from pypcd4 import MetaData, PointCloud

    with path.open("rb") as file:
        lines = _header(file, "DATA")
        try:
            header = MetaData.parse_header(_with_defaults(lines))
            if sum(header.count) > _MAX_VALUES:
                raise ValueError(f"a point has more than the limit of {_MAX_VALUES} values")
            dtype = header.build_dtype()
        except (ValueError, LookupError) as error:
            cause = " ".join(str(error).partition("[type=")[0].split())[:200]
            raise InputError(f"its header is not a usable PCD's: {cause}") from error
        count, left = header.points, path.stat().st_size - file.tell()
        if header.data == "ascii":
            return _text_rows(file, dtype, count, left)
        if header.data == "binary":
            return _binary_rows(file, dtype, count, left)
        _check_size(count, dtype)
        packed, plain = struct.unpack("<II", file.read(8).ljust(8, b"\0"))
        _check_claim(count, packed + 8, left)
        if plain != count * dtype.itemsize or plain > _LZF_RATIO * packed:
            raise InputError(f"its data does not unpack to the {count:,} points of its header")
        file.seek(0)
        try:
            return np.asarray(PointCloud.from_fileobj(file).pc_data)
        except (ValueError, TypeError, RuntimeError, LookupError, struct.error) as error:
            raise InputError("its compressed data is damaged") from error


def _with_defaults(lines: list[str]) -> list[str]:
    """Old writers leave out COUNT. The version changes nothing that is read here."""
    fields = next((line.split()[1:] for line in lines if line.startswith("FIELDS")), [])
    return ["COUNT" + " 1" * len(fields), *(x for x in lines if not x.startswith("VERSION"))]


def read_ply(path: Path) -> NDArray[Any]:
    """The vertices. Faces are ignored."""
    with path.open("rb") as file:
        lines = [line.split() for line in _header(file, "end_header")]
        if lines[0] != ["ply"]:
            raise InputError("it does not start with `ply`")
        form, count, fields = "", -1, []
        for words in lines[1:]:
            match words:
                case ["format", name, _] if name in _PLY_ORDERS:
                    form = name
                case ["element", *_] if count >= 0:
                    break
                case ["element", "vertex", number] if number.isdecimal() and len(number) < 20:
                    count = int(number)
                case ["property", kind, name] if kind in _PLY_TYPES and form and count >= 0:
                    fields.append((name, _PLY_ORDERS[form] + _PLY_TYPES[kind]))
                case ["format" | "element" | "property", *_]:
                    line = " ".join(words)[:80]
                    raise InputError(f"it must start with vertices of plain numbers, not `{line}`")
        if not 0 < len(dict(fields)) == len(fields) <= _MAX_VALUES:
            raise InputError(f"its vertices must have 3 to {_MAX_VALUES} properties, each once")
        read = _text_rows if form == "ascii" else _binary_rows
        return read(file, np.dtype(fields), count, path.stat().st_size - file.tell())


def _header(file: IO[bytes], last: str) -> list[str]:
    lines = []
    while file.tell() < _MAX_HEADER_BYTES and (line := file.readline(_MAX_LINE)):
        lines.append(line.decode("utf-8-sig", errors="replace").strip())
        if lines[-1].startswith(last):
            return lines
    raise InputError(f"its header has no line `{last}` within {_MAX_HEADER_BYTES:,} bytes")


def _binary_rows(file: IO[bytes], dtype: "np.dtype[Any]", count: int, left: int) -> NDArray[Any]:
    _check_size(count, dtype)
    _check_claim(count, count * dtype.itemsize, left)
    return np.frombuffer(file.read(count * dtype.itemsize), dtype)


def _text_rows(file: IO[bytes], dtype: "np.dtype[Any]", count: int, left: int) -> NDArray[Any]:
    """All as floats: writers put a packed colour or a NaN into columns of any type."""
    names = dtype.names or ()
    floats = np.dtype([(name, "f8" if dtype[name].itemsize == 8 else "f4") for name in names])
    _check_size(count, floats)
    _check_claim(count, 2 * len(names) * count - 1, left)
    lines = filter(bytes.strip, iter(lambda: file.readline(_MAX_LINE), b""))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of a cloud with no point.
        rows = np.loadtxt(itertools.islice(lines, count), floats, ndmin=1)
    if len(rows) < count:
        raise InputError(f"its header claims {count:,} points, but it has {len(rows):,}")
    return rows


def _check_size(count: int, dtype: "np.dtype[Any]") -> None:
    check_point_count(count)
    if count * dtype.itemsize > MAX_BYTES:
        raise InputError(f"its points take more than the limit of {MAX_BYTES:,} bytes")


def _check_claim(count: int, needed: int, left: int) -> None:
    if needed > left:
        raise InputError(
            f"its header claims {count:,} points, more than its {left:,} bytes hold: "
            "is it truncated?"
        )
