"""Times contestants in turns, so that a busy spell slows them all alike."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

_RUNS_PER_TURN = 10


class Timing(NamedTuple):
    """Wall-clock milliseconds."""

    median: float
    p99: float


def time_in_turns(calls: Sequence[Callable[[], object]], runs: int, label: str) -> list[Timing]:
    """Each turn starts with a run that is not counted, which warms the caches."""
    seconds: list[list[float]] = [[] for _ in calls]
    for done in tqdm(range(0, runs, _RUNS_PER_TURN), label, leave=False, disable=None):
        for call, samples in zip(calls, seconds, strict=True):
            call()
            for _ in range(min(_RUNS_PER_TURN, runs - done)):
                start = time.perf_counter()
                call()
                samples.append(time.perf_counter() - start)
    return [Timing(*(1e3 * np.percentile(samples, [50, 99])).tolist()) for samples in seconds]
