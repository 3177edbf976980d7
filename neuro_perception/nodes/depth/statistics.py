"""Counts, rates and latencies of a node, in bounded memory."""

import threading
from collections import deque

import numpy as np

WINDOW_S = 10.0
_MAX_SAMPLES = 1000
_COUNTS = ("received", "completed", "skipped", "unusable")


class Statistics:
    """Safe to call from two threads. Times are seconds on a monotonic clock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.counts = dict.fromkeys(_COUNTS, 0)
        self._counts_before = dict(self.counts)
        self.last_arrival: float | None = None
        self._arrivals: deque[float] = deque(maxlen=_MAX_SAMPLES)
        self._results: deque[tuple[float, float, float]] = deque(maxlen=_MAX_SAMPLES)

    def count(self, name: str) -> None:
        with self._lock:
            self.counts[name] += 1

    def add_arrival(self, now: float) -> None:
        with self._lock:
            self.counts["received"] += 1
            self.last_arrival = now
            self._arrivals.append(now)

    def add_result(self, now: float, latency_ms: float, pipeline_ms: float) -> None:
        with self._lock:
            self.counts["completed"] += 1
            self._results.append((now, latency_ms, pipeline_ms))

    def falls_behind(self) -> bool:
        """Whether over a fifth of the sweeps since the last call were skipped, and not just one."""
        with self._lock:
            before, self._counts_before = self._counts_before, dict(self.counts)
            skipped, received = (self.counts[key] - before[key] for key in ("skipped", "received"))
        return skipped > max(1, received / 5)

    def values(self, now: float) -> dict[str, str]:
        """The counts since the start, and the other figures over the last `WINDOW_S`."""
        with self._lock:
            counts = {name: str(count) for name, count in self.counts.items()}
            arrivals = [at for at in self._arrivals if now - at < WINDOW_S]
            results = [result for result in self._results if now - result[0] < WINDOW_S]
        figures = {
            "input_hz": _rate(arrivals, now),
            "output_hz": _rate([result[0] for result in results], now),
        }
        for column, name in enumerate(("latency_ms", "pipeline_ms"), start=1):
            samples = sorted(result[column] for result in results) or [np.nan]
            for percent in (50, 99):
                figures[f"{name}_p{percent}"] = samples[len(samples) * percent // 100]
        return {name: f"{value:.2f}" for name, value in figures.items()} | counts


def _rate(times: list[float], now: float) -> float:
    if len(times) < 2 or times[-1] == times[0]:
        return 0.0
    # The second term takes over when the stream stops, so that the rate falls.
    return min((len(times) - 1) / (times[-1] - times[0]), len(times) / (now - times[0]))
