"""The back end that runs a graph on the C kernels."""

from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor, library
from neuro_perception.runtime.plan import make_plan
from neuro_perception.runtime.schedule import needed_rows


class CpuSession:
    """A graph at one size. Write into `inputs`, call `run`, read `outputs`."""

    def __init__(self, graph: Graph, height: int, width: int, processor: Processor) -> None:
        self._graph, self._processor, self._all_rows = graph, processor, range(height)
        self._planned_rows: range | None = None
        self._plan = plan = make_plan(
            graph, height, width, flip=processor.flip, bands=processor.threads, crossover=processor.crossover
        )
        self.inputs, self.outputs = plan.inputs, plan.outputs
        tables = [table.ctypes.data for table in (plan.arena, plan.layers, plan.steps, plan.bounds)]
        self._arguments = (processor.isa, processor.pool, *tables, plan.stages, plan.bands)

    def run(self, rows: range | None = None) -> None:
        """Compute the outputs, or just the given rows of each; the others are then stale."""
        rows = self._all_rows if rows is None else rows
        if rows != self._planned_rows:  # They seldom change from sweep to sweep.
            self._plan.limit_rows(needed_rows(self._graph, rows))
            self._planned_rows = rows
        library().np_run(*self._arguments)
