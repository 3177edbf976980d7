"""Orders a graph's rows so that most feature maps never leave the cache.

The graph is cut into stages, chains of operations at one resolution. Only a stage's last tensor
is stored whole. The others live in a ring of a few rows, one ring for each band (thread).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from neuro_perception.runtime.graph import (
    Convolution,
    Depthwise,
    Graph,
    Operation,
    Upsample,
    sources,
)


@dataclass(frozen=True)
class Import:
    """Copies a graph input into the kernels' layout."""

    output: str


Job = Operation | Import


def rows_read(job: Job, row: int) -> list[tuple[str, int]]:
    """The rows that one output row needs, in the kernels' order. Some may be outside the image."""
    if isinstance(job, Import):
        return []
    if isinstance(job, Depthwise):
        return [(job.input, row * job.stride + offset) for offset in (-1, 0, 1)]
    if isinstance(job, Convolution):
        offsets = range(-(job.side // 2), job.side // 2 + 1)
        rows = [row * job.stride + offset for offset in offsets]
        if job.transposed:
            rows = [(row + offset) // 2 for offset in offsets if (row + offset) % 2 == 0]
        return [(job.input, each) for each in rows] + [(name, row) for name in sources(job)[1:]]
    return [(name, row // 2 if isinstance(job, Upsample) else row) for name in sources(job)]


def cut_into_stages(graph: Graph) -> list[list[Job]]:
    """Group the jobs that the outputs need, so that only a stage's last one is read outside it."""
    jobs: list[Job] = [*map(Import, graph.inputs), *graph.operations]
    reading_stages: dict[str, set[int]] = {name: set() for name in graph.outputs}
    stages: list[list[Job]] = []
    for job in reversed(jobs):
        if job.output not in reading_stages:
            continue
        joins = (
            job.output not in graph.outputs
            and reading_stages[job.output] == {len(stages) - 1}
            and graph.levels[job.output] == graph.levels[stages[-1][0].output]
        )
        if not joins:
            stages.append([])
        stages[-1].insert(0, job)
        for name, _ in rows_read(job, 0):
            reading_stages.setdefault(name, set()).add(len(stages) - 1)
    return stages[::-1]


@dataclass
class Order:
    """A stage's rows as they are computed, and the ring sizes that this needs."""

    steps: list[tuple[Job, int]] = field(default_factory=list)
    ring_rows: dict[str, int] = field(default_factory=dict)


def order_rows(stage: Sequence[Job], height: int) -> Order:
    """Compute each row as late as possible."""
    order, inner = Order(), {job.output: job for job in stage[:-1]}
    next_row = {job.output: 0 for job in stage}

    def compute_through(job: Job, last: int) -> None:
        for row in range(next_row[job.output], last + 1):
            reads = [(n, r) for n, r in rows_read(job, row) if n in inner and 0 <= r < height]
            for name, needed in reads:
                compute_through(inner[name], needed)
            for name, needed in reads:
                order.ring_rows[name] = max(order.ring_rows.get(name, 1), next_row[name] - needed)
            order.steps.append((job, row))
            next_row[job.output] = row + 1

    compute_through(stage[-1], height - 1)
    return order
