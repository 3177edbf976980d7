"""The unit of a column of event times.

An edge that crosses a pixel makes it fire several times, some 0.1 to 40 ms apart, whatever the
sensor's size and rate. Units are a factor of 1,000 apart, so that gap tells them apart.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.sensors.events import MAX_TIME_US

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_WORDS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_PREFIXES = {"s": "", "ms": "m|milli", "us": "u|µ|μ|micro", "ns": "n|nano"}
_SENSIBLE_GAP_US = 25, 100_000
_LEAST_GAPS, _LEAST_PIXELS = 1000, 100
_BURSTY = 3  # Times sooner than by chance.


def unit_in(name: str, whole: bool = False) -> str:
    """The unit that ends a column's name, as in `t_us` or `Time (sec)`; or nothing."""
    before = r"[ _(\[]*(?:in )?" if whole else r"(?:.*[ _(\[]|t(?!s$)|ts|time|timestamp)"
    for unit, prefixes in _PREFIXES.items():
        pattern = rf"{before}(?:{prefixes})(?:s|secs?|seconds?)[)\]]?"
        if re.fullmatch(pattern, name.strip().lower()) and not name.lower().endswith("stamps"):
            return unit if name.lower() != "times" else ""
    return ""


def guess_unit(t: NDArray[Any], x: NDArray[Any], y: NDArray[Any]) -> tuple[str, str]:
    """The unit of the first events' times, and a remark that says so."""
    usual = _usual_unit(t)
    pixels = np.rint(x) + 65536 * np.rint(y)
    gap = _repeat_gap(t, pixels)
    shortest, longest = _SENSIBLE_GAP_US
    gap_us = gap * MICROSECONDS[usual]
    # Sparse noise is slow too, but it is neither bursty nor timed in whole milliseconds.
    is_too_slow = gap_us > longest and (
        _is_in_milliseconds(t * MICROSECONDS[usual])
        or _repeat_gap(t, np.random.default_rng(0).permutation(pixels)) > _BURSTY * gap
    )
    if not (is_too_slow or 0 < gap_us < shortest):
        return usual, f"gives no unit of time; {_WORDS[usual]} are taken (--time-unit sets another)"
    cause = f"in {_WORDS[usual]}, its pixels would fire in bursts {gap_us / 1e6:.2g} s apart"
    units = [unit for unit, scale in MICROSECONDS.items() if shortest <= gap * scale <= longest]
    if len(units) != 1:
        raise InputError(f"its unit of time is unclear, since {cause}: give --time-unit")
    return units[0], (
        f"gives no unit of time; {_WORDS[units[0]]} are taken, since {cause} "
        "(--time-unit sets another)"
    )


def _usual_unit(t: NDArray[Any]) -> str:
    if np.count_nonzero(t % 1) > len(t) / 2:
        return "s"
    return "ns" if np.count_nonzero(t > MAX_TIME_US) > len(t) / 2 else "us"


def _repeat_gap(t: NDArray[Any], pixels: NDArray[Any]) -> float:
    """The lower quartile of the times between one pixel's events; 0 if too few tell."""
    order = np.lexsort((t, pixels))
    gaps, is_same = np.diff(t[order]), np.diff(pixels[order]) == 0
    gaps = gaps[is_same & (gaps > 0)]
    if len(gaps) < _LEAST_GAPS or np.count_nonzero(~is_same) < _LEAST_PIXELS:
        return 0.0
    return float(np.quantile(gaps, 0.25))


def _is_in_milliseconds(times_us: NDArray[Any]) -> bool:
    steps = np.diff(times_us) / 1000
    steps = steps[steps != 0]
    return bool(np.mean(np.abs(steps - np.rint(steps)) < 1e-3) > 0.99)
