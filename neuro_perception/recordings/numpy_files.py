"""The arrays of `.npy` and `.npz` files, read a block of rows at a time. Nothing is unpickled."""

import contextlib
import copy
import math
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError

MAX_ARRAYS = 4096
_MAX_ROW_BYTES = 1024
_DAMAGE = (
    *(ValueError, TypeError, EOFError, RuntimeError, MemoryError, OverflowError, SyntaxError),
    *(LookupError, TokenError, zipfile.BadZipFile, zlib.error),
)
_Opener = Callable[[], contextlib.AbstractContextManager[IO[bytes]]]


class NumpyArray:
    """One array, whose header has been checked against its size."""

    def __init__(self, opened: _Opener, size: int) -> None:
        self._opened = opened
        with damage_named(), opened() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of headers that Python 2 wrote.
            is_first = np.lib.format.read_magic(file) == (1, 0)
            formats = np.lib.format
            read = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
            self.shape, self._is_by_column, self.dtype = read(file)
            self._start = file.tell()
        needed = self._start + math.prod(self.shape) * self.dtype.itemsize
        if not self.dtype.hasobject and (needed > size or min(self.shape, default=0) < 0):
            raise InputError(f"its header claims {needed:,} bytes of {size:,}: is it truncated?")

    def transposed(self) -> "NumpyArray":
        """The same bytes, with rows for columns."""
        other = copy.copy(self)
        other.shape = self.shape[::-1]
        other._is_by_column = not self._is_by_column
        return other

    def blocks(self, rows: int) -> Iterator[NDArray[Any]]:
        """For an array of up to two dimensions."""
        count, width = (*self.shape, 1, 1)[:2]
        if self.dtype.hasobject:
            raise InputError("it holds Python objects, which are never unpickled")
        if width * self.dtype.itemsize > _MAX_ROW_BYTES:
            raise InputError(f"a row has more than the limit of {_MAX_ROW_BYTES:,} bytes")
        runs = width if self._is_by_column else 1
        with damage_named(), contextlib.ExitStack() as stack:
            files = [stack.enter_context(self._opened()) for _ in range(runs)]
            for index, file in enumerate(files):
                _skip(file, self._start + index * count * self.dtype.itemsize)
            for first in range(0, count, rows):
                values = min(rows, count - first) * width // runs
                parts = [
                    np.frombuffer(file.read(values * self.dtype.itemsize), self.dtype, values)
                    for file in files
                ]
                block = np.stack(parts, axis=1) if runs > 1 else parts[0]
                yield block.reshape(-1, *self.shape[1:])


def numpy_arrays(path: Path) -> dict[str, NumpyArray]:
    """A file's arrays by name. That of a `.npy` has none."""
    if path.suffix.lower() == ".npy":
        return {"": NumpyArray(lambda: path.open("rb"), path.stat().st_size)}
    with damage_named(), zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        if len(members) > MAX_ARRAYS:
            raise InputError(f"it has {len(members):,} arrays; the limit is {MAX_ARRAYS:,}")
        arrays = {}
        for member in members:
            array = NumpyArray(partial(archive.open, member), member.file_size)
            array._opened = partial(_member, path, member)
            arrays[member.filename.removesuffix(".npy")] = array
        return arrays


@contextlib.contextmanager
def damage_named() -> Iterator[None]:
    """NumPy and zipfile raise errors of many kinds on damaged bytes."""
    try:
        yield
    except _DAMAGE as error:
        raise InputError(" ".join(str(error).split())[:300] or "it is damaged") from error


@contextlib.contextmanager
def _member(path: Path, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        yield file


def _skip(file: IO[bytes], size: int) -> None:
    """In small steps, since an archive unpacks what it skips."""
    for position in (*range(0, size, 1 << 20), size):
        file.seek(position)
