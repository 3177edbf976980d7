"""What a spiking graph computes, down to rounding and saturation. Slow, and dense."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from neuro_perception.runtime.spiking.graph import MAX_MEMBRANE, Lif, SpikingGraph, scaled

Whole = NDArray[np.int64]
State = list[tuple[Whole, Whole]]  # Each layer's membranes, and its last spikes.


def rest(graph: SpikingGraph) -> State:
    """The state before the first step."""
    return [(np.zeros(shape, np.int64), np.zeros(shape, np.int64)) for shape in graph.neurons]


def step(graph: SpikingGraph, counts: Whole, state: State) -> tuple[Whole, State]:
    """The read-out's sums, and the next state."""
    after = []
    for layer, (membranes, spikes) in zip(graph.layers, state, strict=True):
        after.append(_lif(layer, counts, membranes, spikes))
        rows, columns, channels = spikes.shape
        blocks = rows // layer.pool, layer.pool, columns // layer.pool, layer.pool, channels
        counts = after[-1][1].reshape(blocks).sum(axis=(1, 3))
    weights = scaled(graph.readout, graph.readout.weights)
    return np.tensordot(weights, counts, 3) + graph.readout.bias, after


def _lif(layer: Lif, counts: Whole, membranes: Whole, spikes: Whole) -> tuple[Whole, Whole]:
    weights, pad = scaled(layer, layer.weights), (layer.padding, layer.padding)
    patches = sliding_window_view(np.pad(counts, (pad, pad, (0, 0))), weights.shape[1:3], (0, 1))
    patches = patches[:: layer.stride, :: layer.stride]
    if layer.depthwise:
        sums = np.einsum("yxcij,cij->yxc", patches, weights[..., 0])
    else:
        sums = np.einsum("yxcij,oijc->yxo", patches, weights)
    if layer.feedback is not None:
        sums = sums + spikes @ scaled(layer, layer.feedback).T
    # Rounding towards zero lets a membrane come to rest, after which it costs nothing.
    kept = np.sign(membranes) * (np.abs(membranes) * layer.leak >> 15)
    charged = np.clip(kept + sums + layer.bias, -MAX_MEMBRANE, MAX_MEMBRANE)
    fired = (charged >= layer.threshold).astype(np.int64)
    return charged - fired * (layer.threshold if layer.reset == "subtract" else charged), fired
