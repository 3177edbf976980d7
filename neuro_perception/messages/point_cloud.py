"""`sensor_msgs/PointCloud2` and Livox's `CustomMsg`, to and from `Sweep`, with point times."""

import contextlib
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.messages.fields import Fields, stamp_ns
from neuro_perception.sensors.picture import Pixels
from neuro_perception.sensors.sweep import PointTimes, Sweep, check_point_count

TIME_NAMES = ("t", "time", "timestamp", "time_stamp", "offset_time", "time_offset")
MAX_SPAN_S = 0.6
_MAX_LEAD_S = 0.15  # Between the stamp and the nearest point, as in a cloud cut to one sector.
_MAX_POINT_RATE = 6e6
_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
LIVOX_TYPES = tuple(
    f"{package}/msg/CustomMsg"
    for package in ("livox_ros_driver2", "livox_ros_driver", "livox_interfaces")
)
POINT_TYPES = CLOUD_TYPE, *LIVOX_TYPES
_FLOAT32, _FLOAT64 = 7, 8
_DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", _FLOAT32: "f4", _FLOAT64: "f8"}
_RING_NAMES = ("ring", "channel")
_INTENSITY_NAMES = ("intensity", "reflectivity", "i")


def point_times(
    name: str, field: NDArray[Any], points: NDArray[np.float32], stamp_ns: int
) -> PointTimes | None:
    """The times in a field, or None if it holds the same one throughout."""
    with np.errstate(invalid="ignore"):
        values, x = field.astype(np.float64).reshape(-1), points[:, 0]
        known = values[np.isfinite(values + x) & (x != 0)]  # Missing returns hold anything.
    if not known.size or (first := float(known.min())) == (last := float(known.max())):
        return None
    shortest_s = min(len(known) / _MAX_POINT_RATE, 0.01)
    units = [unit for unit in _UNITS if shortest_s <= (last - first) * _UNITS[unit] <= MAX_SPAN_S]
    if not units:
        raise InputError(
            f"the point times in {name!r} span {last - first:.3g}, which in no unit is one sweep "
            f"of at most {MAX_SPAN_S} s"
        )

    def lead_s(reading: tuple[str, float]) -> float:
        scale, origin = _UNITS[reading[0]], reading[1]
        return max(first * scale - origin, origin - last * scale, 0.0)

    # Only a sliver of a sweep fits two units. Drivers count whole nanoseconds, or else seconds.
    relative = [(units[0 if field.dtype.kind == "f" else -1], 0.0)]
    absolute = [(unit, stamp_ns / 1e9) for unit in units]
    # Just after a boot both origins fit. Absolute times come as float64.
    readings = absolute + relative if field.dtype.itemsize == 8 else relative + absolute
    unit, origin = reading = min(readings, key=lead_s)
    if lead_s(reading) > _MAX_LEAD_S:
        offset_s = first * _UNITS[units[0]] - stamp_ns / 1e9
        raise InputError(
            f"the point times in {name!r} are {offset_s:+.1f} s from the cloud's stamp: "
            "they are on another clock"
        )
    seconds = np.fmin(np.fmax(values, first), last) * _UNITS[unit] - origin
    meaning = f"{name}: {unit}, {'absolute' if origin else 'from the stamp'}"
    return PointTimes(seconds.astype(np.float32), meaning)


def cloud_fields(points: NDArray[np.float32], colours: Pixels | None = None) -> dict[str, Any]:
    """Lay out an (N, 4) array of finite x, y, z and confidence as an unorganised cloud."""
    if points.ndim != 2 or points.shape[1] != 4:
        raise InputError(f"a cloud takes an (N, 4) array, not one of shape {points.shape}")
    names = ["x", "y", "z", "confidence"]
    if colours is not None:  # PCL and RViz read a float32 `rgb` whose bytes are blue, green, red.
        names.append("rgb")
        packed = np.zeros((len(points), 4), np.uint8)
        for channel in range(3):
            packed[:, 2 - channel] = colours[:, channel]
        points = np.concatenate([points.astype("<f4", copy=False), packed.view("<f4")], axis=1)
    data = np.ascontiguousarray(points, dtype="<f4").reshape(-1).view(np.uint8)
    fields = [
        {"name": name, "offset": 4 * index, "datatype": _FLOAT32, "count": 1}
        for index, name in enumerate(names)
    ]
    layout = {"height": 1, "width": len(points), "point_step": 4 * len(names), "is_dense": True}
    return layout | {"fields": fields, "row_step": len(data), "data": data}


def sweep_from_cloud(msg: Any) -> Sweep:
    """Every point of a cloud, in the message's order. An empty cloud gives an empty sweep.

    Where the layout allows, `points` is a view into `msg.data`, strided and perhaps unaligned.
    """
    stamp, frame_id = stamp_ns(msg.header.stamp), msg.header.frame_id
    count = int(msg.height) * int(msg.width)
    check_point_count(count)
    if count == 0:
        return Sweep(np.empty((0, 3), np.float32), stamp, frame_id)
    grid = _PointGrid(msg)
    points = _coordinates(grid)
    # A Livox numbers its few lasers in `line`, but each of them wanders over the whole view.
    is_livox = "line" in grid.fields and not grid.fields.keys() & _RING_NAMES
    ring, times = None if is_livox else _rings(grid), partial(_times, grid, points, stamp)
    return Sweep(points, stamp, frame_id, ring, times, not is_livox, _intensity(grid))


