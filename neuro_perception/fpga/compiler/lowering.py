"""Rewrites a graph as layers of the one kind that the engine runs: filter, multiply, finish."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import Build
from neuro_perception.fpga.isa import Rounding
from neuro_perception.runtime.graph import (
    NO_LEAK,
    Convolution,
    Depthwise,
    Graph,
    Operation,
    Pointwise,
    Tensor,
    Upsample,
    sources,
)

Fields = dict[str, Any]  # For each name, a number or one for each channel.
_CENTRE = 4


class Pass(NamedTuple):
    """One plane of the input, a plane being as many channels as there are lanes."""

    plane: int
    rows: tuple[int, ...]  # The rows of the window that it reads.
    filter_block: int
    matrix_block: int


@dataclass(frozen=True)
class Layer:
    """Each plane of the output is the sum of its passes, finished."""

    output: str
    input: str
    strided: bool
    spread: bool
    residual: str | None
    halved: bool  # The residual is a level below, and is upsampled as it is read.
    passes: tuple[tuple[Pass, ...], ...]
    finish_blocks: tuple[int, ...]


class Parameters:
    """The contents of the parameter memory. Equal blocks are kept once."""

    def __init__(self, build: Build) -> None:
        self._build, self._addresses, self.words = build, dict[bytes, int](), 0
        self.add(np.zeros((build.lanes, build.lanes)))  # For passes that multiply nothing.

    def data(self) -> bytes:
        """Every word."""
        return b"".join(self._addresses)

    def add(self, words: NDArray[Any]) -> int:
        """Store (count, lanes) values, and return their address."""
        key = words.astype("<i2").tobytes()
        if key not in self._addresses:
            self._addresses[key], self.words = self.words, self.words + len(words)
        if self.words > self._build.parameter_words:
            raise InputError(
                f"the model's weights do not fit the {self._build.parameter_words:,} words on the "
                "chip: prune it, or use depthwise-separable layers"
            )
        return self._addresses[key]

    def add_fields(self, layout: isa.Layout, fields: Fields, channels: int, plane: int) -> int:
        """Store one plane's share of the fields. Lanes past the last channel get zeros."""
        lanes, size = self._build.lanes, 2 * isa.block_words(layout)
        columns = {name: np.broadcast_to(each, channels).tolist() for name, each in fields.items()}
        packed = b"".join(
            isa.pack(layout, {name: each[channel] for name, each in columns.items()}).to_bytes(
                size, "little"
            )
            for channel in range(plane * lanes, min((plane + 1) * lanes, channels))
        )
        return self.add(
            np.frombuffer(packed.ljust(lanes * size, b"\0"), "<i2").reshape(lanes, -1).T
        )


class _Term(NamedTuple):
    """A filter of the input, and the (out, in) weights of what it gives."""

    fields: Fields
    rows: tuple[int, ...]
    weights: NDArray[np.int64]


def lower(graph: Graph, build: Build) -> tuple[list[Layer], Parameters]:
    """For a graph with no unused layers."""
    wide = [name for name, kind in graph.tensors.items() if kind.dtype == "int16"]
    if wide and build.bits < 16:
        raise InputError(f"the model has 16-bit tensors, as {wide[0]}: use the 16-bit build")
    lowering = _Lowering(graph, build)
    return lowering.layers(), lowering.parameters


