"""Seeded spiking networks of odd shapes and extreme weights, with the reference's results."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking import reference
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.runtime.spiking.graph import RESETS, Lif, Readout, SpikingGraph


@dataclass
class SpikingCase:
    graph: SpikingGraph
    steps: list
    crossover: float = 0.5

    @functools.cached_property
    def expected(self):
        """The sums at each step, and the last state."""
        state, sums = reference.rest(self.graph), []
        for indices, counts in self.steps:
            dense = np.zeros(self.graph.input_shape, np.int64)
            dense.flat[indices] = counts
            total, state = reference.step(self.graph, dense, state)
            sums.append(total.tolist())
        return sums, state

    def job(self):
        session = SpikingSession(self.graph, Processor(), self.crossover)
        head = np.array([3, 1, len(self.steps)], np.int32)
        return [
            head,
            session.arena,
            session.layers,
            *(part for step in self.steps for part in step),
        ]


def synapses(rng, shape, is_wild):
    gain = rng.choice([1, 258], shape[0]) if is_wild else rng.integers(1, 9, shape[0])
    weights = rng.choice([-127, 0, 127], shape) if is_wild else rng.integers(-100, 128, shape)
    bias = rng.choice([0, 32767 if is_wild else 60]) * rng.integers(-1, 2, shape[0])
    return weights.astype("i1"), gain.astype("i2"), bias.astype("i2")


def random_layer(rng, name, side, given, is_dense, is_wild):
    depthwise = not is_dense and rng.random() < 0.3
    channels = given if depthwise else int(rng.choice([1, 5, 16, 17, 32, 40]))
    kernel = side if is_dense else int(rng.integers(1, min(side, 4) + 1))
    stride, padding = (1, 0) if is_dense else (int(rng.integers(1, 3)), int(rng.integers(kernel)))
    side = (side + 2 * padding - kernel) // stride + 1
    pool = 2 if side % 2 == 0 and rng.random() < 0.7 else 1
    shape = channels, kernel, kernel, 1 if depthwise else given
    leak = rng.choice([0, 1, 20000, 30000, 32767], channels).astype("i2")
    threshold = int(rng.choice([1, 32767])) if is_wild else int(rng.integers(200, 1500))
    feedback = rng.integers(-127, 128, (channels, channels), "i1") if is_dense else None
    layout = stride, padding, pool, bool(depthwise), RESETS[rng.integers(2)], feedback
    return Lif(name, *synapses(rng, shape, is_wild), leak, threshold, *layout), side // pool


def random_graph(rng, is_wild=False):
    side, channels, layers = int(rng.integers(1, 13)), int(rng.choice([1, 2, 6])), []
    shape, count = (side, side, channels), rng.integers(1, 4)
    for index in range(count):
        is_dense = 0 < index == count - 1 and rng.random() < 0.7
        layer, side = random_layer(rng, f"layer{index}", side, channels, is_dense, is_wild)
        layers.append(layer)
        channels = len(layer.weights)
    readout = synapses(rng, (3, side, side, channels), is_wild)
    return SpikingGraph(shape, tuple(layers), Readout("out", *readout, 0.001, ("a", "b", "c")))


def random_steps(rng, graph, count, most=3):
    size, steps = int(np.prod(graph.input_shape)), []
    for step in range(count):
        share = 0 if step % 10 > 5 else rng.choice([0.02, 0.1, 1 if size < 1000 else 0.04])
        indices = rng.permutation(size)[: round(share * size)].astype(np.uint32)
        steps.append((indices, rng.integers(1, most + 1, len(indices), np.uint8)))
    return steps


def pruned(rng, case):
    """With a third of its blocks zero, on the sparse kernel."""
    layers = []
    for op in case.graph.layers:
        kept = rng.random((len(op.weights) // 16 + 1, *op.weights.shape[1:])) < 0.67
        layers.append(replace(op, weights=op.weights * kept.repeat(16, axis=0)[: len(op.weights)]))
    return SpikingCase(replace(case.graph, layers=tuple(layers)), case.steps, 0)


@functools.cache
def spiking_cases():
    rng, shipped = np.random.default_rng(5), load_gesture_graph()
    cases = [SpikingCase(shipped, random_steps(rng, shipped, 24))]
    for index in range(80):
        graph = random_graph(rng, is_wild := index % 3 == 0)
        cases.append(SpikingCase(graph, random_steps(rng, graph, 14, 255 if is_wild else 3)))
    return cases + [pruned(rng, case) for case in cases[:13]]