class _PointGrid:
    """A cloud's bytes, checked against its header."""

    def __init__(self, msg: Any) -> None:
        self.height, self.width = int(msg.height), int(msg.width)
        self.fields = {field.name: field for field in msg.fields}
        self._order = ">" if msg.is_bigendian else "<"
        self._data = np.frombuffer(
            bytes(msg.data) if isinstance(msg.data, list) else msg.data, np.uint8
        )
        self._point_step = int(msg.point_step)
        packed = self.width * self._point_step
        # Drivers often leave row_step at 0 or stale, so it counts only where it can matter.
        is_packed = self.height == 1 or self._data.size == self.height * packed
        self._row_step = packed if is_packed else int(msg.row_step) or packed
        if self._row_step < packed:
            raise InputError(
                f"the cloud's row_step is {self._row_step}, "
                f"less than {self.width} points of {self._point_step} bytes"
            )
        needed = (self.height - 1) * self._row_step + packed
        if self._data.size < needed:
            raise InputError(
                f"the cloud's data has {self._data.size:,} bytes, but its header needs "
                f"{needed:,} for {self.width} x {self.height} points of {self._point_step} bytes"
            )

    def values(self, name: str, run: int = 1) -> NDArray[Any]:
        """A (height, width, run) view of a field, and of the like values that follow it."""
        field = self.fields[name]
        dtype = np.dtype(self._order + _DATATYPES[field.datatype])
        if field.offset + run * dtype.itemsize > self._point_step:
            raise InputError(
                f"the cloud's field {name!r} at offset {field.offset} "
                f"does not fit its point_step of {self._point_step}"
            )
        strides = self._row_step, self._point_step, dtype.itemsize
        return np.ndarray((self.height, self.width, run), dtype, self._data, field.offset, strides)


def _coordinates(grid: _PointGrid) -> NDArray[np.float32]:
    if missing := [name for name in "xyz" if name not in grid.fields]:
        present = ", ".join(list(grid.fields)[:20]) or "none"
        raise InputError(f"the cloud has no field {', '.join(missing)}; its fields are: {present}")
    layout = [(grid.fields[name].datatype, grid.fields[name].offset) for name in "xyz"]
    for name, (datatype, _) in zip("xyz", layout, strict=True):
        if datatype not in (_FLOAT32, _FLOAT64):
            raise InputError(
                f"the cloud's field {name!r} has datatype {datatype}; "
                "coordinates must be FLOAT32 (7) or FLOAT64 (8), in metres"
            )
    columns = [grid.values(name) for name in "xyz"]
    if layout == [(_FLOAT32, layout[0][1] + step) for step in (0, 4, 8)]:
        points = grid.values("x", run=3)
    else:
        points = np.concatenate(columns, axis=2)
    with np.errstate(over="ignore", invalid="ignore"):
        return points.reshape(-1, 3).astype(np.float32, copy=False)


def _times(grid: _PointGrid, points: NDArray[np.float32], stamp: int) -> PointTimes | None:
    for name in TIME_NAMES:
        if name in grid.fields and grid.fields[name].datatype in _DATATYPES:
            return point_times(name, grid.values(name), points, stamp)
    return None


def _intensity(grid: _PointGrid) -> NDArray[Any] | None:
    """Depth needs none, so a field that cannot be read is no fault."""
    for name in _INTENSITY_NAMES:
        if name in grid.fields and grid.fields[name].datatype in _DATATYPES:
            with contextlib.suppress(InputError):
                return grid.values(name).reshape(-1)
    return None


def _rings(grid: _PointGrid) -> NDArray[np.int32] | None:
    for name in _RING_NAMES:
        if name in grid.fields and grid.fields[name].datatype in _DATATYPES:
            with np.errstate(invalid="ignore"):
                return grid.values(name).astype(np.int32).reshape(-1)
    if min(grid.height, grid.width) == 1:
        return None
    # Ouster puts beams in rows and Velodyne in columns; either has fewer beams than firings.
    if grid.height <= grid.width:
        return np.repeat(np.arange(grid.height, dtype=np.int32), grid.width)
    return np.tile(np.arange(grid.width, dtype=np.int32), grid.height)


_POINT_BYTES = 19  # offset_time, x, y, z, reflectivity, tag, line


def sweep_from_livox(data: bytes, *, ros1: bool = False) -> Sweep:
    """Offsets count from the header's stamp: drivers set it to `timebase`, and tools that mend a
    clock change only the header."""
    fields = Fields(data, ros1)
    stamp_ns, frame_id = fields.header()
    fields.read("Q")  # timebase
    fields.read("I")  # point_num, which filters leave stale
    fields.take(4)  # lidar_id and three reserved bytes
    (count,) = fields.read("I")
    check_point_count(count)
    if not count:
        return Sweep(np.empty((0, 3), np.float32), stamp_ns, frame_id, is_repeating=False)
    step = _POINT_BYTES if ros1 else _POINT_BYTES + 1
    records = fields.take((count - 1) * step + _POINT_BYTES)
    if fields.left > 3:  # DDS pads to four bytes.
        raise InputError("the CustomMsg is longer than its points: its fields are not Livox's")
    points = np.ndarray((count, 3), "<f4", records, 4, (step, 4)).copy()
    offsets = np.ndarray(count, "<u4", records, 0, (step,))
    times = partial(point_times, "offset_time", offsets, points, stamp_ns)
    reflectivity = np.ndarray(count, "u1", records, 16, (step,))
    return Sweep(
        points, stamp_ns, frame_id, read_times=times, is_repeating=False, intensity=reflectivity
    )
