"""The integer graph. One that can be constructed is safe to run: no accumulator can overflow.

Tensors are height x width x channels. The graph holds no image size: a tensor at level n has the
input's sides divided by 2**n, rounded up. `reference.py` defines what each operation computes.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError

MAX_WEIGHT = 63  # AVX2 adds two products in 16 bits, plain NEON four.
MAX_GAIN = 255
MAX_CHANNELS = 1024
MAX_OPERATIONS = 512
MAX_LEVEL = 8
LEAK_BITS = 12
NO_LEAK = 1 << LEAK_BITS
# Of a `Convolution`, by a tensor's type: the bits below its codes until the last rounding, and the
# bounds of the weights and the gain that multiply it.
FRACTION_BITS = {"int8": 20, "int16": 12}
WEIGHT_LIMITS = {"int8": MAX_WEIGHT, "int16": 32767}
GAIN_LIMITS = {"int8": 1 << 21, "int16": 1 << 14}


@dataclass(frozen=True)
class Tensor:
    """A code q stands for the real value `scale * (q - zero_point)`."""

    channels: int
    scale: float
    zero_point: int
    dtype: str = "int8"


@dataclass(frozen=True, eq=False)
class Pointwise:
    """A 1x1 convolution, plus `gain` times a residual tensor if there is one."""

    output: str
    input: str
    weights: NDArray[np.int8]  # (out, in)
    bias: NDArray[np.int32]
    shift: NDArray[np.int8]
    multiplier: NDArray[np.int16]
    residual: str | None = None
    gain: NDArray[np.int16] | None = None


@dataclass(frozen=True, eq=False)
class Depthwise:
    """A 3x3 convolution of each channel, padded with the input's zero point. Sums fit 16 bits."""

    output: str
    input: str
    weights: NDArray[np.int8]  # (channels, 3, 3)
    bias: NDArray[np.int32]
    multiplier: NDArray[np.int16]
    stride: int = 1


@dataclass(frozen=True)
class Upsample:
    """Repeats each pixel 2x2, to the size of the level above."""

    output: str
    input: str


@dataclass(frozen=True, eq=False)
class Convolution:
    """A 1x1 or 3x3 convolution in 8 or 16 bits, plus `gain` times a residual, then LeakyReLU.

    Transposed, it reads its input spread onto the even rows and columns of the level above.
    """

    output: str
    input: str
    weights: NDArray[Any]  # (out, side, side, in), typed as the input; (out, 3, 3, 1) if depthwise
    bias: NDArray[np.int32]
    shift: NDArray[np.int8]
    multiplier: NDArray[np.int16]
    stride: int = 1
    transposed: bool = False
    depthwise: bool = False
    leak: int = NO_LEAK  # The slope below zero, in 4096ths.
    residual: str | None = None
    gain: NDArray[np.int32] | None = None

    @property
    def side(self) -> int:
        """1 or 3."""
        return int(self.weights.shape[1])


Operation = Pointwise | Depthwise | Upsample | Convolution


def sources(op: Operation) -> tuple[str, ...]:
    """The tensors that an operation reads."""
    if isinstance(op, Pointwise | Convolution) and op.residual is not None:
        return op.input, op.residual
    return (op.input,)


def mixes_channels(op: Operation) -> bool:
    """Whether an output channel reads more than its own input channel."""
    return isinstance(op, Pointwise) or (isinstance(op, Convolution) and not op.depthwise)


