"""One operation of each kind, small enough to work out on paper."""

import numpy as np

from neuro_perception.runtime.graph import Depthwise, Graph, Pointwise, Tensor, Upsample

GIVEN = np.int8([[[10], [20], [30]], [[40], [50], [60]]])
# `down` is (the 3x3 sum, padded with the zero point 1, plus 1) / 4: 126 / 4 and 166 / 4.
# `out` is (((3 * up + 5) >> 1) + 2 * x) / 2, and halves round up.
EXPECTED = [[35, 45, 63], [65, 75, 93]]


def parts():
    return {
        "tensors": {
            name: Tensor(1, 0.5, zero)
            for name, zero in (("x", 1), ("down", 0), ("up", 0), ("out", -128))
        },
        "operations": (
            Depthwise("down", "x", np.ones((1, 3, 3), np.int8), np.int32([1]), np.int16([8192]), 2),
            Upsample("up", "down"),
            Pointwise(
                "out",
                "up",
                np.int8([[3]]),
                np.int32([5]),
                np.int8([1]),
                np.int16([16384]),
                "x",
                np.int16([2]),
            ),
        ),
        "inputs": ("x",),
        "outputs": ("out",),
    }


def small_graph():
    return Graph(**parts())
