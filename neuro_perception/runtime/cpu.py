"""The back end that runs a graph on the C kernels."""

import numpy as np

from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor, library
from neuro_perception.runtime.packing import CROSSOVERS, Crossover
from neuro_perception.runtime.plan import make_plan


class CpuSession:
    """A graph at one size. Write into `inputs`, call `run`, read `outputs`."""

    def __init__(
        self,
        graph: Graph,
        height: int,
        width: int,
        processor: Processor,
        crossover: Crossover | None = None,
    ) -> None:
        crossover = crossover or CROSSOVERS[processor.name]
        self._processor = processor
        self._plan = plan = make_plan(
            graph,
            height,
            width,
            flip=processor.flip,
            bands=processor.threads,
            crossover=crossover,
        )
        self.wanted = plan.wanted
        self.inputs, self.outputs = plan.inputs, plan.outputs
        tables = plan.arena, plan.layers, plan.steps, plan.header, plan.wanted
        self._arguments = processor.isa, processor.pool, *(table.ctypes.data for table in tables)

    def run(self, rows: range | None = None) -> None:
        """Compute the outputs, or just the given rows of each; the others are then stale."""
        chosen = slice(None) if rows is None else slice(max(rows.start, 0), max(rows.stop, 0))
        self.wanted[:] = 0
        self.wanted[chosen] = ~np.uint64(0)
        self.run_wanted()

    def run_wanted(self) -> None:
        """Compute just the pixels whose bit is set in `wanted`: column x is bit x of its row."""
        library().np_run(*self._arguments)
