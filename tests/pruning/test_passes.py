"""The graph passes remove what they should, and change no bit."""

import dataclasses

import numpy as np
import pytest
from kernel_cases import network_cases
from spiking_cases import SpikingCase, spiking_cases

from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.runtime import passes
from neuro_perception.runtime.graph import Upsample
from neuro_perception.runtime.passes import Link, channel_groups
from neuro_perception.runtime.reference import evaluate


def with_zeros(op, rng):
    """Some of its rows and some of its columns."""
    if isinstance(op, Upsample):
        return op
    weights = op.weights.copy()
    weights[rng.random(len(weights)) < 0.3] = 0
    weights[..., rng.random(weights.shape[-1]) < 0.3] = 0
    return dataclasses.replace(op, weights=weights)


def changed(graph, name, **fields):
    operations = (
        dataclasses.replace(op, **fields) if op.output == name else op for op in graph.operations
    )
    return dataclasses.replace(graph, operations=tuple(operations))


def channels(graph):
    return {name: kind.channels for name, kind in graph.tensors.items()}


def test_random_graphs_keep_their_bits():
    rng, smaller, folded = np.random.default_rng(0), 0, 0
    for index, case in enumerate(network_cases()):
        try:
            graph = dataclasses.replace(
                case.graph, operations=tuple(with_zeros(op, rng) for op in case.graph.operations)
            )
        except ValueError:  # A depthwise bias had used up the room of its weights.
            continue
        simple, given = passes.simplified(graph), {graph.inputs[0]: case.given}
        found, expected = evaluate(simple, given), evaluate(graph, given)
        for name in graph.outputs:
            np.testing.assert_array_equal(found[name], expected[name], f"case {index}")
        smaller += sum(channels(simple).values()) < sum(channels(graph).values())
        folded += passes.weight_count(passes.with_constants_folded(graph)) < passes.weight_count(
            graph
        )
    assert smaller > 100 and folded > 30


def test_a_channel_goes_only_when_no_layer_of_its_residual_chain_is_read():
    graph = load_depth_graph()
    readers = {
        op.output: op.weights.copy()
        for op in graph.operations
        if op.output in ("encoder2_mid", "narrow1")
    }
    for count, (name, weights) in enumerate(readers.items()):
        weights[:, 5] = 0
        graph = changed(graph, name, weights=weights)
        found = channels(passes.simplified(graph))
        assert {found[each] for each in ("down2", "encoder2_mid_dw", "encoder2")} == {96 - count}


def test_a_constant_channel_moves_into_the_bias_and_goes():
    graph = load_depth_graph()
    weights = next(op for op in graph.operations if op.output == "encoder1_dw").weights.copy()
    weights[:3] = 0
    found = channels(passes.simplified(changed(graph, "encoder1_dw", weights=weights)))
    assert found["encoder1_dw"] == found["encoder1_mid"] == 61 and found["encoder1"] == 64


def test_spiking_networks_keep_their_sums():
    rng, smaller = np.random.default_rng(1), 0
    for index, case in enumerate(spiking_cases()[1:]):
        layers = tuple(with_zeros(op, rng) for op in case.graph.layers)
        graph = dataclasses.replace(
            case.graph, layers=layers, readout=with_zeros(case.graph.readout, rng)
        )
        simple = passes.without_dead_neurons(graph)
        assert (
            SpikingCase(simple, case.steps).expected[0]
            == SpikingCase(graph, case.steps).expected[0]
        ), index
        smaller += simple.neurons != graph.neurons
    assert smaller > 30


@pytest.mark.parametrize(
    ("links", "groups"),
    [
        ([("a", "in", True), ("b", "a", False), ("out", "b", True)], {"a": ["a", "b"]}),
        (
            [("a", "in", True), ("b", "a", True), ("c", "b", True, "a"), ("out", "c", True)],
            {"a": ["a", "c"], "b": ["b"]},
        ),
        ([("a", "in", False), ("b", "a", True), ("out", "b", False)], {}),
    ],
)
def test_channel_groups(links, groups):
    assert channel_groups([Link(*link) for link in links], ("in", "out")) == groups
