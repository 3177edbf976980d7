"""The arrays and attributes of an HDF5 file, read a block of rows at a time."""

import contextlib
import copy
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 - registers Blosc, Zstandard and others, which data sets use
from numpy.typing import NDArray

from neuro_perception.errors import InputError

_MAX_OBJECTS = 1 << 17  # Some data sets keep each image apart.
_MAX_CHUNK_BYTES = 256 << 20
_MAX_ROW_BYTES = 1024
_PROPHESEE_FILTER = 0x8ECF


class Hdf5Array:
    """One dataset."""

    def __init__(self, path: Path, dataset: Any) -> None:
        self._path = path
        self._name: str = dataset.name
        self._axis = 0
        self.shape: tuple[int, ...] = dataset.shape or ()
        self.dtype = dataset.dtype

    def transposed(self) -> "Hdf5Array":
        """The same values, with rows for columns."""
        other = copy.copy(self)
        other.shape = self.shape[::-1]
        other._axis = 1 - self._axis
        return other

    def blocks(self, rows: int) -> Iterator[NDArray[Any]]:
        """For an array of up to two dimensions."""
        with _opened(self._path) as file:
            dataset = file[self._name]
            chunks = self._checked_chunks(dataset)
            if not self.shape:
                yield dataset[...].reshape(1)
                return
            # Whole chunks, or each would be unpacked again for every block in it.
            step = rows * math.ceil(chunks[self._axis] / rows) if chunks else rows
            for first in range(0, self.shape[0], step):
                part = slice(first, first + step)
                values = dataset[:, part].T if self._axis else dataset[part]
                yield from (values[at : at + rows] for at in range(0, len(values), rows))

    def _checked_chunks(self, dataset: Any) -> tuple[int, ...]:
        name, chunks, plan = self._name, dataset.chunks or (), dataset.id.get_create_plist()
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if dataset.is_virtual or dataset.external:
            raise InputError(f"{name} lies in other files: join them with h5repack")
        if row_bytes > _MAX_ROW_BYTES:
            raise InputError(f"a row of {name} is over the limit of {_MAX_ROW_BYTES:,} bytes")
        for code in (plan.get_filter(index)[0] for index in range(plan.get_nfilters())):
            if code == _PROPHESEE_FILTER and not h5py.h5z.filter_avail(code):
                raise InputError(
                    f"{name} needs Prophesee's ECF codec: set HDF5_PLUGIN_PATH, or use the RAW file"
                )
        if chunks:
            largest = max(math.prod(chunks) * self.dtype.itemsize, chunks[self._axis] * row_bytes)
            if largest > _MAX_CHUNK_BYTES:
                raise InputError(f"a chunk of {name} is over {_MAX_CHUNK_BYTES:,} bytes")
            needed = math.prod(-(-a // b) for a, b in zip(dataset.shape, chunks, strict=True))
            is_stored = dataset.id.get_num_chunks() >= needed
        else:
            size = min(dataset.id.get_storage_size(), self._path.stat().st_size)
            is_stored = size >= math.prod(self.shape) * self.dtype.itemsize
        if not is_stored:  # HDF5 would make up zeros for the rest.
            raise InputError(f"{name} claims {self.shape[0]:,} rows, more than the file holds")
        return chunks


def hdf5_arrays(path: Path) -> dict[str, Hdf5Array]:
    """The datasets of up to two dimensions, by path. Links to other files are not followed."""
    arrays: dict[str, Hdf5Array] = {}
    count = 0

    def visit(name: str, item: Any) -> None:
        nonlocal count
        if (count := count + 1) > _MAX_OBJECTS:
            raise InputError(f"it has more than the limit of {_MAX_OBJECTS:,} objects")
        if isinstance(item, h5py.Dataset) and isinstance(name, str) and item.ndim <= 2:
            arrays[name] = Hdf5Array(path, item)

    with _opened(path) as file:
        file.visititems(visit)
    return arrays


def hdf5_attributes(path: Path, name: str, keys: tuple[str, ...]) -> dict[str, Any]:
    """Those of an object, and of the groups above it. The nearest wins."""
    parts = name.split("/")
    with _opened(path) as file:
        places = [file["/" + "/".join(parts[:depth])].attrs for depth in range(len(parts) + 1)]
        return {key: place[key] for place in places for key in keys if key in place}


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with h5py.File(path, "r", rdcc_nbytes=0) as file:
            yield file
    except InputError:
        raise
    except Exception as error:  # The library raises errors of every kind on damaged bytes.
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"it is no HDF5 file, or is truncated or damaged ({cause})") from error