def sum_range(weights: NDArray[np.int8]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The least and the greatest sum of products that int8 inputs can give each channel."""
    flat = weights.reshape(len(weights), -1).astype(np.int64)
    ends = np.stack([flat * -128, flat * 127])
    return ends.min(axis=0).sum(axis=1), ends.max(axis=0).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Graph:
    """Operations in the order they run, over named tensors."""

    tensors: dict[str, Tensor]
    operations: tuple[Operation, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    levels: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        require(len(self.operations) <= MAX_OPERATIONS, f"over {MAX_OPERATIONS} operations")
        for name, tensor in self.tensors.items():
            _check_tensor(name, tensor)
        ports = *self.inputs, *self.outputs
        require(len({*self.inputs}) + len({*self.outputs}) == len(ports), "a port is named twice")
        levels = dict.fromkeys(self.inputs, 0)
        for op in self.operations:
            require(isinstance(op, Operation), "a spiking layer among the others")
            for name in sources(op):
                require(name in levels, f"{op.output} reads {name} before it is computed")
            require(op.output not in levels, f"{op.output} is computed twice")
            require({op.output, *sources(op)} <= set(self.tensors), f"{op.output}: unknown tensor")
            levels[op.output] = _checked_level(op, self.tensors, levels)
        require(set(levels) == set(self.tensors), "a tensor is not both declared and computed")
        computed = set(levels) - set(self.inputs)
        require(bool(self.outputs) and set(self.outputs) <= computed, "an output is not computed")
        object.__setattr__(self, "levels", levels)

    def shape(self, name: str, height: int, width: int) -> tuple[int, int, int]:
        """The shape of a tensor, for inputs of the given size."""
        step = 1 << self.levels[name]
        return -(-height // step), -(-width // step), self.tensors[name].channels

    def multiplies(self, height: int, width: int, dtype: str | None = None) -> int:
        """Multiplications by a weight in one run: all, or those of one type."""
        return sum(
            op.weights.size * math.prod(self.shape(_weighted(op), height, width)[:2])
            for op in self.operations
            if not isinstance(op, Upsample) and dtype in (None, op.weights.dtype.name)
        )


def _weighted(op: Operation) -> str:
    """The tensor with one pixel for each use of a weight."""
    return op.input if isinstance(op, Convolution) and op.transposed else op.output


def require(condition: Any, fault: str) -> None:
    """Refuse a graph."""
    if not condition:
        raise InputError(f"invalid graph: {fault}")


def is_whole(value: Any, low: int, high: int) -> bool:
    """A file may hold a float or a bool where an int belongs."""
    return type(value) is int and low <= value <= high


def _check_tensor(name: str, tensor: Tensor) -> None:
    known = tensor.dtype in ("int8", "int16")
    require(known, f"{name} is {tensor.dtype}; this version runs only int8 and int16")
    require(is_whole(tensor.channels, 1, MAX_CHANNELS), f"{name} has {tensor.channels} channels")
    require(is_whole(tensor.zero_point, -128, 127), f"{name}'s zero point is not an int8")
    require(tensor.dtype == "int8" or not tensor.zero_point, f"{name} is int16 with a zero point")
    positive = isinstance(tensor.scale, float) and 0 < tensor.scale < math.inf
    require(positive, f"{name}'s scale is not a positive number")


def check_array(
    op: Any, name: str, dtype: str, shape: tuple[int, ...], low: int, high: int
) -> None:
    """Refuse an operation unless its named array is as described."""
    array = getattr(op, name)
    fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.shape == shape
    require(fits, f"{op.output}.{name} is not {dtype} of shape {shape}")
    require(low <= array.min() <= array.max() <= high, f"{op.output}.{name} exceeds {low}..{high}")


def _checked_level(op: Operation, tensors: dict[str, Tensor], levels: dict[str, int]) -> int:
    source, channels, level = tensors[op.input], tensors[op.output].channels, levels[op.input]
    if isinstance(op, Convolution):
        return _convolution_level(op, tensors, levels)
    types = {tensors[name].dtype for name in (op.output, *sources(op))}
    require(types == {"int8"}, f"{op.output} has an int16 tensor, which only a convolution takes")
    if isinstance(op, Upsample):
        require(tensors[op.output] == source, f"{op.output} is not typed as its input is")
        require(level > 0, f"{op.output} would be larger than the graph's input")
        return level - 1
    check_array(op, "bias", "int32", (channels,), -(1 << 30), 1 << 30)
    check_array(op, "multiplier", "int16", (channels,), 0, 32767)
    if isinstance(op, Depthwise):
        require(source.channels == channels, f"{op.output} changes the channel count")
        require(is_whole(op.stride, 1, 2), f"{op.output}'s stride is not 1 or 2")
        require(level + op.stride - 1 <= MAX_LEVEL, f"over {MAX_LEVEL} halvings")
        check_array(op, "weights", "int8", (channels, 3, 3), -MAX_WEIGHT, MAX_WEIGHT)
        low, high = sum_range(op.weights)
        fits = (low + op.bias >= -32768) & (high + op.bias <= 32767)
        require(fits.all(), f"{op.output} can overflow its 16-bit accumulator")
        return level + op.stride - 1
    # With these bounds a sum stays below 2**30 + 2**24, so it fits 32 bits.
    check_array(op, "weights", "int8", (channels, source.channels), -MAX_WEIGHT, MAX_WEIGHT)
    check_array(op, "shift", "int8", (channels,), 0, 31)
    if op.residual is not None:
        check_array(op, "gain", "int16", (channels,), -MAX_GAIN, MAX_GAIN)
        same = tensors[op.residual].channels == channels and levels[op.residual] == level
        require(same, f"{op.output} and its residual differ in shape")
    return level


def _convolution_level(op: Convolution, tensors: dict[str, Tensor], levels: dict[str, int]) -> int:
    source, channels = tensors[op.input], tensors[op.output].channels
    require(is_whole(op.stride, 1, 2), f"{op.output}'s stride is not 1 or 2")
    require(is_whole(op.leak, 0, NO_LEAK), f"{op.output}'s leak is not 0 to {NO_LEAK}")
    flags = {type(op.transposed), type(op.depthwise)}
    require(flags == {bool}, f"{op.output}'s transposed or depthwise is not true or false")
    require(not op.transposed or op.stride == 2, f"{op.output} is transposed, but not of stride 2")
    same = not op.depthwise or source.channels == channels
    require(same, f"{op.output} changes the channel count")
    level = levels[op.input] + (-1 if op.transposed else op.stride - 1)
    require(level >= 0, f"{op.output} would be larger than the graph's input")
    require(level <= MAX_LEVEL, f"over {MAX_LEVEL} halvings")

    side = 1 if np.shape(op.weights)[1:2] == (1,) and not (op.depthwise or op.transposed) else 3
    shape = channels, side, side, 1 if op.depthwise else source.channels
    limit = WEIGHT_LIMITS[source.dtype]
    check_array(op, "weights", source.dtype, shape, -limit, limit)
    check_array(op, "bias", "int32", (channels,), -(1 << 30), 1 << 30)
    check_array(op, "shift", "int8", (channels,), 0, 31)
    check_array(op, "multiplier", "int16", (channels,), 0, 32767)
    if source.dtype == "int16":  # Bytes cannot add up to 2**30.
        load = np.abs(op.weights.astype(np.int64)).sum(axis=(1, 2, 3)) * 32768 + np.abs(op.bias)
        require(load.max() < 1 << 31, f"{op.output} can overflow its 32-bit accumulator")
    if op.residual is not None:
        limit = GAIN_LIMITS[tensors[op.residual].dtype]
        check_array(op, "gain", "int32", (channels,), -limit, limit)
        same = tensors[op.residual].channels == channels and levels[op.residual] == level
        require(same, f"{op.output} and its residual differ in shape")
    return level


class Session(Protocol):
    """A graph at one size. Write into `inputs`, call `run`, read `outputs`."""

    inputs: dict[str, NDArray[Any]]
    outputs: dict[str, NDArray[Any]]

    def run(self, rows: range | None = None) -> None:
        """Compute the outputs. Given rows, the others may be stale."""
