"""Where the sparse kernels overtake the dense ones, on layers like those of the shipped models."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph, mixes_channels
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.packing import SPARSE_BLOCK, Crossover
from neuro_perception.runtime.spiking import cpu as spiking
from neuro_perception.runtime.spiking.graph import SpikingGraph

SHARES = tuple(tenths / 10 for tenths in range(10))
_DENSE = 2.0  # A crossover that no layer reaches.
_FIRING = 0.08


def measure_sparse(backend: str, runs: int) -> dict[str, Any]:
    """Each layer's sparse time over its dense one, at each share of zero blocks."""
    processor, rng = Processor(backend), np.random.default_rng(0)
    makers = {
        "1x1, int8, 64 channels": _dense_layer("", "encoder1_mid", processor),
        "3x3, int8, 96 channels": _dense_layer("depthnet", "decoder2_skip", processor),
        "3x3, int16, 32 channels": _dense_layer("depthnet", "last", processor),
        "spiking, 224 neurons": _spiking_layer(processor, rng),
    }
    rows = []
    for name, make in makers.items():
        calls = [make(0, _DENSE, rng), *(make(share, 0, rng) for share in SHARES)]
        dense, *sparse = (each.median for each in time_in_turns(calls, runs, "sparse"))
        ratios = np.array(sparse) / dense
        # The last share from which it stays ahead.
        crossover = np.interp(-1, -np.maximum.accumulate(ratios[::-1])[::-1], SHARES)
        rows.append({"layer": name, "over_dense": ratios.tolist(), "crossover": float(crossover)})
    return {"backend": processor.name, "runs": runs, "shares": SHARES, "layers": rows}


Maker = Callable[[float, float, np.random.Generator], Callable[[], object]]


def _thinned(weights: Any, share: float, block: tuple[int, int], rng: np.random.Generator) -> Any:
    shape = len(weights) // block[0], *weights.shape[1:-1], weights.shape[-1] // block[1]
    kept = rng.permutation(count := int(np.prod(shape))).reshape(shape) >= round(share * count)
    return weights * kept.repeat(block[0], axis=0).repeat(block[1], axis=-1)


def _dense_layer(model: str, name: str, processor: Processor) -> Maker:
    """Eight copies in a row, so that moving rows in and out counts for little."""
    whole = load_depth_graph(model)
    op: Any = next(op for op in whole.operations if op.output == name and mixes_channels(op))
    names = [str(index) for index in range(9)]

    def make(share: float, crossover: float, rng: np.random.Generator) -> Callable[[], object]:
        weights = _thinned(op.weights, share, SPARSE_BLOCK, rng)
        chain = (
            dataclasses.replace(op, input=given, output=result, weights=weights)
            for given, result in itertools.pairwise(names)
        )
        tensors = dict.fromkeys(names, whole.tensors[op.input])
        graph = Graph(tensors, tuple(chain), (names[0],), (names[-1],))
        return CpuSession(graph, 4, 152, processor, Crossover(crossover, crossover)).run

    return make


def _spiking_layer(processor: Processor, rng: np.random.Generator) -> Maker:
    """The recurrent layer, held below its threshold so that every share has the same spikes."""
    whole = load_gesture_graph()
    op, shape = whole.layers[-1], whole.inputs[-2]
    indices = np.flatnonzero(rng.random(shape) < _FIRING).astype(np.uint32)
    spikes = indices, np.ones(len(indices), np.uint8)

    def make(share: float, crossover: float, rng: np.random.Generator) -> Callable[[], object]:
        weights = _thinned(-np.abs(op.weights), share, spiking.SPARSE_BLOCK, rng)
        layer = dataclasses.replace(op, weights=weights, feedback=None, bias=0 * op.bias)
        session = spiking.SpikingSession(
            SpikingGraph(shape, (layer,), whole.readout), processor, crossover
        )
        return lambda: [session.step(spikes) for _ in range(50)]

    return make
