"""A time that choices can rest on, also on a busy machine."""

import time
from collections.abc import Callable


def least_milliseconds(
    call: Callable[[], object], seconds: float = 0.15, clock: Callable[[], float] = time.thread_time
) -> float:
    """The quickest of at least three calls, and of as many as fit into `seconds`.

    The default clock stands still while another process has the core, so it suits one thread only.
    """
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = clock()
        call()
        times.append(clock() - start)
    return 1e3 * min(times)
