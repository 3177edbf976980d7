"""The encodings with one record of fixed size for each event."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.sensors.events import Events, Size, Tally, make_events

LIBCAER = np.dtype([("address", "<u4"), ("t", "<i4")])
_MONO = np.dtype([("dt_ns", "<u4"), ("x", "<u2"), ("y_on", "<u2")])
ROS1_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("sec", "<u4"), ("ns", "<u4"), ("on", "u1")])
_CDR_EVENT = np.dtype(
    {
        "names": ["x", "y", "sec", "ns", "on"],
        "formats": ["<u2", "<u2", "<i4", "<u4", "u1"],
        "offsets": [0, 2, 6, 10, 14],
        "itemsize": 16,
    }
)


def whole_records(data: bytes, dtype: "np.dtype[Any]", tally: Tally) -> NDArray[Any]:
    """The records in `data`. A last one that is cut off is counted."""
    count, rest = divmod(len(data), dtype.itemsize)
    tally["cut_records"] += bool(rest)
    return np.frombuffer(data, dtype, count)


def unwrapped(times: NDArray[Any], bits: int, last: int | None = None) -> NDArray[np.int64]:
    """A counter of so many bits, taken the short way from each value to the next."""
    wide, half = times.astype(np.int64), 1 << (bits - 1)
    start = wide[:1] if last is None else last
    steps = np.diff(wide, prepend=start)
    result: NDArray[np.int64] = start + np.cumsum(((steps + half) & (2 * half - 1)) - half)
    return result


def libcaer_events(address: NDArray[Any], t: NDArray[Any], size: Size, tally: Tally) -> Events:
    """Events from libcaer's addresses, which AEDAT 3.1 shares."""
    return make_events(t, address >> 17, address >> 2 & 0x7FFF, address >> 1 & 1, size, tally)


def decode_libcaer(data: bytes, size: Size, tally: Tally) -> Events:
    """Times are from the packet's time base."""
    records = whole_records(data, LIBCAER, tally)
    return libcaer_events(records["address"], unwrapped(records["t"], 31), size, tally)


def encode_libcaer(events: Events, time_base_us: int) -> bytes:
    """For events within 35 minutes after the time base."""
    records = np.empty(len(events), LIBCAER)
    x, y = events["x"].astype(np.uint32), events["y"].astype(np.uint32)
    records["address"] = x << 17 | y << 2 | events["on"] << 1 | 1  # The last bit means valid.
    records["t"] = events["t"] - time_base_us
    return records.tobytes()


def decode_mono(data: bytes, size: Size, tally: Tally) -> Events:
    """Times are from the packet's time base."""
    records = whole_records(data, _MONO, tally)
    t, y_on = records["dt_ns"].astype(np.int64) // 1000, records["y_on"]
    return make_events(t, records["x"], y_on & 0x7FFF, y_on >> 15, size, tally)


def decode_ros1_array(data: bytes, size: Size, tally: Tally) -> Events:
    """The `Event[]` of a ROS 1 `EventArray`. Times are ROS's."""
    return _array_events(whole_records(data, ROS1_EVENT, tally), size, tally)


def decode_cdr_array(data: bytes, size: Size, tally: Tally) -> Events:
    """The `Event[]` of a ROS 2 `EventArray`. Times are ROS's."""
    # The first event needs no padding before its time, and the last has none after it.
    padded = b"".join([data[:4], b"\0\0", data[4:], b"\0"]) if data else b""
    return _array_events(whole_records(padded, _CDR_EVENT, tally), size, tally)


def _array_events(records: NDArray[Any], size: Size, tally: Tally) -> Events:
    t = records["sec"].astype(np.int64) * 1_000_000 + records["ns"] // 1000
    return make_events(t, records["x"], records["y"], records["on"] != 0, size, tally)
