"""A layer's constants in the order that the C kernels read them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.graph import Convolution, Depthwise, Pointwise

BLOCK = 16
SPARSE_BLOCK = BLOCK, 4  # Outputs and inputs whose weights are skipped when all are zero.
MAX_SHORT_SUM = 128  # 255 * 128 is the last such product to fit 16 bits.


class Crossover(NamedTuple):
    """The share of a layer's groups of weights that must be zero for sparse to be the faster."""

    pointwise: float
    convolution: float = 0.03


# From `neuro-perception bench sparse`, and for NEON from benchmarks/neon_estimate.py.
CROSSOVERS = {
    "avx512vnni": Crossover(0.18, 0.12),
    "avx512": Crossover(0.31),
    "avx2": Crossover(0.25),
    "neondot": Crossover(0.2),
    "neon": Crossover(0.6),
    "portable": Crossover(0.03),
}


def block_count(channels: int) -> int:
    """How many 16-channel blocks hold this many channels."""
    return -(-channels // BLOCK)


def pack(op: Pointwise | Depthwise, flip: int) -> dict[str, NDArray[Any]]:
    """The arrays of `np_layer`. A flip of 0x80 adds 128 to each input, and the bias undoes it."""
    weight_sums = op.weights.reshape(len(op.weights), -1).sum(axis=1, dtype=np.int64)
    bias = _padded(op.bias - flip * weight_sums)
    packed = {"multiplier": _padded(op.multiplier)}
    if isinstance(op, Depthwise):
        taps = _padded(op.weights.reshape(-1, 9), axes=1).reshape(-1, BLOCK, 9)
        # The bias may wrap here, as the kernel's partial sums do.
        return {**packed, "weights": taps.transpose(0, 2, 1), "bias": bias.astype(np.int16)}
    if op.gain is not None and op.residual is not None:
        packed["gain"] = _padded(op.gain)
    weights = _padded(op.weights, axes=2)
    quads = weights.reshape(len(weights) // BLOCK, BLOCK, -1, 4).transpose(0, 2, 1, 3)
    shift = _padded(op.shift).astype(np.int32)
    return {**packed, "weights": quads, "bias": bias.astype(np.int32), "shift": shift}


def pack_convolution(op: Convolution, stored_zero: int) -> dict[str, NDArray[Any]]:
    """The arrays of `np_layer`. The bias takes off what the kernels read for an input of zero."""
    taps = op.weights.astype(np.int64).sum(axis=3)
    phases = (slice(1, 2), slice(0, 3, 2)) if op.transposed else (slice(None),)
    biases = [
        op.bias - stored_zero * taps[:, y, x].sum(axis=(1, 2)) for y in phases for x in phases
    ]
    per_channel: dict[str, NDArray[Any]] = {"shift": op.shift, "multiplier": op.multiplier}
    if op.gain is not None and op.residual is not None:
        per_channel["gain"] = op.gain
    return {
        **({"weights": _tap_pairs(op)} if op.depthwise else {}),
        "bias": np.array([_padded(bias) for bias in biases], np.int32),
        **{name: _padded(array).astype(np.int32) for name, array in per_channel.items()},
    }


def weight_groups(op: Pointwise | Convolution) -> NDArray[np.uint8]:
    """[out block][tap][group][64 bytes], where a group is [16 out][4 bytes of inputs]."""
    weights = op.weights.reshape(len(op.weights), -1, op.weights.shape[-1])
    data = np.ascontiguousarray(weights).view(np.uint8)
    data = np.pad(data, [(0, -len(data) % BLOCK), (0, 0), (0, -data.shape[2] % 4)])
    groups = data.reshape(-1, BLOCK, data.shape[1], data.shape[2] // 4, 4).transpose(0, 2, 3, 1, 4)
    return groups.reshape(*groups.shape[:3], 4 * BLOCK)


def blocked_rows(
    groups: NDArray[np.uint8], is_sparse: bool, in_pitch: int, in_bytes: int
) -> dict[str, NDArray[Any]]:
    """The blocked CSR arrays of `np_layer`, for input rows whose blocks are `in_pitch` apart."""
    kept = groups.any(axis=3) | (not is_sparse)
    block, group = np.divmod(np.nonzero(kept)[2], 4 * in_bytes)
    return {
        "weights": groups[kept],
        "starts": np.r_[0, kept.sum(axis=2).cumsum()].astype(np.int32),
        "columns": (block * in_pitch + 4 * group).astype(np.int32),
    }


def short_sum_load(weights: NDArray[Any]) -> NDArray[Any]:
    """For each output, the largest one-signed sum of the weights that share a 16-bit AVX2 lane.

    Up to `MAX_SHORT_SUM` a whole block adds up before it is widened, which saves three multiplies
    in eight. Results are the same either way.
    """
    lanes = _padded(weights, axes=2)[: len(weights)].reshape(len(weights), -1, 4, 2, 2)
    sums = [np.maximum(sign * lanes, 0).sum(axis=(2, 4)) for sign in (1, -1)]
    load: NDArray[Any] = np.maximum(*sums).max(axis=(1, 2))
    return load


def _tap_pairs(op: Convolution) -> NDArray[np.int16]:
    """Of each row, the two taps that read neighbouring pixels, then the other one and a zero."""
    rows = np.pad(_padded(op.weights[..., 0]), [(0, 0), (0, 0), (0, 1)]).astype(np.int16)
    pairs = rows[..., [0, 2, 1, 3] if op.transposed else [0, 1, 2, 3]]
    return pairs.reshape(-1, BLOCK, 6, 2).transpose(0, 2, 1, 3)


def _padded(array: NDArray[Any], axes: int = 1) -> NDArray[Any]:
    widths = [(0, -side % BLOCK if axis < axes else 0) for axis, side in enumerate(array.shape)]
    return np.pad(array, widths)
