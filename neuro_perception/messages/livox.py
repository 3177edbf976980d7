"""Livox's `CustomMsg`, read from its serialised bytes: an object a point would be too slow."""

from functools import partial

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.messages.fields import Fields
from neuro_perception.messages.point_times import point_times
from neuro_perception.sensors.sweep import Sweep, check_point_count

LIVOX_TYPES = tuple(
    f"{package}/msg/CustomMsg"
    for package in ("livox_ros_driver2", "livox_ros_driver", "livox_interfaces")
)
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
    return Sweep(points, stamp_ns, frame_id, read_times=times, is_repeating=False)