class _Lowering:
    def __init__(self, graph: Graph, build: Build) -> None:
        self._graph, self._build, self.parameters = graph, build, Parameters(build)
        self._makers = {op.output: op for op in graph.operations}

    def layers(self) -> list[Layer]:
        graph = self._graph
        uses = Counter([*graph.outputs, *(name for op in graph.operations for name in sources(op))])
        fused = {
            op.output: maker
            for op in graph.operations
            if _is_plain_1x1(op)
            and uses[op.input] == 1
            and isinstance(maker := self._makers.get(op.input), Depthwise | Convolution)
            and _fits_depthwise_unit(maker)
        }
        absorbed = {maker.output for maker in fused.values()}
        inputs = {*graph.outputs, *(op.input for op in graph.operations)}
        layers = []
        for op in graph.operations:
            if isinstance(op, Upsample):
                if op.output in inputs:  # As a residual it is never made.
                    layers.append(self._upsampling(op))
            elif op.output not in absorbed:
                layers.append(self._layer(op, fused.get(op.output)))
        return layers

    def _layer(
        self, op: Pointwise | Depthwise | Convolution, depthwise: Depthwise | Convolution | None
    ) -> Layer:
        tensors, first = self._graph.tensors, depthwise or op
        source, kernel = tensors[op.input], _dense_kernel(op)
        if depthwise:
            fields = _filter(depthwise, tensors[depthwise.input], source)
            terms = [_Term(fields, (0, 1, 2), kernel[_CENTRE])]
        else:
            terms = [
                _Term(self._tap(tap, source), (tap // 3,), weights)
                for tap, weights in kernel.items()
            ]
        # Convolutions multiply codes less their zero point; the other operations, plain codes.
        centring = isinstance(op, Convolution) - (not isinstance(depthwise, Depthwise))
        weight_sums = sum(weights.sum(axis=1) for weights in kernel.values())
        finish = _finish(op, tensors)
        finish["bias"] = _wrapped(op.bias - centring * source.zero_point * weight_sums)
        residual = getattr(op, "residual", None)
        maker = self._makers.get(residual or "")
        spread = getattr(first, "transposed", False)
        return Layer(
            op.output,
            first.input,
            strided=getattr(first, "stride", 1) == 2 and not spread,
            spread=spread,
            residual=maker.input if isinstance(maker, Upsample) else residual,
            halved=isinstance(maker, Upsample),
            passes=self._passes(terms),
            finish_blocks=self._finish_blocks(finish, op.output),
        )

    def _upsampling(self, op: Upsample) -> Layer:
        """No products, and twice the residual times a half."""
        finish = {"gain": 2, "multiplier": 1 << 14, "leak": NO_LEAK, "offset": 1 << 14}
        blocks = self._finish_blocks(finish, op.output)
        return Layer(op.output, op.input, False, False, op.input, True, ((),) * len(blocks), blocks)

    def _tap(self, tap: int, source: Tensor) -> Fields:
        limit = 1 << isa.centred_bits(self._build) - 1
        unchanged = {"multiplier": 1 << isa.FILTER_FRACTION, "low": -limit, "high": limit - 1}
        return {f"weight{tap}": 1, "zero": source.zero_point, **unchanged}

    def _passes(self, terms: list[_Term]) -> tuple[tuple[Pass, ...], ...]:
        """Tiles of zeros get no pass."""
        lanes, layout = self._build.lanes, isa.filter_layout(self._build)
        outputs, inputs = terms[0].weights.shape
        passes: list[list[Pass]] = [[] for _ in range(0, outputs, lanes)]
        for term in terms:
            padded = np.pad(term.weights, ((0, -outputs % lanes), (0, -inputs % lanes)))
            for plane, columns in enumerate(np.hsplit(padded, padded.shape[1] // lanes)):
                block = self.parameters.add_fields(layout, term.fields, inputs, plane)
                for each, tile in zip(passes, np.vsplit(columns, len(passes)), strict=True):
                    if tile.any():
                        each.append(Pass(plane, term.rows, block, self.parameters.add(tile.T)))
        return tuple(map(tuple, passes))

    def _finish_blocks(self, fields: Fields, output: str) -> tuple[int, ...]:
        channels = self._graph.tensors[output].channels
        planes = range(self._build.planes(channels))
        return tuple(self.parameters.add_fields(isa.FINISH, fields, channels, n) for n in planes)


def _is_plain_1x1(op: Operation) -> bool:
    return isinstance(op, Pointwise) or (isinstance(op, Convolution) and op.side == op.stride == 1)


def _fits_depthwise_unit(op: Depthwise | Convolution) -> bool:
    return isinstance(op, Depthwise) or (op.depthwise and op.leak == NO_LEAK and not op.residual)


def _dense_kernel(op: Pointwise | Depthwise | Convolution) -> dict[int, NDArray[np.int64]]:
    """The (out, in) weights of each tap. A depthwise layer's are diagonal."""
    weights = op.weights.astype(np.int64)
    if isinstance(op, Pointwise) or weights.shape[1] == 1:
        return {_CENTRE: weights.reshape(len(weights), -1)}
    taps = weights.reshape(len(weights), 9, -1).swapaxes(0, 1)
    is_depthwise = isinstance(op, Depthwise) or op.depthwise
    return {tap: np.diagflat(each) if is_depthwise else each for tap, each in enumerate(taps)}


def _filter(op: Depthwise | Convolution, source: Tensor, result: Tensor) -> Fields:
    weights = op.weights.reshape(-1, 9).astype(np.int64)
    fields: Fields = {f"weight{tap}": weights[:, tap] for tap in range(9)}
    if isinstance(op, Depthwise):
        zero_point, fraction = 0, isa.FRACTIONS[Rounding.POINTWISE]
        fields["bias"] = op.bias + source.zero_point * weights.sum(axis=1)
    else:
        zero_point, fraction = result.zero_point, isa.FRACTIONS[Rounding[result.dtype.upper()]]
        fields |= {"bias": op.bias, "shift": op.shift}
    limits = np.iinfo(result.dtype)
    return fields | {
        "zero": source.zero_point,
        "multiplier": op.multiplier.astype(np.int64) << isa.FILTER_FRACTION - fraction,
        "low": limits.min - zero_point,
        "high": limits.max - zero_point,
    }


def _finish(op: Pointwise | Depthwise | Convolution, tensors: dict[str, Tensor]) -> Fields:
    fields: Fields = {"multiplier": op.multiplier, "shift": getattr(op, "shift", 0)}
    if not isinstance(op, Depthwise) and op.residual:
        fields["gain"] = op.gain
    rounding, zero_point, leak = Rounding.POINTWISE, 0, NO_LEAK
    if isinstance(op, Convolution):
        result = tensors[op.output]
        rounding, zero_point, leak = Rounding[result.dtype.upper()], result.zero_point, op.leak
        fields["addend_zero"] = tensors[op.residual].zero_point if op.residual else 0
    offset = 2 * zero_point + 1 << isa.FRACTIONS[rounding] - 1
    return fields | {"rounding": rounding, "leak": leak, "offset": offset}


def _wrapped(values: NDArray[Any]) -> NDArray[np.int32]:
    """The true sum fits 32 bits, so its parts may wrap."""
    return values.astype(np.int64).astype(np.int32)
