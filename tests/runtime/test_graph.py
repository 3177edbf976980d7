"""What the operations mean, and which graphs are refused."""

from dataclasses import replace

import numpy as np
import pytest
from small_graph import EXPECTED, GIVEN, parts, small_graph

from neuro_perception import InputError
from neuro_perception.runtime.graph import Graph, Pointwise, Tensor
from neuro_perception.runtime.reference import evaluate


def test_values_worked_out_on_paper():
    values = evaluate(small_graph(), {"x": GIVEN})
    assert values["down"][..., 0].tolist() == [[32, 42]]
    assert values["up"][..., 0].tolist() == [[32, 32, 42]] * 2
    assert values["out"][..., 0].tolist() == EXPECTED


@pytest.mark.parametrize(
    ("total", "shift", "multiplier", "code"),
    [
        (-1, 0, 16384, 0),  # -0.5 rounds up.
        (-3, 0, 16384, -1),
        (-1, 1, 32767, -1),  # The shift rounds down.
        (1000, 0, 32767, 127),
        (-1000, 0, 32767, -128),
        (1 << 20, 0, 50, 50),  # The sum saturates at 16 bits before it is scaled.
    ],
)
def test_rounding_and_saturation(total, shift, multiplier, code):
    arrays = np.int8([[0]]), np.int32([total]), np.int8([shift]), np.int16([multiplier])
    tensors = dict.fromkeys("xy", Tensor(1, 1.0, 0))
    graph = Graph(tensors, (Pointwise("y", "x", *arrays),), ("x",), ("y",))
    assert evaluate(graph, {"x": np.int8([[[7]]])})["y"].item() == code


def test_multiplies_are_counted_at_each_layers_own_size():
    assert small_graph().multiplies(2, 3) == 9 * 2 + 6


@pytest.mark.parametrize(
    ("index", "change", "fault"),
    [
        (0, {"weights": np.full((1, 3, 3), 63, np.int8)}, "overflow its 16-bit"),
        (0, {"bias": np.int32([32767 - 9 * 127 + 1])}, "overflow its 16-bit"),
        (0, {"stride": 3}, "stride"),
        (0, {"stride": 1}, "larger than the graph's input"),
        (0, {"input": "up"}, "before it is computed"),
        (1, {"output": "down"}, "computed twice"),
        (2, {"weights": np.int8([[64]])}, r"weights exceeds -63\.\.63"),
        (2, {"weights": np.int8([[1, 1]])}, "not int8 of shape"),
        (2, {"bias": np.int64([0])}, "not int32"),
        (2, {"shift": np.int8([32])}, "shift exceeds"),
        (2, {"multiplier": np.int16([-1])}, "multiplier exceeds"),
        (2, {"gain": None}, "gain is not int16"),
        (2, {"gain": np.int16([256])}, "gain exceeds"),
        (2, {"residual": "down"}, "residual differ in shape"),
    ],
)
def test_an_operation_that_is_unsafe_to_run_is_refused(index, change, fault):
    operations = list(parts()["operations"])
    operations[index] = replace(operations[index], **change)
    with pytest.raises(InputError, match=fault):
        Graph(**parts() | {"operations": tuple(operations)})


@pytest.mark.parametrize(
    ("tensor", "fault"),
    [
        (Tensor(0, 1.0, 0), "0 channels"),
        (Tensor(1, float("nan"), 0), "scale"),
        (Tensor(1, 1.0, 128), "zero point"),
        (Tensor(1, 1.0, 0, "int4"), "runs only int8"),
    ],
)
def test_a_bad_tensor_is_refused(tensor, fault):
    with pytest.raises(InputError, match=fault):
        Graph(**parts() | {"tensors": parts()["tensors"] | {"x": tensor}})


@pytest.mark.parametrize(
    ("ports", "fault"),
    [
        ({"outputs": ()}, "output is not computed"),
        ({"outputs": ("x",)}, "output is not computed"),
        ({"inputs": ("x", "x")}, "named twice"),
        ({"outputs": ("out", "out")}, "named twice"),
    ],
)
def test_bad_ports_are_refused(ports, fault):
    with pytest.raises(InputError, match=fault):
        Graph(**parts() | ports)
