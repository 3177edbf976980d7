"""What both senses keep track of as a recording goes by."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from neuro_perception.errors import without_figures

JUMP_NS = 500_000_000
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
