"""Turns a float DepthNet into an integer graph, with any choice of 8 and 16 bits."""

import bisect
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from neuro_perception.depth.completion.depthnet.network import INPUT, INPUTS, OUTPUTS
from neuro_perception.runtime.graph import (
    FRACTION_BITS,
    GAIN_LIMITS,
    NO_LEAK,
    WEIGHT_LIMITS,
    Convolution,
    Graph,
    Tensor,
)
from neuro_perception.runtime.native import Processor
from neuro_perception.training.depthnet.data import Pair
from neuro_perception.training.depthnet.network import LEAK, DepthNet, Layer
from neuro_perception.training.depthnet.scoring import Method, by_graph, float_input, score

Reals = NDArray[np.float64]
Ranges = dict[str, Reals]  # For each tensor, images x (below zero, above zero) x channels.
_HEADROOM = 2  # Sixteen bits can spare one for scenes that were not measured.
_MAX_MULTIPLIER = 32767


@dataclass(frozen=True, eq=False)
class _Format:
    """A tensor's type, with the real value of a code in each channel.

    LeakyReLU commutes with a positive factor, so each channel can be stretched to fill the type,
    and the next layer's weights undo it.
    """

    dtype: str
    zero_point: int
    steps: Reals


def measure_ranges(network: DepthNet, inputs: Iterable[torch.Tensor]) -> Ranges:
    """How far each channel goes from zero in each image."""
    seen: dict[str, list[Any]] = {}
    with torch.no_grad():
        for depths in inputs:
            for name, value in network.tensors(depths).items():
                pixels = value.permute(0, 2, 3, 1).flatten(end_dim=2)
                seen.setdefault(name, []).append([-pixels.amin(0).numpy(), pixels.amax(0).numpy()])
    ranges = {name: np.array(ends, np.float64) for name, ends in seen.items()}
    return {name: ends.clip(min=max(ends.max() / 1000, 1e-4)) for name, ends in ranges.items()}


def quantise(network: DepthNet, ranges: Ranges, narrow: Collection[str]) -> Graph:
    """The `narrow` tensors, and the weights that read them, are int8. The rest is int16."""
    formats = {"depths": _Format(INPUT.dtype, 0, np.full(INPUT.channels, INPUT.scale))}
    tensors, operations = {"depths": INPUT}, []
    for layer in network.layers:
        weight, bias = network.parameters_of(layer)
        weights = weight.detach().double().permute(0, 2, 3, 1).numpy()
        offsets = np.zeros(layer.channels) if bias is None else bias.detach().double().numpy()
        wanted = _format_for(ranges[layer.output], layer.output in narrow)
        operation, result = _convolution(layer, weights, offsets, formats, wanted, ranges)
        operations.append(operation)
        formats[layer.output] = result
        scale = float(result.steps.max())
        tensors[layer.output] = Tensor(layer.channels, scale, result.zero_point, result.dtype)
    return Graph(tensors, tuple(operations), INPUTS, OUTPUTS)


def _format_for(ends: Reals, is_narrow: bool) -> _Format:
    if not is_narrow:
        return _Format("int16", 0, _HEADROOM * ends.max(axis=(0, 1)) / 32767)
    below, above = ends.mean(axis=0)  # Eight bits cannot afford the worst image's range.
    codes_below = int(np.clip(round(255 * np.median(below / (below + above))), 16, 239))
    steps = np.maximum(below / codes_below, above / (255 - codes_below))
    return _Format("int8", codes_below - 128, steps)


