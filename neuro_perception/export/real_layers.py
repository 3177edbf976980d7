"""An integer graph as ordinary convolutions of real numbers, which is what other runtimes take."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import (
    FRACTION_BITS,
    NO_LEAK,
    Convolution,
    Depthwise,
    Graph,
    Pointwise,
    Upsample,
)

Reals = NDArray[np.float64]


class ByteType(NamedTuple):
    """A tensor as uint8."""

    scale: float
    zero_point: int


@dataclass(frozen=True, eq=False)
class RealLayer:
    """A convolution, then the sum with a residual, then `slope` times what is below zero."""

    output: str
    input: str
    weights: Reals  # (out, in, rows, columns), where `in` is 1 if depthwise
    bias: Reals
    stride: int
    depthwise: bool
    transposed: bool
    residual: str | None
    slope: float
    step: Reals  # Each output's weights, in this unit, fit int8.

    def whole_weights(self) -> NDArray[np.int8]:
        """In units of `step`."""
        return np.rint(self.weights / self.step[:, None, None, None]).astype(np.int8)


def real_layers(graph: Graph) -> tuple[list[RealLayer | Upsample], dict[str, ByteType]]:
    """The layers, and each tensor in bytes, which for an int16 one is a far coarser type."""
    units = {name: np.full(kind.channels, kind.scale) for name, kind in graph.tensors.items()}
    layers: list[RealLayer | Upsample] = []
    for op in graph.operations:
        if isinstance(op, Upsample):
            units[op.output] = units[op.input]
        layers.append(op if isinstance(op, Upsample) else _real_layer(op, graph, units))
    types = {
        name: ByteType(
            float(units[name].max()) * (1 if kind.dtype == "int8" else 256), kind.zero_point + 128
        )
        for name, kind in graph.tensors.items()
    }
    return layers, types


def _real_layer(
    op: Pointwise | Depthwise | Convolution, graph: Graph, units: dict[str, Reals]
) -> RealLayer:
    """Also sets the real value of a code in each output channel, so that a sum needs no gain."""
    source, result = graph.tensors[op.input], graph.tensors[op.output]
    is_general, residual = isinstance(op, Convolution), getattr(op, "residual", None)
    is_depthwise = getattr(op, "depthwise", isinstance(op, Depthwise))
    side = 3 if is_depthwise else getattr(op, "side", 1)
    whole: NDArray[Any] = op.weights.reshape(len(op.bias), side, side, -1).astype(np.float64)
    one = 2.0 ** (FRACTION_BITS[result.dtype] if is_general else 15)
    divisor = 2.0 ** np.asarray(getattr(op, "shift", 0))
    codes_a_count = op.multiplier / one / divisor
    offset = (op.bias - (divisor - 1) / 2) * codes_a_count  # The shift rounds down.
    if not is_general:  # These take and give codes with their zero points in them.
        offset += source.zero_point * whole.sum(axis=(1, 2, 3)) * codes_a_count - result.zero_point
    if residual is not None:
        gain = np.asarray(getattr(op, "gain", 0)) * (1.0 if is_general else op.multiplier / 1) / one
        offset += 0 if is_general else gain * graph.tensors[residual].zero_point
        if not np.allclose(units[residual], gain * units[op.output], rtol=0.02):
            if gain.min() <= 0 or op.output in graph.outputs:
                raise InputError(f"{op.output} does not add its residual plainly")
            units[op.output] = units[residual] / gain
    read = units[op.input][:, None, None, None] if is_depthwise else units[op.input]
    real_a_count = codes_a_count * units[op.output]
    weights = (whole * real_a_count[:, None, None, None] / read).transpose(0, 3, 1, 2)
    step = np.abs(weights).max(axis=(1, 2, 3)) / 63 if is_general else real_a_count / read.max()
    is_relu = result.zero_point == -128
    return RealLayer(
        op.output,
        op.input,
        weights,
        offset * units[op.output],
        getattr(op, "stride", 1),
        is_depthwise,
        getattr(op, "transposed", False),
        residual,
        0.0 if is_relu else getattr(op, "leak", NO_LEAK) / NO_LEAK,
        np.maximum(step, np.abs(weights).max(axis=(1, 2, 3)) / 127).clip(min=1e-9),
    )
