"""Runs a spiking graph on the event-driven kernels of native/spiking."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.runtime.native import Processor, address, library
from neuro_perception.runtime.spiking.graph import Lif, Readout, Shape, Spikes, SpikingGraph, scaled

_LANES = 16
SPARSE_BLOCK = _LANES, 1  # Outputs and inputs whose weights are skipped when all are zero.
CROSSOVER = 0.5  # The share of zero blocks from which a wide layer's sparse kernel is the faster.
_SPIKE = np.dtype([("y", "u1"), ("x", "u1"), ("count", "u2"), ("channel", "u4")])
_FIELDS = (
    "in_height in_width in_channels height width lanes kernel stride padding pool is_depthwise "
    "is_recurrent has_bias threshold subtracts weights feedback is_sparse starts columns "
    "bias leak membranes sums awake spikes spike_count fired"
)
_LAYER = np.dtype([(name, "i8") for name in _FIELDS.split()])  # `np_spiking_layer`


class SpikingSession:
    """A network and its state. One caller at a time."""

    def __init__(
        self, graph: SpikingGraph, processor: Processor, crossover: float = CROSSOVER
    ) -> None:
        self.graph = graph
        self.layers = np.zeros(len(graph.operations), _LAYER)
        shapes = *graph.neurons, (1, 1, len(graph.readout.labels))
        parts, size = [], 0
        for row, op, given, shape in zip(
            self.layers, graph.operations, graph.inputs, shapes, strict=True
        ):
            arrays = _describe(row, op, given, shape)
            for name, array in (
                arrays if row["is_depthwise"] else _thinned(row, arrays, crossover)
            ).items():
                row[name], size = size, size + -(-array.nbytes // 64) * 64
                parts.append((row[name], array.reshape(-1).view(np.uint8)))
        memory = np.zeros(size + 64, np.uint8)
        self.arena = memory[-memory.ctypes.data % 64 :][:size]
        for offset, data in parts:
            self.arena[offset : offset + len(data)] = data
        self._sums = self._view(-1, "sums", np.int32, shapes[-1][2])
        self._scratch = np.empty(math.prod(graph.input_shape), _SPIKE)
        self._scratch_address = self._scratch.ctypes.data
        self._step = library().np_spiking_step
        self._plan = processor.isa, self.arena.ctypes.data, self.layers.ctypes.data, len(shapes)

    def step(self, spikes: Spikes) -> NDArray[np.int32]:
        """The read-out's sums. They last until the next call."""
        indices, counts = spikes
        if (count := len(indices)) > len(self._scratch):
            raise InputError(f"{count:,} inputs for a network of {len(self._scratch):,}")
        given = address(indices, np.uint32, (count,)), address(counts, np.uint8, (count,))
        self._step(*self._plan, *given, count, self._scratch_address)
        return self._sums

    def reset(self) -> None:
        """Put every neuron at rest."""
        for index in range(len(self.graph.layers)):
            self.membranes(index)[...] = 0
        self.layers["spike_count"] = 0

    def membranes(self, layer: int) -> NDArray[np.int16]:
        """A view of a layer's membranes."""
        (rows, columns, channels), lanes = self.graph.neurons[layer], self.layers["lanes"][layer]
        padded = self._view(layer, "membranes", np.int16, rows * columns * lanes)
        return padded.reshape(rows, columns, lanes)[..., :channels]

    def spikes(self, layer: int) -> NDArray[np.uint8]:
        """What a layer gave at the last step, after pooling."""
        listed = self._view(layer, "spikes", _SPIKE, self.layers["spike_count"][layer])
        counts = np.zeros(self.graph.inputs[layer + 1], np.uint8)
        counts[listed["y"], listed["x"], listed["channel"]] = listed["count"]
        return counts

    def fired(self) -> NDArray[np.int64]:
        """Each layer's spikes so far."""
        return np.array(self.layers["fired"][:-1])

    def _view(self, layer: int, name: str, dtype: Any, count: int) -> NDArray[Any]:
        return np.frombuffer(self.arena.data, dtype, count, self.layers[name][layer])


def _describe(row: Any, op: Lif | Readout, given: Shape, shape: Shape) -> dict[str, NDArray[Any]]:
    """Fill in a layer's settings, and return its arrays."""
    lanes, positions = -(-shape[2] // _LANES) * _LANES, shape[0] * shape[1]

    def padded(array: NDArray[Any]) -> NDArray[np.int16]:
        """With the output channel last."""
        moved = np.moveaxis(array, 0, -1)
        result = np.zeros((*moved.shape[:-1], lanes), np.int16)
        result[..., : shape[2]] = moved
        return result

    row["in_height"], row["in_width"], row["in_channels"] = given
    row["height"], row["width"], row["lanes"] = *shape[:2], lanes
    row["kernel"], row["stride"], row["has_bias"] = op.weights.shape[1], 1, op.bias.any()
    arrays: dict[str, NDArray[Any]] = {
        "weights": padded(scaled(op, op.weights)),
        "bias": padded(op.bias),
        "sums": np.zeros((positions, lanes), np.int32),
        "awake": np.zeros(positions, np.uint8),
    }
    if isinstance(op, Lif):
        row["stride"], row["padding"], row["pool"] = op.stride, op.padding, op.pool
        row["is_depthwise"], row["is_recurrent"] = op.depthwise, op.feedback is not None
        row["threshold"], row["subtracts"] = op.threshold, op.reset == "subtract"
        arrays["leak"], arrays["membranes"] = padded(op.leak), np.zeros((positions, lanes), "i2")
        arrays["spikes"] = np.zeros(math.prod(shape), _SPIKE)
        if op.feedback is not None:
            arrays["feedback"] = padded(scaled(op, op.feedback))
    return arrays


def _thinned(
    row: Any, arrays: dict[str, NDArray[Any]], crossover: float
) -> dict[str, NDArray[Any]]:
    """The arrays in blocked CSR, if enough of their blocks are zero."""
    dense = [
        arrays[name].reshape(-1, row["lanes"]) for name in ("weights", "feedback") if name in arrays
    ]
    blocks = np.concatenate(dense).reshape(-1, row["lanes"] // _LANES, _LANES)
    kept = blocks.any(axis=2)
    # Looking up a row costs about two blocks, which a narrow layer seldom saves.
    row["is_sparse"] = 1 - kept.mean() >= crossover * (1 + 2 / kept.shape[1])
    if not row["is_sparse"]:
        return arrays
    return {
        **{name: array for name, array in arrays.items() if name != "feedback"},
        "weights": blocks[kept],
        "starts": np.r_[0, kept.sum(axis=1).cumsum()].astype(np.int32),
        "columns": (_LANES * np.nonzero(kept)[1]).astype(np.int32),
    }
