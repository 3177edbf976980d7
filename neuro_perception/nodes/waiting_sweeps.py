"""Sweeps whose calibration has not come yet. TF often arrives after the sweep that it is for."""

from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from neuro_perception.errors import InputError
from neuro_perception.nodes.depth.statistics import Statistics
from neuro_perception.sensors.transforms import TOLERANCE_NS

PATIENCE_S = 0.5
MAX_SWEEPS = 8
T = TypeVar("T")


class WaitingSweeps:
    """Oldest first. Each sweep that leaves unused is counted."""

    def __init__(self, statistics: Statistics, takes_all: bool = False) -> None:
        self._statistics, self._takes_all = statistics, takes_all
        self._sweeps: deque[tuple[Any, float]] = deque()

    def overdue(self, now: float) -> Any:
        """The header of a sweep that has waited too long, or None."""
        return self._sweeps[0][0].header if self._sweeps and self._is_overdue(0, now) else None

    def add(self, msg: Any, arrival: float) -> None:
        self._drop(len(self._sweeps) + 1 - MAX_SWEEPS, "unusable")
        self._sweeps.append((msg, arrival))

    def clear(self) -> None:
        self._drop(len(self._sweeps), "unusable")

    def take(self, calibrate: Callable[[Any, int], T], now: float) -> tuple[Any, float, T] | None:
        """The newest that can be calibrated (oldest, if `takes_all`), its arrival and calibration.

        `calibrate` takes a header and a tolerance. A nearby pose serves only once the exact one
        has failed to come.
        """
        sweeps = list(enumerate(self._sweeps))
        for index, (msg, _) in sweeps if self._takes_all else reversed(sweeps):
            try:
                found = calibrate(msg.header, TOLERANCE_NS if self._is_overdue(index, now) else 0)
            except InputError:
                continue  # The next report names the cause, if it lasts.
            self._drop(index, "skipped")
            return *self._sweeps.popleft(), found
        return None

    def _is_overdue(self, index: int, now: float) -> bool:
        return now - self._sweeps[index][1] > PATIENCE_S or len(self._sweeps) - index == MAX_SWEEPS

    def _drop(self, count: int, reason: str) -> None:
        for _ in range(count):
            self._sweeps.popleft()
            self._statistics.count(reason)
