"""The back end that runs a graph on the C kernels."""

import functools

from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor, library
from neuro_perception.runtime.packing import CROSSOVERS, Crossover
from neuro_perception.runtime.plan import make_plan

_KEPT_LIMITS = 64  # The rows with returns move a little from sweep to sweep.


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
        self._processor, self._all_rows = processor, range(height)
        self._plan = plan = make_plan(
            graph,
            height,
            width,
            flip=processor.flip,
            bands=processor.threads,
            crossover=crossover,
        )
        self._limits_for = functools.lru_cache(_KEPT_LIMITS)(plan.limits_for)
        self.inputs, self.outputs = plan.inputs, plan.outputs
        tables = plan.arena, plan.layers, plan.steps, plan.header, plan.limits
        self._arguments = processor.isa, processor.pool, *(table.ctypes.data for table in tables)

    def run(self, rows: range | None = None) -> None:
        """Compute the outputs, or just the given rows of each; the others are then stale."""
        rows = self._all_rows if rows is None else rows
        self._plan.limits[:] = self._limits_for(rows)
        library().np_run(*self._arguments)
