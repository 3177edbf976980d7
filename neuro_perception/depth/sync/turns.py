"""Joins clouds that each hold a part of a turn, as simulators and some drivers send them."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuro_perception.sensors.sweep import MAX_POINTS, PointTimes, Sweep

LONGEST_TURN_NS = 250_000_000
_SAMPLES = 2000
_SLACK_DEG = 15.0


class _Part(NamedTuple):
    """A cloud, and the arc of azimuth that it covers."""

    sweep: Sweep
    start_deg: float
    span_deg: float


def _part(sweep: Sweep) -> _Part | None:
    """None for a whole turn, or for a cloud that shows no arc."""
    if not sweep.is_repeating or len(sweep.points) < 50:
        return None
    # Any stride could fall into step with the columns of an organised cloud.
    count = len(sweep.points)
    x, y, _ = sweep.points[(np.arange(min(count, _SAMPLES)) * 1_000_003) % count].T
    with np.errstate(all="ignore"):
        angles = np.sort(np.degrees(np.arctan2(y, x))[np.isfinite(x + y) & ((x != 0) | (y != 0))])
    if len(angles) < 2:
        return None
    gaps = np.diff(angles, prepend=angles[-1] - 360)
    first = int(gaps.argmax())
    span_deg = 360 - float(gaps[first])
    return _Part(sweep, float(angles[first]), span_deg) if span_deg < 360 - 2 * _SLACK_DEG else None


def _goes_on(earlier: _Part | None, later: _Part | None) -> bool:
    """Whether one starts where the other ended, whichever way the LiDAR turns."""
    if not earlier or not later or earlier.sweep.frame_id != later.sweep.frame_id:
        return False
    if not 0 <= later.sweep.stamp_ns - earlier.sweep.stamp_ns < LONGEST_TURN_NS:
        return False
    slack_deg = min(_SLACK_DEG, earlier.span_deg / 3, later.span_deg / 3)
    return any(
        abs(math.remainder(a.start_deg + a.span_deg - b.start_deg, 360)) < slack_deg
        for a, b in ((earlier, later), (later, earlier))
    )


def come_in_parts(sweeps: Iterable[Sweep]) -> int:
    """About how many of these consecutive clouds make a turn; 0 if each stands alone."""
    for earlier, later in pairwise(map(_part, sweeps)):
        if earlier and later and _goes_on(earlier, later):
            return max(math.ceil(2 * (360 - _SLACK_DEG) / (earlier.span_deg + later.span_deg)), 2)
        if not later:
            break
    return 0


class Turns:
    """It holds a cloud back only once clouds are known to come in parts."""

    def __init__(self) -> None:
        self.are_split = False
        self._held: list[_Part] = []
        self._last: _Part | None = None

    def add(self, sweep: Sweep) -> list[Sweep]:
        """The sweeps that are whole now."""
        last, part = self._last, _part(sweep)
        self._last, done = part, []
        if _goes_on(last, part):
            self.are_split = True
        else:
            done = self.flush()
            if last and part and abs(math.remainder(last.start_deg - part.start_deg, 360)) < 5:
                self.are_split = False  # A LiDAR that never looks elsewhere.
        if not (part and self.are_split):
            return [*done, sweep]
        if sum(len(each.sweep.points) for each in (*self._held, part)) > MAX_POINTS:
            done += self.flush()
        self._held.append(part)
        is_whole = sum(each.span_deg for each in self._held) >= 360 - _SLACK_DEG
        is_long = sweep.stamp_ns - self._held[0].sweep.stamp_ns >= LONGEST_TURN_NS
        return done + self.flush() if is_whole or is_long else done

    def flush(self) -> list[Sweep]:
        """What is held, as one sweep with the first part's stamp."""
        parts, self._held = [each.sweep for each in self._held], []
        if len(parts) < 2:
            return parts
        ring, intensity = (
            None if any(each is None for each in values) else np.concatenate(values)
            for values in zip(*((each.ring, each.intensity) for each in parts), strict=True)
        )
        points, first = np.concatenate([each.points for each in parts]), parts[0]
        times = partial(_times, parts)
        return [Sweep(points, first.stamp_ns, first.frame_id, ring, times, True, intensity)]


def _times(parts: Sequence[Sweep]) -> PointTimes:
    """A part without point times counts as measured at its stamp."""
    seconds = [
        (each.times.seconds if each.times else np.zeros(len(each.points), np.float32))
        + np.float32((each.stamp_ns - parts[0].stamp_ns) / 1e9)
        for each in parts
    ]
    meanings = (each.times.meaning for each in parts if each.times)
    return PointTimes(np.concatenate(seconds), next(meanings, "the stamps of a turn's parts"))
