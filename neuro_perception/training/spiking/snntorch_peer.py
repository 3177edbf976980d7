"""A spiking graph built from snnTorch's neurons, for `bench`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import snntorch
import torch
from numpy.typing import NDArray
from torch.nn import functional

from neuro_perception.runtime.spiking.graph import SpikingGraph, scaled


def _tensor(array: NDArray[Any]) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32)


def snntorch_run(
    graph: SpikingGraph, frames: NDArray[np.uint8]
) -> tuple[str, Callable[[], NDArray[Any]]]:
    """Its name, and a run through the frames from rest that gives the read-out's sums."""
    torch.set_num_threads(1)
    inputs, layers = _tensor(frames).unbind(), []
    for op, shape in zip(graph.layers, graph.neurons, strict=True):
        # With its reset at the next step and before the leak, a reset to zero is ours.
        leak = _tensor(op.leak / 32768).view(-1, 1, 1)
        neurons = snntorch.Leaky(leak, op.threshold - 0.5, reset_mechanism=op.reset)
        weights = _tensor(scaled(op, op.weights).transpose(0, 3, 1, 2))
        feedback = None if op.feedback is None else _tensor(scaled(op, op.feedback))
        bias = _tensor(op.bias) if op.bias.any() else None
        layers.append((op, neurons, weights, bias, feedback, (1, shape[2], *shape[:2])))
    readout = _tensor(scaled(graph.readout, graph.readout.weights).transpose(0, 3, 1, 2)).flatten(1)
    readout_bias = _tensor(graph.readout.bias)

    @torch.inference_mode()
    def run() -> NDArray[Any]:
        states, sums = [(torch.zeros(layer[-1]),) * 2 for layer in layers], []
        for spikes in inputs:
            for index, (op, neurons, weights, bias, feedback, shape) in enumerate(layers):
                last, membranes = states[index]
                if feedback is not None and not (op.padding or op.depthwise):
                    current = functional.linear(spikes.flatten(1), weights.flatten(1), bias)
                else:
                    groups = shape[1] if op.depthwise else 1
                    current = functional.conv2d(
                        spikes, weights, bias, op.stride, op.padding, 1, groups
                    )
                if feedback is not None:
                    current = torch.addmm(current.flatten(1), last.flatten(1), feedback.T).view(
                        shape
                    )
                spikes, _ = states[index] = neurons(current, membranes)
                if op.pool == 2:
                    spikes = functional.avg_pool2d(spikes, 2, divisor_override=1)
            sums.append(functional.linear(spikes.flatten(1), readout, readout_bias))
        return torch.cat(sums).numpy()

    return f"snnTorch {snntorch.__version__}, float", run
