"""What both senses keep track of as a recording goes by."""

import contextlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from neuro_perception.depth.sync.clocks import JUMP_NS
from neuro_perception.errors import without_figures

_MAX_REASONS = 30


class Elapsed:
    """Seconds since the first stamp. They stand still when a recording's time jumps back."""

    def __init__(self) -> None:
        self.first_ns: int | None = None
        self._last_ns = self._elapsed_ns = 0

    @property
    def seconds(self) -> float:
        return self._elapsed_ns / 1e9

    def move_to(self, stamp_ns: int) -> None:
        if self.first_ns is None:
            self.first_ns = self._last_ns = stamp_ns
        self._elapsed_ns += max(stamp_ns - self._last_ns, 0)
        self._last_ns = stamp_ns

    def of(self, stamp_ns: int) -> float:
        """For a stamp close to the present one."""
        return round(self.seconds + (stamp_ns - self._last_ns) / 1e9, 3)


def with_loop_counts(stamps_ns: Iterator[int]) -> Iterator[tuple[int, int]]:
    """Keys that keep rising when a looped recording's time jumps back."""
    loops = last_ns = 0
    for stamp_ns in stamps_ns:
        loops, last_ns = loops + (stamp_ns < last_ns - JUMP_NS), stamp_ns
        yield loops, stamp_ns


class Skips:
    """What was left out, counted by reason. Reasons that differ only in figures are one."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], dict[str, Any]] = {}

    def add(self, what: str, reason: str, first: str = "", count: int = 1) -> None:
        key = what, without_figures(reason)
        if key not in self._entries and len(self._entries) >= _MAX_REASONS:
            key = what, (reason := "other reasons")
        entry = {"what": what, "count": 0, "reason": reason, "first": first}
        self._entries.setdefault(key, entry)["count"] += count

    def listed(self) -> list[dict[str, Any]]:
        return list(self._entries.values())


class Apart:
    """The time spent on scores and pictures, which a vehicle does not spend."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - start


_BINS_A_DOUBLING = 32
_SHORTEST_MS = 1e-3
_NOT_TIMED = "image", "pictures"


class Histogram:
    """Percentiles are good to 1%."""

    def __init__(self) -> None:
        self._bins, self._total_ms, self._longest_ms = Counter[int](), 0.0, 0.0

    def add(self, ms: float) -> None:
        self._bins[round(_BINS_A_DOUBLING * math.log2(max(ms, _SHORTEST_MS)))] += 1
        self._total_ms, self._longest_ms = self._total_ms + ms, max(self._longest_ms, ms)

    def summary(self) -> dict[str, float]:
        figures = {f"p{percent}": self._percentile(percent) for percent in (50, 99)}
        figures |= {"mean": self._total_ms / self._bins.total(), "max": self._longest_ms}
        return {name: round(ms, 3) for name, ms in figures.items()}

    def _percentile(self, percent: int) -> float:
        left = self._bins.total() * percent / 100
        for index in sorted(self._bins):
            if (left := left - self._bins[index]) <= 0:
                break
        return min(math.pow(2, index / _BINS_A_DOUBLING), self._longest_ms)


class Stopwatch:
    """Each lap runs from the last, or from `start`. A stage's laps add up until `close`."""

    def __init__(self) -> None:
        self._stages: dict[str, Histogram] = defaultdict(Histogram)
        self._open: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def start(self) -> None:
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        last, self._last = self._last, time.perf_counter()
        if stage == "window":
            self.close()
        elif stage not in _NOT_TIMED:
            self._open[stage] += 1e3 * (self._last - last)

    def close(self, with_total: bool = False) -> None:
        """A sweep or a window has ended."""
        if with_total:
            self._open["total"] = sum(self._open.values())
        for stage, ms in self._open.items():
            self._stages[stage].add(ms)
        self._open.clear()

    def summary(self) -> dict[str, dict[str, float]]:
        self.close()
        return {stage: histogram.summary() for stage, histogram in self._stages.items()}
