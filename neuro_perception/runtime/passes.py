"""Passes that make an integer graph smaller and leave every output bit as it was."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import (
    Convolution,
    Depthwise,
    Graph,
    Operation,
    Upsample,
    mixes_channels,
    sources,
)
from neuro_perception.runtime.reference import evaluate
from neuro_perception.runtime.spiking.graph import Lif, Readout, SpikingGraph


class Link(NamedTuple):
    """How a layer is wired. A concatenation is a sum of layers, one for each of its parts."""

    output: str
    input: str
    mixes: bool  # False if each output channel reads only its own input channel.
    residual: str | None = None


def channel_groups(links: Iterable[Link], ports: Collection[str]) -> dict[str, list[str]]:
    """Tensors tied by residual sums and unmixed layers, by the first of them. None is a port."""
    groups: dict[str, list[str]] = {name: [name] for name in ports}
    for link in links:
        groups.setdefault(link.output, [link.output])
        for other in (None if link.mixes else link.input, link.residual):
            if other is not None and groups[other] is not groups[link.output]:
                joined = [name for name in groups if name in groups[other] + groups[link.output]]
                groups.update(dict.fromkeys(joined, joined))
    return {group[0]: group for group in groups.values() if set(group).isdisjoint(ports)}


Mask = NDArray[np.bool_]


def simplified(graph: Graph) -> Graph:
    """The graph after every pass, repeated until none finds anything."""
    while True:
        before = weight_count(graph)
        graph = without_dead_channels(with_constants_folded(without_unused_layers(graph)))
        if weight_count(graph) == before:
            return graph


def weight_count(graph: Graph | SpikingGraph) -> int:
    """The weights that are not zero."""
    arrays = (getattr(op, name, 0) for op in graph.operations for name in ("weights", "feedback"))
    return sum(int(np.count_nonzero(array)) for array in arrays)


def without_unused_layers(graph: Graph) -> Graph:
    """Drop what no output depends on."""
    used = {*graph.inputs, *graph.outputs}
    for op in reversed(graph.operations):
        used.update(sources(op) if op.output in used else ())
    return dataclasses.replace(
        graph,
        tensors={name: kind for name, kind in graph.tensors.items() if name in used},
        operations=tuple(op for op in graph.operations if op.output in used),
    )


def with_constants_folded(graph: Graph) -> Graph:
    """Move what a layer reads from a constant channel into its bias."""
    blank = {n: np.zeros(graph.shape(n, 1, 1), graph.tensors[n].dtype) for n in graph.inputs}
    values = evaluate(graph, blank)
    constant: dict[str, Any] = {
        name: np.zeros(graph.tensors[name].channels, bool) for name in graph.inputs
    }
    operations = []
    for op in graph.operations:
        codes = values[op.input][0, 0].astype(np.int64)
        centred, known = codes - graph.tensors[op.input].zero_point, constant[op.input]
        if isinstance(op, Depthwise) or (isinstance(op, Convolution) and op.side == 3):
            known = known & (centred == 0)  # Padding would break any other value at the border.
        if isinstance(op, Upsample):
            constant[op.output] = known
        else:
            if mixes_channels(op):
                taken = op.weights * known * (centred if isinstance(op, Convolution) else codes)
                bias = op.bias + taken.reshape(len(taken), -1).sum(axis=1)
                bias = bias.clip(-(1 << 31), (1 << 31) - 1).astype(np.int32)
                op = dataclasses.replace(op, weights=op.weights * ~known, bias=bias)
            is_fixed = ~op.weights.reshape(len(op.bias), -1).any(axis=1)
            is_fixed |= False if mixes_channels(op) else known
            constant[op.output] = is_fixed & constant.get(getattr(op, "residual", ""), True)
        operations.append(op)
    try:
        return dataclasses.replace(graph, operations=tuple(operations))
    except InputError:  # A bias has left its bounds.
        return graph


def without_dead_channels(graph: Graph) -> Graph:
    """Remove the channels that no weight reads."""
    links = [
        Link(op.output, op.input, mixes_channels(op), getattr(op, "residual", None))
        for op in graph.operations
    ]
    kept = {name: np.ones(kind.channels, bool) for name, kind in graph.tensors.items()}
    for first, group in channel_groups(links, (*graph.inputs, *graph.outputs)).items():
        readers = (op for op in graph.operations if op.input in group and mixes_channels(op))
        arrays = [op.weights for op in readers if not isinstance(op, Upsample)]
        kept.update(dict.fromkeys(group, _read_by(arrays, len(kept[first]))))
    tensors = {
        name: dataclasses.replace(kind, channels=int(kept[name].sum()))
        for name, kind in graph.tensors.items()
    }
    operations = (
        _narrowed(op, kept[op.output], kept[op.input] if mixes_channels(op) else None)
        for op in graph.operations
    )
    return dataclasses.replace(graph, tensors=tensors, operations=tuple(operations))


def without_dead_neurons(graph: SpikingGraph) -> SpikingGraph:
    """Remove the channels that no weight reads, and those that nothing can make fire."""
    operations = graph.operations
    names = ["", *(op.output for op in operations)]
    links = [
        Link(op.output, name, not getattr(op, "depthwise", False))
        for name, op in zip(names, operations, strict=False)
    ]
    kept = {"": np.ones(graph.input_shape[2], bool)}
    kept |= {op.output: np.ones(len(op.weights), bool) for op in operations}
    for group in channel_groups(links, ("", names[-1])).values():
        last, reader = operations[names.index(group[-1]) - 1 :][:2]
        assert isinstance(last, Lif)
        feedback: list[Any] = [] if last.feedback is None else [last.feedback]
        driven = (last.bias > 0) | _rows_above_zero([last.weights, *feedback])
        if any(op.feedback is not None and op.output in group[:-1] for op in graph.layers):
            continue  # Feedback before a depthwise layer reads channels that nothing else does.
        read = _read_by([each * driven for each in (reader.weights, *feedback)], len(driven))
        kept.update(dict.fromkeys(group, read))
    *layers, readout = (
        _narrowed(op, kept[link.output], kept[link.input] if link.mixes else None)
        for op, link in zip(operations, links, strict=True)
    )
    return SpikingGraph(graph.input_shape, tuple(layers), readout)


def _rows_above_zero(arrays: list[NDArray[Any]]) -> Mask:
    return np.asarray(np.hstack([each.reshape(len(each), -1) for each in arrays]).max(axis=1) > 0)


def _read_by(arrays: list[NDArray[Any]], channels: int) -> Mask:
    read = np.zeros(channels, bool)
    for weights in arrays:
        read |= weights.reshape(-1, channels).any(axis=0)
    read[0] |= not read.any()  # A tensor has at least one channel.
    return read


def _narrowed(op: Operation | Lif | Readout, outputs: Mask, inputs: Mask | None) -> Any:
    arrays = {name: v[outputs] for name, v in vars(op).items() if isinstance(v, np.ndarray)}
    if inputs is not None:
        arrays["weights"] = arrays["weights"][..., inputs]
    if "feedback" in arrays:
        arrays["feedback"] = arrays["feedback"][:, outputs]
    changes: dict[str, Any] = {name: np.ascontiguousarray(each) for name, each in arrays.items()}
    return dataclasses.replace(op, **changes)
