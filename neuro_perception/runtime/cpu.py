"""The back end that runs a graph on the C kernels."""

from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor, library
from neuro_perception.runtime.plan import make_plan


class CpuSession:
    """A graph at one size. Write into `inputs`, call `run`, read `outputs`; nothing allocates."""

    def __init__(self, graph: Graph, height: int, width: int, processor: Processor) -> None:
        self._processor = processor
        self._plan = plan = make_plan(
            graph, height, width, flip=processor.flip, bands=processor.threads
        )
        self.inputs, self.outputs = plan.inputs, plan.outputs
        tables = [table.ctypes.data for table in (plan.arena, plan.layers, plan.steps, plan.bounds)]
        self._arguments = (processor.isa, processor.pool, *tables, plan.stages, plan.bands)

    def run(self) -> None:
        """Compute the outputs."""
        library().np_run(*self._arguments)
