"""Times that choices can rest on, also on a busy machine."""

import statistics
import time
from collections.abc import Callable

Call = Callable[[], object]


def least_milliseconds(call: Call, seconds: float = 0.15) -> float:
    """The quickest of at least three calls, and of as many as fit into `seconds`."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        times.append(_seconds(call, time.perf_counter))
    return 1e3 * min(times)


def time_ratio(call: Call, yardstick: Call, seconds: float = 0.3) -> float:
    """One's time over the other's, on one thread. They take turns, so that drift cancels."""
    pairs: list[list[float]] = []
    while len(pairs) < 3 or sum(map(sum, pairs)) < seconds:
        pairs.append([_seconds(each, time.thread_time) for each in (call, yardstick)])
    return statistics.median(own / other for own, other in pairs)


def _seconds(call: Call, clock: Callable[[], float]) -> float:
    start = clock()
    call()
    return max(clock() - start, 1e-9)
