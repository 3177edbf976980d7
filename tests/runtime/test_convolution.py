"""What the general convolution means, and which ones are refused."""

from dataclasses import replace

import numpy as np
import pytest

from neuro_perception import InputError
from neuro_perception.runtime.graph import Convolution, Graph, Pointwise, Tensor
from neuro_perception.runtime.model_file import Model, load_model, save_model
from neuro_perception.runtime.reference import evaluate

GIVEN = np.int16([[1000, 7, -3000], [5, 6, 7]])[..., None]
WORDS = Tensor(1, 1.0, 0, "int16")
TENSORS = {"x": WORDS, "down": Tensor(1, 1.0, -5), "up": WORDS}


def constants(bias, shift, multiplier):
    return np.int32([bias]), np.int8([shift]), np.int16([multiplier])


# `down` is 3 x / 256 at the even pixels: 11.7 and -35.2, less 5.
DOWN = Convolution("down", "x", np.int16([[[[3]]]]), *constants(0, 0, 4096), stride=2)
# `up` reads [12, 0, -35] over a row of zeros, halves the sum and 1, and adds x. A quarter of what
# is below zero stays.
UP = Convolution(
    "up",
    "down",
    np.arange(1, 10, dtype=np.int8).reshape(1, 3, 3, 1),
    *constants(1, 1, 4096),
    stride=2,
    transposed=True,
    leak=1024,
    residual="x",
    gain=np.int32([4096]),
)


def graph_of(down=DOWN, up=UP, tensors=TENSORS):
    return Graph(tensors, (down, up), ("x",), ("up",))


def test_values_worked_out_on_paper_also_from_a_file(tmp_path):
    save_model(Model(graph_of(), "test", 1), tmp_path / "model")
    for graph in (graph_of(), load_model(tmp_path / "model").graph):
        values = evaluate(graph, {"x": GIVEN})
        assert values["down"][..., 0].tolist() == [[7, -40]]
        assert values["up"][..., 0].tolist() == [[1030, -18, -772], [17, -10, -7]]


def test_a_transposed_convolution_multiplies_no_zeros():
    assert graph_of().multiplies(2, 3) == 2 + 9 * 2


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"weights": np.full((1, 3, 3, 1), 7282, np.int16)}, "overflow its 32-bit"),
        ({"weights": np.int16([[[[-32768]]]])}, "weights exceeds"),
        ({"weights": np.int8([[[[3]]]])}, "not int16"),
        ({"weights": np.zeros((1, 2, 2, 1), np.int16)}, "not int16 of shape"),
        ({"weights": None}, "not int16 of shape"),
        ({"depthwise": True}, r"shape \(1, 3, 3, 1\)"),
        ({"transposed": True}, "larger than the graph's input"),
        ({"transposed": 1}, "true or false"),
        ({"stride": 1, "transposed": True}, "not of stride 2"),
        ({"leak": 4097}, "leak"),
        ({"residual": "x", "gain": np.int32([1])}, "residual differ in shape"),
        ({"residual": "x", "gain": np.int32([16385])}, "gain exceeds"),
    ],
)
def test_one_that_is_unsafe_to_run_is_refused(change, fault):
    with pytest.raises(InputError, match=fault):
        graph_of(down=replace(DOWN, **change))


def test_only_a_convolution_takes_words_and_they_have_no_zero_point():
    with pytest.raises(InputError, match="only a convolution takes"):
        graph_of(down=Pointwise("down", "x", np.int8([[1]]), *constants(0, 0, 1)))
    with pytest.raises(InputError, match="int16 with a zero point"):
        graph_of(tensors=TENSORS | {"x": replace(WORDS, zero_point=1)})
