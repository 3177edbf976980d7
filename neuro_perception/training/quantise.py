"""Chooses integer weights and multipliers that meet the graph's bounds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.graph import MAX_GAIN, MAX_WEIGHT, Depthwise, Pointwise, Tensor
from neuro_perception.runtime.packing import MAX_SHORT_SUM, short_sum_load
from neuro_perception.training.network import Layer

Reals = NDArray[np.float64]
_Q15 = 1 << 15
# Leaves five or six bits below an output step, and room for four times the output's range.
_LEAST_MULTIPLIER = 512
_MAX_SHIFT = 12
_ROUNDING_HEADROOM = 1.04  # Nine roundings move a depthwise sum by under 4% of 16 bits.


@dataclass(frozen=True, eq=False)
class QuantisedLayer:
    """An integer operation, and the real weights that its integers stand for."""

    operation: Pointwise | Depthwise
    weights: Reals


def quantise(layer: Layer, weights: Reals, bias: Reals, types: dict[str, Tensor]) -> QuantisedLayer:
    """Each channel's multiplier is chosen first and its weight scale follows, so it is exact."""
    source, result = types[layer.input], types[layer.output]
    to_codes = source.scale / result.scale
    # In output codes for each input code, and in output codes.
    slopes = weights.reshape(len(weights), -1) * to_codes
    offset = bias / result.scale + result.zero_point
    if layer.kind == "depthwise":
        operation, step = _depthwise(layer, slopes, offset, source)
    else:
        operation, step = _pointwise(layer, slopes, offset, types)
    real = operation.weights.reshape(slopes.shape) * (step / to_codes)[:, None]
    return QuantisedLayer(operation, real.reshape(weights.shape))


def _integers(
    slopes: Reals, offset: Reals, step: Reals, source: Tensor
) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
    weights = np.rint(slopes / step[:, None]).clip(-MAX_WEIGHT, MAX_WEIGHT)
    bias = np.rint(offset / step) - source.zero_point * weights.sum(axis=1)
    return weights.astype(np.int8), bias.clip(-(1 << 30), 1 << 30).astype(np.int32)


def _depthwise(
    layer: Layer, slopes: Reals, offset: Reals, source: Tensor
) -> tuple[Pointwise | Depthwise, Reals]:
    # A full accumulator gives `multiplier` output codes, which must cover the worst input.
    ends = slopes * (np.array([-128, 127]) - source.zero_point)[:, None, None]
    low, high = offset + ends.min(axis=0).sum(axis=1), offset + ends.max(axis=0).sum(axis=1)
    for_sums = _ROUNDING_HEADROOM * np.maximum(-low, high)
    for_weights = _Q15 * np.abs(slopes).max(axis=1) / MAX_WEIGHT
    multiplier = np.ceil(np.maximum(for_sums, for_weights)).clip(1, _Q15 - 1)
    step = multiplier / _Q15
    weights, bias = _integers(slopes, offset, step, source)
    arrays = weights.reshape(-1, 3, 3), bias, multiplier.astype(np.int16)
    return Depthwise(layer.output, layer.input, *arrays, layer.stride), step


def _pointwise(
    layer: Layer, slopes: Reals, offset: Reals, types: dict[str, Tensor]
) -> tuple[Pointwise | Depthwise, Reals]:
    # Eight weights share a short sum, and rounding adds up to a half to each.
    finest = np.maximum(
        np.abs(slopes).max(axis=1) / MAX_WEIGHT, short_sum_load(slopes) / (MAX_SHORT_SUM - 4)
    )
    finest = np.maximum(finest * _Q15, _LEAST_MULTIPLIER / (1 << _MAX_SHIFT))
    shift = np.ceil(np.log2(_LEAST_MULTIPLIER / finest)).clip(0, _MAX_SHIFT)
    multiplier = np.ceil(finest * 2**shift).clip(1, _Q15 - 1)
    gain = None
    if layer.residual is not None:
        residual = types[layer.residual]
        product = _Q15 * residual.scale / types[layer.output].scale  # Of gain and multiplier.
        fitting = np.rint(product / np.floor(product / multiplier).clip(1, MAX_GAIN))
        multiplier = np.maximum(multiplier, fitting).clip(1, _Q15 - 1)
        gain = np.rint(product / multiplier).clip(0, MAX_GAIN).astype(np.int16)
        offset = offset - residual.zero_point * (gain * multiplier) / _Q15
    step = multiplier / _Q15 / 2**shift
    rounding = step * (2**shift - 1) / 2  # The shift rounds down.
    weights, bias = _integers(slopes, offset + rounding, step, types[layer.input])
    arrays = weights, bias, shift.astype(np.int8), multiplier.astype(np.int16)
    return Pointwise(layer.output, layer.input, *arrays, layer.residual, gain), step
