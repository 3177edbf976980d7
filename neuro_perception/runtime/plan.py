"""Lays a graph out in one block of memory, as the tables that native/plan.c runs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.graph import (
    Convolution,
    Depthwise,
    Graph,
    Operation,
    Pointwise,
    Upsample,
    sources,
)
from neuro_perception.runtime.packing import (
    BLOCK,
    MAX_SHORT_SUM,
    Crossover,
    block_count,
    blocked_rows,
    pack,
    pack_convolution,
    short_sum_load,
    weight_groups,
)
from neuro_perception.runtime.schedule import Import, Job, cut_into_stages, order_rows, rows_read

ALIGNMENT = 64
LAYER_FIELDS = (
    *("op", "width", "channels", "in_blocks", "out_blocks", "in_pitch", "out_pitch"),
    *("in_bytes", "out_bytes", "is_result", "stride", "short_sums", "padding"),
    *("weights", "bias", "shift", "multiplier", "gain"),
    *("is_sparse", "starts", "columns"),
    *("side", "transposed", "depthwise", "leak", "out_zero"),
    *("residual_bytes", "residual_pitch", "residual_zero"),
)
_OP_CODES = {Import: 0, Pointwise: 2, Depthwise: 3, Upsample: 4, Convolution: 5}
_EXPORT = 1
_STEP_INPUTS = 4
_DEMAND_BYTES = 12  # Of `np_demand`.
_RINGS = 1 << 60  # Where the rings start, until the size of all else is known.
_SPARE_PIXELS = 20  # Up to four before a row, for alignment; the rest take what kernels overrun.


@dataclass(frozen=True, eq=False)
class Plan:
    """The arguments of `np_run`, and the graph's inputs and outputs as views into the arena."""

    arena: NDArray[np.uint8]
    layers: NDArray[np.int64]
    steps: NDArray[np.int64]
    header: NDArray[np.int64]
    wanted: NDArray[np.uint64]  # A bit for each pixel of the outputs; all are set at first.
    inputs: dict[str, NDArray[Any]]
    outputs: dict[str, NDArray[Any]]


def make_plan(
    graph: Graph, height: int, width: int, *, flip: int, bands: int, crossover: Crossover
) -> Plan:
    """Plan a graph for inputs of one size, for kernels that store activations xor `flip`."""
    return _Planner(graph, height, width, flip, crossover).plan(bands)


