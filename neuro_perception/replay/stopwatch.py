"""Times by stage, in bounded memory."""

import math
import time
from collections import Counter, defaultdict

_BINS_A_DOUBLING = 32
_SHORTEST_MS = 1e-3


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
    """Each lap runs from the last, or from `start`."""

    def __init__(self) -> None:
        self._stages: dict[str, Histogram] = defaultdict(Histogram)
        self._started = self._last = time.perf_counter()

    def start(self) -> None:
        self._started = self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        last, self._last = self._last, time.perf_counter()
        self._stages[stage].add(1e3 * (self._last - last))

    def total(self) -> None:
        """Count the laps since `start` together."""
        self._stages["total"].add(1e3 * (self._last - self._started))

    def summary(self) -> dict[str, dict[str, float]]:
        return {stage: histogram.summary() for stage, histogram in self._stages.items()}
