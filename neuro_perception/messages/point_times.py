"""When each point of a cloud was measured. The values must tell their unit and origin."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.sensors.sweep import PointTimes

TIME_NAMES = ("t", "time", "timestamp", "time_stamp", "offset_time", "time_offset")
MAX_SPAN_S = 0.6
_MAX_LEAD_S = 0.15  # Between the stamp and the nearest point, as in a cloud cut to one sector.
_MAX_POINT_RATE = 6e6
_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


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