def _words(columns: int) -> int:
    return -(-columns // 64)


def _for_each_input(values: list[int]) -> list[int]:
    return values + [-1] * (_STEP_INPUTS - len(values))


class _Planner:
    def __init__(
        self, graph: Graph, height: int, width: int, flip: int, crossover: Crossover
    ) -> None:
        self.graph, self.flip, self.crossover = graph, flip, crossover
        self.shapes = {name: graph.shape(name, height, width) for name in graph.tensors}
        self.bytes = {name: np.dtype(kind.dtype).itemsize for name, kind in graph.tensors.items()}
        self.size = self.mask_words = 0
        self.wanted_shape = height, _words(width)
        self.constants: list[tuple[int, NDArray[Any]]] = []
        self.layers: list[list[int]] = []
        self.steps: list[list[int]] = []
        self.writers: dict[tuple[str, int], int] = {}  # The step of each tensor's row.
        self.rings: dict[str, tuple[int, int]] = {}  # Each tensor's first row and row count.
        self.zero_rows: dict[str, int] = {}
        self.ports = {
            name: self.reserve(math.prod(self.shapes[name]) * self.bytes[name] + BLOCK)
            for name in (*graph.inputs, *graph.outputs)
        }

    def plan(self, bands: int) -> Plan:
        stages, bounds, ring_bytes = cut_into_stages(self.graph), [0], 0
        read = {name for op in self.graph.operations for name in sources(op)}
        for stage in stages:
            result = stage[-1].output
            height = self.shapes[result][0]
            layers = {job.output: self.add_job_layer(job) for job in stage}
            self.layers[-1][LAYER_FIELDS.index("is_result")] = 1
            export = self.add_layer(_EXPORT, result, result) if result in self.ports else -1
            order, used = order_rows(stage, height), 0
            if result in read:
                self.rings[result] = self.reserve(height * self.row_bytes(result)), height
            else:  # Each row is exported as soon as it is computed.
                order.ring_rows[result] = 1
            for name, rows in order.ring_rows.items():  # Every stage reuses the same memory.
                self.rings[name] = _RINGS + used, rows
                used += rows * self.row_bytes(name)
            for job, row in order.steps:
                self.add_step(layers[job.output], job, row, export)
            bounds.append(len(self.steps))
            ring_bytes = max(ring_bytes, used)
        masks, demands, flags, rings = (
            self.reserve(size)
            for size in (
                8 * self.mask_words,
                _DEMAND_BYTES * len(self.steps),
                bands * len(self.steps),
                bands * ring_bytes,
            )
        )
        steps = np.array(self.steps, np.int64)
        steps[steps >= _RINGS] += rings - _RINGS
        header = len(stages), bands, self.wanted_shape[1], rings, ring_bytes
        arena = self.build_arena()
        return Plan(
            arena,
            np.array(self.layers, np.int64),
            steps,
            np.array([*header, masks, self.mask_words, demands, flags, *bounds], np.int64),
            ~np.zeros(self.wanted_shape, np.uint64),
            {name: self.port_view(arena, name) for name in self.graph.inputs},
            {name: self.port_view(arena, name) for name in self.graph.outputs},
        )

    def add_step(self, layer: int, job: Job, row: int, export: int) -> None:
        name, reads = job.output, rows_read(job, row)
        places = [self.row(*read) for read in reads] or [self.port_row(name, row)]
        writers = [self.writers.get(read, -1) for read in reads]
        own = self.writers[name, row] = len(self.steps)
        above = self.writers.get((name, row - 1), -1)
        steps = [(layer, self.row(name, row), above, places, writers)]
        if name in self.graph.outputs:
            steps.append((export, self.port_row(name, row), -1, [self.row(name, row)], [own]))
        for index, out, above, places, writers in steps:
            inputs = *_for_each_input(places), *_for_each_input(writers)
            self.steps.append([index, row, out, above, self.mask_words, *inputs])
            self.mask_words += _words(self.shapes[name][1])

    def add_job_layer(self, job: Job) -> int:
        extra = {}
        if isinstance(job, Pointwise | Depthwise):
            extra = self.constants_of(job, pack(job, self.flip))
        if isinstance(job, Pointwise):
            extra["short_sums"] = int(short_sum_load(job.weights).max() <= MAX_SHORT_SUM)
        if isinstance(job, Depthwise):
            extra["stride"] = job.stride
        if isinstance(job, Convolution):
            extra = self.convolution_fields(job)
        source = job.output if isinstance(job, Import) else job.input
        return self.add_layer(_OP_CODES[type(job)], source, job.output, **extra)

    def constants_of(self, op: Operation, arrays: dict[str, NDArray[Any]]) -> dict[str, int]:
        is_sparse = False
        if isinstance(op, Pointwise) or (isinstance(op, Convolution) and not op.depthwise):
            groups = weight_groups(op)
            is_sparse = 1 - groups.any(axis=3).mean() >= self.crossover[isinstance(op, Convolution)]
            if is_sparse or isinstance(op, Convolution):
                layout = self.pitch(op.input), self.bytes[op.input]
                arrays = arrays | blocked_rows(groups, is_sparse, *layout)
        places = {name: self.constant(array) for name, array in arrays.items()}
        return {**places, "is_sparse": int(is_sparse)}

    def convolution_fields(self, op: Convolution) -> dict[str, int]:
        arrays, residual = pack_convolution(op, self.read_zero(op.input)), sources(op)[-1]
        return {
            **self.constants_of(op, arrays),
            **{
                name: int(getattr(op, name)) for name in ("side", "transposed", "depthwise", "leak")
            },
            "stride": 1 if op.transposed else op.stride,
            "out_zero": self.graph.tensors[op.output].zero_point,
            "residual_bytes": self.bytes[residual],
            "residual_pitch": self.pitch(residual),
            "residual_zero": self.read_zero(residual),
        }

    def add_layer(self, op: int, source: str, result: str, **extra: int) -> int:
        _, width, channels = self.shapes[result]
        fields = {
            "op": op,
            "width": width,
            "channels": channels,
            "in_blocks": block_count(self.shapes[source][2]),
            "out_blocks": block_count(channels),
            "in_pitch": self.pitch(source),
            "out_pitch": self.pitch(result),
            "in_bytes": self.bytes[source],
            "out_bytes": self.bytes[result],
            "padding": self.stored_zero(result),
            **extra,
        }
        self.layers.append([fields.get(name, 0) for name in LAYER_FIELDS])
        return len(self.layers) - 1

    def read_zero(self, name: str) -> int:
        return self.graph.tensors[name].zero_point + self.flip if self.bytes[name] == 1 else 0

    def stored_zero(self, name: str) -> int:
        return self.read_zero(name) & 0xFF

    def pitch(self, name: str) -> int:
        return (-(-self.shapes[name][1] // 8) * 8 + _SPARE_PIXELS) * BLOCK * self.bytes[name]

    def row_bytes(self, name: str) -> int:
        return self.pitch(name) * block_count(self.shapes[name][2])

    def row(self, name: str, row: int) -> int:
        if 0 <= row < self.shapes[name][0]:
            start, rows = self.rings[name]
            return start + row % rows * self.row_bytes(name) + ALIGNMENT
        if name not in self.zero_rows:
            zeros = np.full(self.row_bytes(name), self.stored_zero(name), np.uint8)
            self.zero_rows[name] = self.constant(zeros)
        return self.zero_rows[name] + ALIGNMENT

    def port_row(self, name: str, row: int) -> int:
        return self.ports[name] + row * math.prod(self.shapes[name][1:]) * self.bytes[name]

    def port_view(self, arena: NDArray[np.uint8], name: str) -> NDArray[Any]:
        start, shape = self.ports[name], self.shapes[name]
        data = arena[start : start + math.prod(shape) * self.bytes[name]]
        return data.view(self.graph.tensors[name].dtype).reshape(shape)

    def reserve(self, size: int) -> int:
        start = self.size
        self.size += -(-size // ALIGNMENT) * ALIGNMENT
        return start

    def constant(self, array: NDArray[Any]) -> int:
        self.constants.append((self.reserve(array.nbytes), array))
        return self.constants[-1][0]

    def build_arena(self) -> NDArray[np.uint8]:
        memory = np.zeros(self.size + ALIGNMENT, np.uint8)
        arena = memory[-memory.ctypes.data % ALIGNMENT :][: self.size]
        for start, array in self.constants:
            arena[start : start + array.nbytes] = np.frombuffer(array.tobytes(), np.uint8)
        return arena
