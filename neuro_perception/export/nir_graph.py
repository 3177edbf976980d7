"""A spiking network in the Neuromorphic Intermediate Representation."""

import io
from typing import Any

import nir
import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.runtime.spiking.graph import Lif, Readout, Shape, SpikingGraph, scaled

STEP_S = WINDOW_US / 1e6


def nir_graph(graph: SpikingGraph) -> Any:
    """Euler steps of 10 ms give our dynamics, less the rounding and the membranes' floor."""
    rows, columns, channels = graph.input_shape
    chain: dict[str, Any] = {"input": nir.Input(np.array([channels, rows, columns]))}
    loops: dict[str, tuple[str, Any]] = {}
    for op, given, neurons in zip(graph.layers, graph.inputs, graph.neurons, strict=False):
        if op.output in ("input", "output"):
            raise InputError(f"NIR keeps the name {op.output} for itself")
        if op.reset != "zero":
            raise InputError(f"NIR's neurons reset to a value, but {op.output}'s subtract")
        # With a resistance of 1, which every engine has, a step takes in this share of the current.
        share = 1 - op.leak / 32768
        factor = 1 / (share * op.threshold)
        if neurons[:2] == (1, 1) and not (op.padding or op.depthwise) and _covers(op, given):
            shape: tuple[int, ...] = (neurons[2],)
            _add_dense(chain, op, given, factor)
        else:
            shape = neurons[2], *neurons[:2]
            chain[f"{op.output}_synapses"] = _convolution(op, given, factor)
        tau = np.broadcast_to((STEP_S / share).reshape(-1, *[1] * (len(shape) - 1)), shape)
        zeros = np.zeros(shape, np.float32)
        level = zeros + (1 - 0.5 / op.threshold)  # NIR fires above its threshold, and we at it.
        chain[op.output] = nir.LIF(tau.astype("f4"), zeros + 1, zeros, level)
        if op.feedback is not None:
            weights = (scaled(op, op.feedback) * factor[:, None]).astype("f4")
            loops[f"{op.output}_feedback"] = op.output, nir.Linear(weights)
        if op.pool == 2:
            chain[f"{op.output}_pool"] = nir.SumPool2d(*np.array([[2, 2], [2, 2], [0, 0]]))
    labels = graph.readout.labels
    _add_dense(chain, graph.readout, graph.inputs[-1], np.full(len(labels), graph.readout.scale))
    chain["output"] = nir.Output(np.array([len(labels)]))
    edges = list(zip(chain, list(chain)[1:], strict=False))
    for name, (neurons_name, node) in loops.items():
        chain[name] = node
        edges[:0] = (neurons_name, name), (name, neurons_name)  # nirtorch returns the last node.
    return nir.NIRGraph(chain, edges, metadata={"labels": "\n".join(labels), "step_s": STEP_S})


def nir_bytes(graph: SpikingGraph) -> bytes:
    """The contents of a `.nir` file."""
    data = io.BytesIO()
    nir.write(data, nir_graph(graph))
    return data.getvalue()


def _covers(op: Lif, given: Shape) -> bool:
    return op.weights.shape[1:3] == given[:2]


def _convolution(op: Lif, given: Shape, factor: Any) -> Any:
    weights = scaled(op, op.weights).transpose(0, 3, 1, 2) * factor[:, None, None, None]
    if op.depthwise:  # NIR's type check knows no groups.
        weights = weights * np.eye(len(weights))[..., None, None]
    bias = (op.bias * factor).astype("f4")
    return nir.Conv2d(given[:2], weights.astype("f4"), op.stride, op.padding, 1, 1, bias)


def _add_dense(chain: dict[str, Any], op: Lif | Readout, given: Shape, factor: Any) -> None:
    last = list(chain.values())[-1]
    if not isinstance(last, nir.LIF) or last.tau.ndim > 1:
        shape = {"input": np.array([given[2], *given[:2]])}
        chain[f"{op.output}_flatten"] = nir.Flatten(shape, start_dim=0)
    weights = (
        scaled(op, op.weights).transpose(0, 3, 1, 2).reshape(len(factor), -1) * factor[:, None]
    )
    chain[f"{op.output}_synapses"] = nir.Affine(
        weights.astype("f4"), (op.bias * factor).astype("f4")
    )
