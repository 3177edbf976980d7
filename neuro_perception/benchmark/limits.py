"""What this machine can do at best: its multiplies, and its memory traffic."""

from collections.abc import Callable

import numpy as np

from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor, library


def multiplying(
    graph: Graph, height: int, width: int, processor: Processor
) -> Callable[[], None] | None:
    """Does as many multiplications as the network, and nothing else. None without such kernels."""
    rounds = {}
    for size, dtype in ((1, "int8"), (2, "int16")):
        if not (per_round := library().np_peak(processor.isa, size, 1)):
            return None
        rounds[size] = graph.multiplies(height, width, dtype) // per_round

    def run() -> None:
        for size, count in rounds.items():
            library().np_peak(processor.isa, size, count)

    return run


def moving(read: int, written: int) -> Callable[[], None]:
    """Copies as many bytes as a stage has to read and write."""
    source, target = np.ones((2, (read + written) // 2), np.uint8)
    return lambda: np.copyto(target, source)
