"""The slow back end that defines each operation, down to rounding and saturation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.graph import (
    FRACTION_BITS,
    LEAK_BITS,
    Convolution,
    Depthwise,
    Graph,
    Pointwise,
)

Codes = NDArray[Any]  # int8 or int16


class ReferenceSession:
    """A graph at one size. Write into `inputs`, call `run`, read `outputs`."""

    def __init__(self, graph: Graph, height: int, width: int) -> None:
        self._graph, self._size = graph, (height, width)
        self.inputs, self.outputs = (
            {
                name: np.zeros(graph.shape(name, height, width), graph.tensors[name].dtype)
                for name in names
            }
            for names in (graph.inputs, graph.outputs)
        )

    def run(self, rows: range | None = None) -> None:
        """Compute the outputs whole, whichever rows are wanted."""
        values = evaluate(self._graph, self.inputs)
        for name, output in self.outputs.items():
            output[...] = values[name]


def evaluate(graph: Graph, inputs: dict[str, Codes]) -> dict[str, Codes]:
    """Every tensor of the graph."""
    values = dict(inputs)
    height, width, _ = inputs[graph.inputs[0]].shape
    for op in graph.operations:
        x = values[op.input]
        if isinstance(op, Pointwise):
            values[op.output] = _pointwise(op, x, values)
        elif isinstance(op, Depthwise):
            values[op.output] = _depthwise(op, x, graph.tensors[op.input].zero_point)
        elif isinstance(op, Convolution):
            values[op.output] = _convolution(op, graph, values, (height, width))
        else:
            rows, columns, _ = graph.shape(op.output, height, width)
            values[op.output] = x.repeat(2, axis=0).repeat(2, axis=1)[:rows, :columns]
    return values


def _rescale(value: NDArray[Any], multiplier: NDArray[np.int16]) -> Codes:
    """A Q15 multiply that rounds halves up. Saturation at the zero point -128 is the ReLU."""
    scaled: NDArray[np.int64] = (value * multiplier + (1 << 14)) >> 15
    return scaled.clip(-128, 127).astype(np.int8)


def _pointwise(op: Pointwise, x: Codes, values: dict[str, Codes]) -> Codes:
    # Doubles hold these sums exactly, and numpy multiplies them far faster than integers.
    sums = (x.astype(np.float64) @ op.weights.T.astype(np.float64)).astype(np.int64) + op.bias
    value = (sums >> op.shift).clip(-32768, 32767)
    if op.residual is not None and op.gain is not None:
        value = (value + values[op.residual].astype(np.int64) * op.gain).clip(-32768, 32767)
    return _rescale(value, op.multiplier)


def _depthwise(op: Depthwise, x: Codes, zero_point: int) -> Codes:
    height, width, _ = x.shape
    padded = np.pad(x.astype(np.int64), ((1, 1), (1, 1), (0, 0)), constant_values=zero_point)
    sums = op.bias.astype(np.int64)
    for dy, dx in np.ndindex(3, 3):
        window = padded[dy : dy + height : op.stride, dx : dx + width : op.stride]
        sums = sums + window * op.weights[:, dy, dx]
    return _rescale(sums, op.multiplier)


def _convolution(
    op: Convolution, graph: Graph, values: dict[str, Codes], size: tuple[int, int]
) -> Codes:
    def centred(name: str) -> NDArray[np.int64]:
        return values[name].astype(np.int64) - graph.tensors[name].zero_point

    x, stride, reach = centred(op.input), op.stride, op.side // 2
    if op.transposed:
        spread = np.zeros((*graph.shape(op.output, *size)[:2], x.shape[2]), np.int64)
        spread[::2, ::2] = x
        x, stride = spread, 1
    height, width, _ = x.shape
    padded = np.pad(x.astype(np.float64), ((reach, reach), (reach, reach), (0, 0)))
    sums = op.bias.astype(np.float64)
    for dy, dx in np.ndindex(op.side, op.side):
        window = padded[dy : dy + height : stride, dx : dx + width : stride]
        weights = op.weights[:, dy, dx].T.astype(np.float64)
        sums = sums + (window * weights if op.depthwise else window @ weights)
    value = (sums.astype(np.int64) >> op.shift).clip(-32768, 32767) * op.multiplier
    if op.residual is not None and op.gain is not None:
        value += centred(op.residual) * op.gain
    value = np.maximum(value, (value >> LEAK_BITS) * op.leak)
    result = graph.tensors[op.output]
    bits, limits = FRACTION_BITS[result.dtype], np.iinfo(result.dtype)
    codes: Codes = ((value + (1 << bits - 1)) >> bits) + result.zero_point
    return codes.clip(limits.min, limits.max).astype(result.dtype)
