"""Times that choices can rest on, and the times of a pipeline's stages."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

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


_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def end_stage(stage: str) -> None:
    """A stage has just ended."""
    if listener := _listener.get():
        listener(stage)


@contextlib.contextmanager
def timing_stages(listener: Callable[[str], None]) -> Iterator[None]:
    """Those of this thread, within the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
