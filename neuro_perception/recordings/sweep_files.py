"""Files that hold one sweep each."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import AUTO, SweepFileConfig
from neuro_perception.recordings.folders import counting_order, files_in
from neuro_perception.recordings.numpy_files import damage_named
from neuro_perception.recordings.points.clouds import MAX_BYTES, read_pcd, read_ply
from neuro_perception.recordings.points.headerless import read_headerless, usual_layout
from neuro_perception.sensors.sweep import Sweep, check_point_count

SUFFIXES = (".bin", ".npy", ".npz", ".pcd", ".ply")
_DEFAULTS = SweepFileConfig()
_METRES_PER_STEP = 0.004
_METRES = {AUTO: 1.0, "m": 1.0, "cm": 0.01, "mm": 0.001}
_MAX_TYPICAL_RANGE = 150.0  # Metres. Of any LiDAR on a vehicle, most returns are far nearer.
_KITTI_FOLDERS = "velodyne", "velodyne_points/data"  # Whose layout is documented.
_RING_NAMES = "ring", "channel"


def sweep_files(path: Path) -> list[Path]:
    """The sweep files that `path` is or holds."""
    if path.is_dir():
        return sorted(files_in(path, *SUFFIXES), key=counting_order)
    return [path] if path.suffix.lower() in SUFFIXES else []


def load_sweep(
    path: Path, config: SweepFileConfig = _DEFAULTS, notes: Notes | None = None
) -> Sweep:
    """Read a file with one of the `SUFFIXES`. Nothing is ever unpickled."""
    try:
        with damage_named():
            return _in_metres(_load(path, config, notes), config.length_unit)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path} is not a usable sweep: {error}") from error


def _load(path: Path, config: SweepFileConfig, notes: Notes | None) -> Sweep:
    match path.suffix.lower():
        case ".bin":
            return _load_bin(path, config, notes)
        case ".npz":
            return _load_archive(path)
        case ".pcd":
            return _sweep(read_pcd(path))
        case ".ply":
            return _sweep(read_ply(path))
    return _sweep(np.lib.format.open_memmap(path, mode="r"))


def _load_bin(path: Path, config: SweepFileConfig, notes: Notes | None) -> Sweep:
    values, layout = read_headerless(path, config)
    is_usual = layout == usual_layout(path)
    is_kitti = is_usual and any(map(path.absolute().parent.match, _KITTI_FOLDERS))
    if notes and not config.values_per_point and not is_kitti:
        notes.remark(
            f".bin sweeps have no header; they are read as {layout}, x y z first "
            "(--values-per-point and --value-type set another layout)"
        )
    return _sweep(values, values[:, 4] if is_usual and layout.values == 5 else None)


def _load_archive(path: Path) -> Sweep:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than {MAX_BYTES:,} bytes")
    with np.load(path, allow_pickle=False) as arrays:
        for name in ("points", "xyz"):
            if name in arrays:
                return _sweep(arrays[name], arrays.get("ring"), arrays.get("intensity"))
        if "steps" not in arrays or "ring_sizes" not in arrays:
            raise InputError(
                f"it needs `points`, `xyz`, or `steps` and `ring_sizes`, but holds {list(arrays)}"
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


def _sweep(points: Any, ring: Any = None, intensity: Any = None) -> Sweep:
    if points.dtype.names:
        points, ring = _from_fields(points, ring)
    if points.ndim != 2 or not 3 <= points.shape[1] <= 16 or points.dtype.kind != "f":
        raise InputError(
            f"points must be floats, a row each, x y z first; not {points.shape} {points.dtype}"
        )
    check_point_count(len(points))
    for name, values in (("ring", ring), ("intensity", intensity)):
        if values is not None and values.shape != (len(points),):
            raise InputError(
                f"{name} has shape {values.shape}, but there are {len(points):,} points"
            )
    intensity = points[:, 3] if intensity is None and points.shape[1] > 3 else intensity
    with np.errstate(over="ignore", invalid="ignore"):
        return Sweep(
            np.array(points[:, :3], dtype=np.float32, order="C"),
            ring=None if ring is None else ring.astype(np.int32),
            intensity=None if intensity is None else np.array(intensity, np.float32),
        )


def _from_fields(records: Any, ring: Any) -> tuple[Any, Any]:
    check_point_count(records.size)
    fields = {name.lower().removeprefix("scalar_"): name for name in records.dtype.names}
    if missing := [name for name in "xyz" if name not in fields]:
        present = ", ".join(records.dtype.names[:20])
        raise InputError(f"it has no field {', '.join(missing)}; its fields are: {present}")
    rings = (records[fields[name]].reshape(-1) for name in _RING_NAMES if name in fields)
    names = [*"xyz", *[name for name in ("intensity", "reflectivity") if name in fields][:1]]
    with np.errstate(over="ignore", invalid="ignore"):
        columns = [records[fields[name]].astype(np.float32).reshape(-1) for name in names]
    return np.stack(columns, axis=1), next(rings, ring)


def _in_metres(sweep: Sweep, unit: str) -> Sweep:
    points = sweep.points
    if _METRES[unit] != 1:
        points *= np.float32(_METRES[unit])
    if unit != AUTO:
        return sweep
    with np.errstate(all="ignore"):
        ranges = np.linalg.norm(points[:: max(len(points) // 1000, 1) | 1], axis=1)
        ranges = ranges[np.isfinite(ranges) & (ranges > 0)]
    if len(ranges) and (typical := float(np.median(ranges))) > _MAX_TYPICAL_RANGE:
        raise InputError(
            f"half of its points are over {typical:,.0f} m away. If they are in millimetres or "
            "centimetres, give --length-unit mm or cm; they must be in the LiDAR's own frame"
        )
    return sweep
