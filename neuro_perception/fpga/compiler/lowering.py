"""Rewrites a graph as layers of the one kind that the engine runs: filter, multiply, finish."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import MAX_PAIRED_COLUMNS, SIDE_LANE, Build
from neuro_perception.fpga.compiler import patterns
from neuro_perception.fpga.compiler.passes import Pass, Tile, paired
from neuro_perception.fpga.isa import Rounding
from neuro_perception.runtime.graph import (
    NO_LEAK,
    Convolution,
    Depthwise,
    Graph,
    Pointwise,
    Tensor,
    Upsample,
)

Fields = dict[str, Any]  # For each name, a number or one for each channel.
_CENTRE = 4
# For the even and the odd columns of a transposed layer's output: the columns of its kernel that
# meet no inserted zero, and the column of a window on the small input that each of them meets.
_PHASES = {1: 1}, {0: 1, 2: 2}


@dataclass(frozen=True)
class Layer:
    """Each plane of the output is the sum of its passes, finished."""

    output: str
    input: str
    strided: bool
    spread: bool
    residual: str | None
    halved: bool  # The residual is a level below, and is upsampled as it is read.
    # By phase and plane. Two phases make the even and the odd columns apart.
    passes: tuple[tuple[tuple[Pass, ...], ...], ...]
    finish_blocks: tuple[int, ...]
    packs: bool = False  # Its input and its output are packed.
    unpacks: bool = False  # Only its input is.
    side: str | None = None  # Another output of the graph, which it makes in SIDE_LANE.

    @property
    def interleaved(self) -> bool:
        """Whether it has two phases."""
        return len(self.passes) > 1

    @property
    def reach(self) -> set[int]:
        """The rows of the window that any pass reads."""
        planes = (plane for phase in self.passes for plane in phase)
        return {row for plane in planes for each in plane for row in each.rows}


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


def lower(
    graph: Graph, build: Build, width: int, revision: int = isa.REVISION
) -> tuple[list[Layer], Parameters]:
    """For a graph with no unused layers."""
    wide = [name for name, kind in graph.tensors.items() if kind.dtype == "int16"]
    if wide and build.bits < 16:
        raise InputError(f"the model has 16-bit tensors, as {wide[0]}: use the 16-bit build")
    lowering = _Lowering(graph, build, width, revision)
    return lowering.layers(), lowering.parameters


class _Lowering:
    def __init__(self, graph: Graph, build: Build, width: int, revision: int) -> None:
        self._graph, self._build, self.parameters = graph, build, Parameters(build)
        self._width, self._revision = width, revision
        self._makers = {op.output: op for op in graph.operations}
        self._sides = patterns.side_outputs(graph) if revision else {}
        self._packings = patterns.packings(graph, build) if revision else {}

    def layers(self) -> list[Layer]:
        graph = self._graph
        fused = patterns.fused_filters(graph)
        absorbed = {op.output for op in (*fused.values(), *self._sides.values())}
        inputs = {*graph.outputs, *(op.input for op in graph.operations)}
        layers = []
        for op in graph.operations:
            if isinstance(op, Upsample):
                if op.output in inputs:  # As a residual it is never made.
                    layers.append(self._upsampling(op))
            elif packing := self._packings.get(op.output):
                layers.append(self._layer(packing.on_words, None))
            elif op.output not in absorbed:
                layers.append(self._layer(op, fused.get(op.output)))
        return layers

    def _layer(
        self, op: Pointwise | Depthwise | Convolution, depthwise: Depthwise | Convolution | None
    ) -> Layer:
        tensors, first = self._graph.tensors, depthwise or op
        source, kernel = tensors[op.input], _dense_kernel(op)
        spread = getattr(first, "transposed", False)
        finish, channels = _finish(op, tensors, isinstance(depthwise, Depthwise)), len(op.weights)
        if side := self._sides.get(op.output):
            finish, channels = _beside(finish, channels, _finish(side, tensors)), SIDE_LANE + 1
            gap = np.zeros((SIDE_LANE - len(op.weights), source.channels), np.int64)
            kernel = {_CENTRE: np.vstack([kernel[_CENTRE], gap, _dense_kernel(side)[_CENTRE]])}
        if depthwise:
            fields = _filter(depthwise, tensors[depthwise.input], source)
            if packing := self._packings.get(depthwise.input):
                fields["packed_channel"] = packing.channels
            phases = [[_Term(fields, (0, 1, 2), kernel[_CENTRE])]]
        elif spread and self._revision:
            phases = [self._taps(_of_phase(kernel, columns), source) for columns in _PHASES]
        else:
            phases = [self._taps(kernel, source)]
        may_pair = (
            self._revision > 0
            and len(phases) == 1
            and source.dtype == "int8"
            and self._graph.shape(op.output, 1, self._width)[1] <= MAX_PAIRED_COLUMNS
        )
        unpacks = first.input in self._packings
        residual = getattr(op, "residual", None)
        maker = self._makers.get(residual or "")
        return Layer(
            op.output,
            first.input,
            strided=getattr(first, "stride", 1) == 2 and not spread,
            spread=spread,
            residual=maker.input if isinstance(maker, Upsample) else residual,
            halved=isinstance(maker, Upsample),
            passes=tuple(self._passes(terms, may_pair, unpacks) for terms in phases),
            finish_blocks=self._finish_blocks(finish, channels),
            packs=op.output in self._packings,
            unpacks=unpacks,
            side=side.output if side else None,
        )

    def _upsampling(self, op: Upsample) -> Layer:
        """No products, and twice the residual times a half."""
        finish = {"gain": 2, "multiplier": 1 << 14, "leak": NO_LEAK, "offset": 1 << 14}
        blocks = self._finish_blocks(finish, self._graph.tensors[op.output].channels)
        passes = (((),) * len(blocks),)
        return Layer(op.output, op.input, False, False, op.input, True, passes, blocks)

    def _taps(self, kernel: dict[int, NDArray[np.int64]], source: Tensor) -> list[_Term]:
        limit = 1 << isa.centred_bits(self._build) - 1
        unchanged = {"multiplier": 1 << isa.FILTER_FRACTION, "low": -limit, "high": limit - 1}
        return [
            _Term({f"weight{tap}": 1, "zero": source.zero_point, **unchanged}, (tap // 3,), weights)
            for tap, weights in kernel.items()
        ]

    def _passes(
        self, terms: list[_Term], may_pair: bool, unpacks: bool
    ) -> tuple[tuple[Pass, ...], ...]:
        """Tiles of zeros get no pass. A packed input has only one plane."""
        lanes, layout = self._build.lanes, isa.filter_layout(self._build)
        outputs, inputs = terms[0].weights.shape
        tiles: list[list[Tile]] = [[] for _ in range(0, outputs, lanes)]
        for term in terms:
            padded = np.pad(term.weights, ((0, -outputs % lanes), (0, -inputs % lanes)))
            for plane, columns in enumerate(np.hsplit(padded, padded.shape[1] // lanes)):
                block = self.parameters.add_fields(layout, term.fields, inputs, plane)
                for each, weights in zip(tiles, np.vsplit(columns, len(tiles)), strict=True):
                    if weights.any():
                        each.append(Tile(0 if unpacks else plane, term.rows, block, weights.T))
                        if not may_pair:  # In the order in which the first release stored them.
                            self.parameters.add(weights.T)
        return tuple(
            tuple(map(self._stored, each)) for each in (paired(tiles) if may_pair else tiles)
        )

    def _stored(self, tile: Tile) -> Pass:
        matrix_block = self.parameters.add(tile.weights)
        return Pass(tile.plane, tile.rows, tile.filter_block, matrix_block, tile.paired)

    def _finish_blocks(self, fields: Fields, channels: int) -> tuple[int, ...]:
        planes = range(self._build.planes(channels))
        return tuple(self.parameters.add_fields(isa.FINISH, fields, channels, n) for n in planes)


def _of_phase(
    kernel: dict[int, NDArray[np.int64]], columns: dict[int, int]
) -> dict[int, NDArray[np.int64]]:
    return {
        3 * row + met: kernel[3 * row + own] for row in range(3) for own, met in columns.items()
    }


def _beside(fields: Fields, channels: int, side: Fields) -> Fields:
    """The fields of these channels, and in SIDE_LANE those of another."""
    joined = {name: np.zeros(SIDE_LANE + 1, np.int64) for name in (*fields, *side)}
    for name, lanes in joined.items():
        lanes[:channels] = fields.get(name, 0)
        lanes[SIDE_LANE:] = side.get(name, 0)
    return joined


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


def _finish(
    op: Pointwise | Depthwise | Convolution, tensors: dict[str, Tensor], gets_codes: bool = False
) -> Fields:
    """The array gets codes less their zero point, or plain ones from a fused `Depthwise`."""
    # Convolutions multiply the former; the other operations, the latter.
    centring = isinstance(op, Convolution) - (not gets_codes)
    weight_sums = op.weights.reshape(len(op.weights), -1).sum(axis=1, dtype=np.int64)
    fields: Fields = {
        "bias": _wrapped(op.bias - centring * tensors[op.input].zero_point * weight_sums),
        "multiplier": op.multiplier,
        "shift": getattr(op, "shift", 0),
    }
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
