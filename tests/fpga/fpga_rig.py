"""What the accelerator's tests share."""

import dataclasses

import numpy as np

from neuro_perception.fpga.builds import Build
from neuro_perception.runtime.graph import Convolution, Graph, Tensor
from neuro_perception.runtime.reference import evaluate

TINY = Build(8, 16)


def filled(session, seed=0):
    rng = np.random.default_rng(seed)
    for codes in session.inputs.values():
        limits = np.iinfo(codes.dtype)
        codes[...] = rng.integers(limits.min, limits.max + 1, codes.shape)
    return session


def assert_equals_reference(graph, session):
    session.run()
    expected = evaluate(graph, session.inputs)
    for name, got in session.outputs.items():
        np.testing.assert_array_equal(got, expected[name], err_msg=name)


def convolution(output, source, outputs, inputs, side=3, **form):
    rng = np.random.default_rng(list(output.encode()))
    shape = outputs, side, side, 1 if form.get("depthwise") else inputs
    weights = rng.integers(-63, 64, shape).astype(np.int8)
    if "residual" in form:
        form["gain"] = np.full(outputs, 1 << 19, np.int32)
    multiplier = np.full(outputs, 25000 / np.sqrt(weights[0].size), np.int16)
    bias, shift = rng.integers(-99, 99, outputs).astype(np.int32), np.zeros(outputs, np.int8)
    return Convolution(output, source, weights, bias, shift, multiplier, **form)


def graph_of(channels, *operations):
    tensors = {"input": Tensor(channels, 1.0, 5)}
    tensors |= {op.output: Tensor(len(op.weights), 1.0, -7) for op in operations}
    return Graph(tensors, operations, ("input",), (operations[-1].output,))


def two_channel_stem():
    """As DepthNet-DS begins and ends: copies of two channels, and two narrow outputs."""
    two = convolution("copies", "input", 2, 2, 1)
    chosen = [0, 0, 1, 0, 1, 0, 0, 0, 1, 0]
    arrays = {
        name: getattr(two, name)[chosen] for name in ("weights", "bias", "shift", "multiplier")
    }
    graph = graph_of(
        2,
        dataclasses.replace(two, **arrays),
        convolution("filtered", "copies", 10, 10, depthwise=True),
        convolution("stem", "filtered", 12, 10, 1),
        convolution("confidence", "stem", 1, 12, 1, leak=819),
        convolution("smooth", "stem", 12, 12, depthwise=True),
        convolution("depth", "smooth", 2, 12, 1),
    )
    tensors = graph.tensors | {"smooth": Tensor(12, 1.0, 30), "confidence": Tensor(1, 1.0, 11)}
    return Graph(tensors, graph.operations, graph.inputs, ("confidence", "depth"))


def down_and_up(channels, **form):
    """A transposed layer that has passes of its own, and adds the input."""
    half = convolution("half", "input", channels, channels, 1, stride=2)
    form |= {"stride": 2, "transposed": True, "residual": "input"}
    return graph_of(channels, half, convolution("up", "half", channels, channels, **form))


def separable_chain(channels, count):
    """Each block also adds the input, so that it is read to the very end."""
    operations, source = [], "input"
    for index in range(count):
        operations += [
            convolution(f"filtered{index}", source, channels, channels, depthwise=True),
            convolution(
                f"mixed{index}", f"filtered{index}", channels, channels, 1, residual="input"
            ),
        ]
        source = f"mixed{index}"
    return graph_of(channels, *operations)
