"""`.bin` sweeps: nothing but floats, so the values must tell how many make a point."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.recordings.config import AUTO, SweepFileConfig
from neuro_perception.sensors.sweep import check_point_count

_WIDTHS = range(3, 9)
_WINDOW = 840  # Values: whole points of each of those widths.
_WINDOWS = 12
_ADVICE = (
    "--values-per-point and --value-type set a sweep's layout; "
    "for events, give --encoding and --sensor-size"
)


class Layout(NamedTuple):
    """Of a point."""

    values: int
    type: str

    def __str__(self) -> str:
        return f"{self.values} {self.type} values a point"

    @property
    def dtype(self) -> "np.dtype[Any]":
        return np.dtype(self.type).newbyteorder("<")


def usual_layout(path: Path) -> Layout:
    """KITTI's x, y, z and intensity, to which nuScenes adds the ring."""
    return Layout(5 if path.name.endswith(".pcd.bin") else 4, "float32")


def read_headerless(path: Path, config: SweepFileConfig) -> tuple[NDArray[Any], Layout]:
    """A row for each point, and the layout that was taken."""
    size, usual = path.stat().st_size, usual_layout(path)
    kinds = ["float32", "float64"] if config.value_type == AUTO else [config.value_type]
    for kind in kinds:
        layout = Layout(config.values_per_point or usual.values, kind)
        windows = _windows(path, size, layout.dtype)
        if _are_measurements(windows, layout.values):
            break
    else:
        raise InputError(f"its bytes make no sense as {' or '.join(kinds)} points: {_ADVICE}")
    if not config.values_per_point:
        layout = Layout(_width(windows, usual.values), kind)
    count, rest = divmod(size, layout.values * layout.dtype.itemsize)
    if rest:
        raise InputError(
            f"its {size:,} bytes are not whole points of {layout.values} {kind} values: "
            f"is it truncated? {_ADVICE}"
        )
    check_point_count(count)
    values = np.fromfile(path, layout.dtype, count * layout.values)
    return values.reshape(-1, layout.values), layout


def _windows(path: Path, size: int, dtype: "np.dtype[Any]") -> NDArray[np.float64]:
    """Runs of values from all over the file. One that is too short to judge has none."""
    whole = size // (_WINDOW * dtype.itemsize)
    windows = np.empty((min(whole, _WINDOWS), _WINDOW))
    with path.open("rb") as file, np.errstate(invalid="ignore"):
        for index, window in enumerate(windows):
            file.seek(whole * index // len(windows) * _WINDOW * dtype.itemsize)
            window[:] = np.frombuffer(file.read(_WINDOW * dtype.itemsize), dtype)
    return windows


def _are_measurements(windows: NDArray[np.float64], values: int) -> bool:
    """Other bytes, read as floats, are mostly absurdly large or small.

    A point's later values may be, as a packed colour is; so one layout that fits is enough.
    """
    is_upper = windows[:, 1::2] != 0
    if (is_upper & (windows[:, ::2] == 0)).sum() > 0.7 * is_upper.sum():
        return False  # The lower halves of wider floats.
    size = np.abs(windows)
    is_absurd = np.isfinite(size) & (size > 0) & ((size > 1e8) | (size < 1e-20))
    is_sound = np.isfinite(size) & (size > 0) & ~is_absurd
    return any(
        is_absurd.reshape(-1, width)[:, :3].sum() <= 0.05 * is_sound.reshape(-1, width)[:, :3].sum()
        for width in (_WIDTHS if values in _WIDTHS else (1,))
    )


def _width(windows: NDArray[np.float64], usual: int) -> int:
    """Neighbouring points are alike, column by column, so the values repeat with their width."""
    if not len(windows):
        return usual
    values = np.nan_to_num(windows).clip(-1e8, 1e8)
    is_return = values != 0  # Missing ones can have a rhythm of their own, as second returns do.
    traits = np.stack([values < 0, values % 1 == 0, np.log2(np.abs(values) + 0.1) / 4]) * is_return
    counts = is_return.sum(axis=1, keepdims=True).clip(1)
    traits = (traits - traits.sum(axis=2, keepdims=True) / counts) * is_return
    shares = {}  # Of the traits' variance, that the columns' means explain.
    for width in _WIDTHS:
        sums = traits.reshape(len(traits), len(values), -1, width).sum(axis=2)
        counts = is_return.reshape(len(values), -1, width).sum(axis=1).clip(1)
        shares[width] = (np.square(sums) / counts).sum() / (np.square(traits).sum() + 1e-9)
    # A multiple of the width explains as much, and a little more where lasers take turns.
    best = max(shares, key=lambda width: shares[width])
    if shares[best] < 0.1 or shares[usual] > 0.9 * shares[best]:
        return usual
    return min(w for w in _WIDTHS if best % w == 0 and shares[w] > 0.7 * shares[best])
