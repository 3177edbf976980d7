"""Files that hold one sweep each."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.recordings.folders import counting_order, files_in
from neuro_perception.sensors.sweep import MAX_POINTS, Sweep, check_point_count

_SUFFIXES = (".bin", ".npy", ".npz")
_METRES_PER_STEP = 0.004
_MAX_ARCHIVE_BYTES = 64 * MAX_POINTS
_DAMAGE = (ValueError, TypeError, EOFError, RuntimeError, MemoryError, SyntaxError, TokenError)


def sweep_files(path: Path) -> list[Path]:
    """The sweep files that `path` is or holds."""
    if path.is_dir():
        return sorted(files_in(path, *_SUFFIXES), key=counting_order)
    return [path] if path.suffix.lower() in _SUFFIXES else []


def load_sweep(path: Path) -> Sweep:
    """Read a `.bin`, `.npy` or `.npz` sweep. Nothing is ever unpickled."""
    try:
        if path.suffix.lower() == ".bin":
            return _load_bin(path)
        if path.suffix.lower() == ".npz":
            return _load_archive(path)
        return _sweep(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a usable sweep: {error}") from error


def _load_bin(path: Path) -> Sweep:
    has_ring = path.name.endswith(".pcd.bin")  # nuScenes adds it to KITTI's four values.
    columns = 5 if has_ring else 4
    size = path.stat().st_size
    if size % (4 * columns):
        raise InputError(
            f"its {size:,} bytes are not whole points of {columns} float32 values: is it truncated?"
        )
    check_point_count(size // (4 * columns))
    values = np.fromfile(path, "<f4").reshape(-1, columns)
    return _sweep(values, values[:, 4] if has_ring else None)


def _load_archive(path: Path) -> Sweep:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_ARCHIVE_BYTES:
            raise InputError(f"it unpacks to more than {_MAX_ARCHIVE_BYTES:,} bytes")
    with np.load(path, allow_pickle=False) as arrays:
        if "points" in arrays:
            return _sweep(arrays["points"], arrays.get("ring"))
        if "steps" not in arrays or "ring_sizes" not in arrays:
            raise InputError(
                f"it needs `points`, or `steps` and `ring_sizes`, but holds {list(arrays)}"
            )
        steps, sizes = arrays["steps"], arrays["ring_sizes"]
    if steps.ndim != 2 or len(steps) != 3 or steps.dtype.kind != "i":
        raise InputError(f"steps must be (3, N) integers, not {steps.shape} {steps.dtype}")
    count = steps.shape[1]
    check_point_count(count)
    if sizes.ndim != 1 or ((sizes < 0) | (sizes > count)).any() or sizes.sum() != count:
        raise InputError(f"ring_sizes do not add up to its {count:,} points")
    points = np.cumsum(steps, axis=1, dtype=np.int16).T * _METRES_PER_STEP
    return _sweep(points, np.repeat(np.arange(len(sizes)), sizes.astype(np.intp)))


def _sweep(points: Any, ring: Any = None) -> Sweep:
    if points.ndim != 2 or not 3 <= points.shape[1] <= 16 or points.dtype.kind != "f":
        raise InputError(
            f"points must be floats, a row each, x y z first; not {points.shape} {points.dtype}"
        )
    check_point_count(len(points))
    if ring is not None and ring.shape != (len(points),):
        raise InputError(f"ring has shape {ring.shape}, but there are {len(points):,} points")
    with np.errstate(over="ignore", invalid="ignore"):
        xyz = np.array(points[:, :3], dtype=np.float32, order="C")
        return Sweep(xyz, ring=None if ring is None else ring.astype(np.int32))
