"""A time that choices can rest on, also on a busy machine."""

import time
from collections.abc import Callable


def least_milliseconds(call: Callable[[], object], seconds: float = 0.15) -> float:
    """The quickest of at least three calls, and of as many as fit into `seconds`."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)
