"""Lays an integer graph out on the GPU, as a list of launches."""

import collections
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.cuda.device import Gpu, Launch
from neuro_perception.runtime.cuda.source import arguments, kernel_constant
from neuro_perception.runtime.graph import (
    Convolution,
    Graph,
    Operation,
    Pointwise,
    Upsample,
    mixes_channels,
    sources,
)


class CudaNetwork:
    """A graph at one size. `addresses` has its ports, whose channels are padded to fours."""

    def __init__(self, graph: Graph, height: int, width: int, device: Gpu) -> None:
        self._graph, self._size, self._device = graph, (height, width), device
        self._inlined = _inlined(graph)
        self.addresses = {
            name: device.zeros(math.prod(self.shape(name)) * self._bytes(name))
            for name in graph.tensors
            if name not in self._inlined
        }
        self.launches = [self._launch(op) for op in graph.operations if op.output in self.addresses]

    def shape(self, name: str) -> tuple[int, int, int]:
        """A tensor as it is stored."""
        rows, columns, channels = self._graph.shape(name, *self._size)
        return rows, columns, channels + -channels % 4

    def _bytes(self, name: str) -> int:
        return np.dtype(self._graph.tensors[name].dtype).itemsize

    def _launch(self, op: Operation) -> Launch:
        rows, columns, channels = self.shape(op.output)
        if not mixes_channels(op):
            kernel = "upsample" if isinstance(op, Upsample) else "depthwise"
            words = rows * columns * channels * self._bytes(op.output) // 4
            return Launch.over(kernel, words, self._layer(op))
        before = self._inlined.get(op.input)
        both = self._layer(op) + (self._layer(before) if before else arguments("layer"))
        blocks = (
            -(-rows * columns // kernel_constant("TILE_PIXELS")),
            -(-channels // kernel_constant("TILE_CHANNELS")),
        )
        kernel = "mix_bytes" if self._bytes(op.input) == 1 else "mix_words"
        return Launch(kernel, blocks, kernel_constant("TILE_THREADS"), both)

    def _layer(self, op: Operation) -> list[int]:
        tensors, is_general = self._graph.tensors, isinstance(op, Convolution)
        names = "in_height", "in_width", "in_channels", "height", "width", "channels"
        fields = dict(zip(names, (*self.shape(op.input), *self.shape(op.output)), strict=True))
        fields |= {
            "input": self.addresses.get(op.input, 0),
            "output": self.addresses.get(op.output, 0),
            "in_bytes": self._bytes(op.input),
            "in_zero": tensors[op.input].zero_point,
            "out_bytes": self._bytes(op.output),
            "out_zero": tensors[op.output].zero_point,
            "side": getattr(op, "side", 1 if isinstance(op, Pointwise) else 3),
            "stride": getattr(op, "stride", 1),
            "transposed": getattr(op, "transposed", False),
            "leak": getattr(op, "leak", 0),
            "is_general": is_general,
        }
        if isinstance(op, Upsample):
            return arguments("layer", **fields)
        padded = fields["padded_channels"] = len(op.bias) + -len(op.bias) % kernel_constant(
            "TILE_CHANNELS"
        )
        weights = op.weights.reshape(len(op.bias), fields["side"] ** 2, -1)
        # Padding reads as the zero point, which the general convolution takes off every input.
        centring = is_general * fields["in_zero"] * weights.sum(axis=(1, 2), dtype=np.int64)
        arrays = {
            "weights": _as_words(weights) if mixes_channels(op) else weights[..., 0],
            "bias": op.bias - centring,
            "shift": getattr(op, "shift", 0 * op.bias),
            "multiplier": op.multiplier,
        }
        for residual in sources(op)[1:]:
            stored = self._inlined[residual].input if residual in self._inlined else residual
            arrays["gain"] = getattr(op, "gain", 0)
            fields |= {
                "residual": self.addresses[stored],
                "residual_width": self.shape(stored)[1],
                "residual_bytes": self._bytes(stored),
                "residual_zero": is_general * tensors[stored].zero_point,
                "residual_is_halved": stored != residual,
            }
        for name, array in arrays.items():
            columns = array.reshape(len(array), -1).T.astype(np.int32)
            fields[name] = self._device.constant(
                np.pad(columns, [(0, 0), (0, padded - len(array))])
            )
        return arguments("layer", **fields)


def _as_words(weights: NDArray[Any]) -> NDArray[np.int32]:
    padded = np.pad(weights, [(0, 0), (0, 0), (0, -weights.shape[2] % 4)])
    return np.ascontiguousarray(padded).view(np.int32)


def _inlined(graph: Graph) -> dict[str, Operation]:
    """Layers that their only reader computes as it goes, which saves a launch and a tensor each."""
    readers = collections.defaultdict(list)
    for op in graph.operations:
        for place, name in enumerate(sources(op)):
            readers[name].append((op, place == 1))
    found: dict[str, Operation] = {}
    for op in graph.operations:
        if len(readers[op.output]) != 1 or op.output in graph.outputs or mixes_channels(op):
            continue
        [(reader, as_residual)] = readers[op.output]
        is_1x1 = (
            mixes_channels(reader)
            and getattr(reader, "side", 1) == getattr(reader, "stride", 1) == 1
        )
        if as_residual if isinstance(op, Upsample) else is_1x1 and not as_residual:
            found[op.output] = op
    return found
