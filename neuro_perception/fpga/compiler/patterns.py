"""Finds the layers of a graph that can do without passes of their own over every pixel."""

import dataclasses
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.fpga.builds import BEAT_BYTES, SIDE_LANE, Build
from neuro_perception.fpga.isa import PACKED_CHANNELS
from neuro_perception.runtime.graph import (
    NO_LEAK,
    Convolution,
    Depthwise,
    Graph,
    Operation,
    Pointwise,
    sources,
)


class Packing(NamedTuple):
    """A 1x1 of a packed input whose result is packed too, since it only repeats two channels."""

    on_words: Convolution  # The same for all the pixels of a word, a lane being a channel.
    channels: NDArray[np.int64]  # Which of the two each channel of the result is.


def fused_filters(graph: Graph) -> dict[str, Depthwise | Convolution]:
    """The depthwise layers that run in the passes of a 1x1, by that layer's output."""
    uses, makers = _uses(graph), {op.output: op for op in graph.operations}
    return {
        op.output: maker
        for op in graph.operations
        if _is_plain_1x1(op)
        and uses[op.input] == 1
        and isinstance(maker := makers.get(op.input), Depthwise | Convolution)
        and _fits_depthwise_unit(maker)
    }


def side_outputs(graph: Graph) -> dict[str, Pointwise | Convolution]:
    """Outputs of one channel that fit into the passes of a narrow output with the same source."""
    uses, filters = _uses(graph), fused_filters(graph)
    hosts = {
        depthwise.input: name
        for name, depthwise in filters.items()
        if name in graph.outputs
        and graph.tensors[name].channels <= SIDE_LANE
        and depthwise.stride == 1
    }
    return {
        hosts[op.input]: op
        for op in graph.operations
        if isinstance(op, Pointwise | Convolution)
        and _is_plain_1x1(op)
        and op.input in hosts
        and op.output in graph.outputs
        and uses[op.output] == len(op.weights) == 1
        and not op.residual
    }


def packings(graph: Graph, build: Build) -> dict[str, Packing]:
    """By output. DepthNet-DS starts with one, to give each input channel several filters."""
    if build.lanes * build.bits < 8 * BEAT_BYTES:  # Memory would hold gaps between the words.
        return {}
    uses, found = _uses(graph), {}
    filtered = {op.input for op in fused_filters(graph).values() if op.stride == 1}
    for op in graph.operations:
        if (
            isinstance(op, Convolution)
            and _is_plain_1x1(op)
            and not op.residual
            and op.input in graph.inputs
            and graph.tensors[op.input].channels == PACKED_CHANNELS
            and op.output in filtered
            and uses[op.input] == uses[op.output] == 1
            and (packing := _packing(op, build.lanes // PACKED_CHANNELS))
        ):
            found[op.output] = packing
    return found


def _packing(op: Convolution, pixels: int) -> Packing | None:
    matrix = op.weights[:, 0, 0]
    table = np.column_stack([matrix, op.bias, op.shift, op.multiplier])
    _, distinct, channels = np.unique(table, axis=0, return_index=True, return_inverse=True)
    if len(distinct) != PACKED_CHANNELS:
        return None
    lanes = np.tile(distinct, pixels)
    on_words = dataclasses.replace(
        op,
        weights=np.kron(np.eye(pixels, dtype=matrix.dtype), matrix[distinct])[:, None, None],
        bias=op.bias[lanes],
        shift=op.shift[lanes],
        multiplier=op.multiplier[lanes],
    )
    return Packing(on_words, channels.ravel())


def _uses(graph: Graph) -> Counter[str]:
    return Counter([*graph.outputs, *(name for op in graph.operations for name in sources(op))])


def _is_plain_1x1(op: Operation) -> bool:
    return isinstance(op, Pointwise) or (isinstance(op, Convolution) and op.side == op.stride == 1)


def _fits_depthwise_unit(op: Depthwise | Convolution) -> bool:
    return isinstance(op, Depthwise) or (op.depthwise and op.leak == NO_LEAK and not op.residual)