def _convolution(
    layer: Layer,
    weights: Reals,
    offsets: Reals,
    formats: dict[str, _Format],
    wanted: _Format,
    ranges: Ranges,
) -> tuple[Convolution, _Format]:
    """The operation, and its output's format: coarser than wanted if the bounds need that."""
    source, one = formats[layer.input], 1 << FRACTION_BITS[wanted.dtype]
    per_code = weights * (source.steps[:, None, None, None] if layer.depthwise else source.steps)
    finest = _finest_unit(per_code, offsets, source.dtype)
    steps = np.maximum(wanted.steps, finest * one / _MAX_MULTIPLIER)
    below, above = ranges[layer.output].max(axis=0)
    largest_sum = np.maximum(below / LEAK if layer.leaky else below, above)
    gain = None
    if layer.residual is not None:
        residual = formats[layer.residual]
        steps = np.maximum(steps, residual.steps * one / GAIN_LIMITS[residual.dtype])
        gain = np.rint(residual.steps * one / steps).astype(np.int32)
        largest_sum = largest_sum + ranges[layer.residual].max(axis=(0, 1))
    # The shift must bring the largest sum into 16 bits, and leave a multiplier that fits 16 too.
    least = finest * one / steps
    needed = np.ceil(np.log2(_HEADROOM * largest_sum / (32767 * finest)))
    shift = np.minimum(needed, np.floor(np.log2(_MAX_MULTIPLIER / least))).clip(0, 31)
    multiplier = np.ceil(least * 2**shift).clip(1, _MAX_MULTIPLIER)
    unit = multiplier * steps / one / 2**shift
    operation = Convolution(
        layer.output,
        layer.input,
        _rounded(per_code / unit[:, None, None, None]).astype(source.dtype),
        np.rint(offsets / unit + (2**shift - 1) / 2).astype(np.int32),  # The shift rounds down.
        shift.astype(np.int8),
        multiplier.astype(np.int16),
        2 if layer.transposed else layer.stride,
        layer.transposed,
        layer.depthwise,
        round(LEAK * NO_LEAK) if layer.leaky else NO_LEAK,
        layer.residual,
        gain,
    )
    return operation, _Format(wanted.dtype, wanted.zero_point, steps)


def _finest_unit(per_code: Reals, offsets: Reals, dtype: str) -> Reals:
    """The least real value of one count in each channel's sum, within the graph's bounds."""
    sizes = np.abs(per_code).reshape(len(per_code), -1)
    bounds = [1.0001 * sizes.max(axis=1) / WEIGHT_LIMITS[dtype], np.abs(offsets) / 2**29]
    if dtype == "int16":  # Rounding adds under 1 to each weight, and a little to the bias.
        bounds.append((sizes.sum(axis=1) + np.abs(offsets) / 32768) / (65000 - sizes.shape[1]))
    finest: Reals = np.max(bounds, axis=0).clip(min=1e-12)
    return finest


def _rounded(weights: Reals) -> Reals:
    """Each 3x3 keeps its sum, so that a filter of differences stays blind to the depth itself."""
    taps = weights.reshape(len(weights), -1, weights.shape[3])
    floors = np.floor(taps)
    ranks = np.argsort(np.argsort(floors - taps, axis=1), axis=1)
    ups = ranks < np.rint((taps - floors).sum(axis=1, keepdims=True))
    rounded: Reals = (floors + ups).reshape(weights.shape)
    return rounded


_RANKING_SHARE = 8  # One image in so many is enough to rank the layers.


def mixed_graph(
    network: DepthNet, samples: Sequence[Pair], cost: float, processor: Processor
) -> Graph:
    """As many int8 tensors as raise RMSE and MAE by under `cost`, the least harmful first."""
    ranges = measure_ranges(network, (float_input(sparse) for sparse, _ in samples))
    if not cost:
        return quantise(network, ranges, ())

    def method(narrow: Collection[str]) -> Method:
        return by_graph(quantise(network, ranges, narrow), processor)

    wide = method(())
    limits = {name: (1 + cost) * value for name, value in score(wide, samples).items()}
    few = [(sparse, truth > 0, wide(sparse)) for sparse, truth in samples[::_RANKING_SHARE]]

    def harm(name: str) -> float:
        narrowed = method([name])
        changes = (np.abs(narrowed(sparse) - depth)[known] for sparse, known, depth in few)
        return float(sum(np.nansum(each) for each in changes))

    def is_too_many(count: int) -> bool:
        scores = score(method(order[:count]), samples)
        return any(scores[name] > limits[name] for name in ("rmse", "mae"))

    order = sorted((each.output for each in network.layers if each.output not in OUTPUTS), key=harm)
    count = bisect.bisect_left(range(1, len(order) + 1), True, key=is_too_many)
    return quantise(network, ranges, order[:count])
