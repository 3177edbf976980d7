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


def needed_rows(graph: Graph, wanted: range) -> dict[str, range]:
    """The rows of each tensor that the wanted rows of the outputs depend on."""
    needed = dict.fromkeys(graph.outputs, wanted)
    for op in reversed(graph.operations):
        if rows := needed.get(op.output):
            for name, row in rows_read(op, rows[0]) + rows_read(op, rows[-1]):
                known = needed.get(name) or range(row, row + 1)
                needed[name] = range(min(known.start, row), max(known.stop, row + 1))
    return needed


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
class Band:
    """The rows that one thread computes for one stage, and the ring sizes that this order needs."""

    steps: list[tuple[Job, int]] = field(default_factory=list)
    ring_rows: dict[str, int] = field(default_factory=dict)


def order_band(stage: Sequence[Job], rows: range, height: int) -> Band:
    """Compute each row as late as possible. Rows next to another band's are computed by both."""
    band = Band()
    if not rows:
        return band
    inner = {job.output: job for job in stage[:-1]}
    next_row = {stage[-1].output: rows.start}
    for job in reversed(stage):
        for name, row in rows_read(job, next_row[job.output]):
            if name in inner:
                next_row[name] = min(next_row.get(name, height), max(row, 0))

    def compute_through(job: Job, last: int) -> None:
        for row in range(next_row[job.output], last + 1):
            reads = [(n, r) for n, r in rows_read(job, row) if n in inner and 0 <= r < height]
            for name, needed in reads:
                compute_through(inner[name], needed)
            for name, needed in reads:
                band.ring_rows[name] = max(band.ring_rows.get(name, 1), next_row[name] - needed)
            band.steps.append((job, row))
            next_row[job.output] = row + 1

    compute_through(stage[-1], rows.stop - 1)
    return band
