"""Cuts a network down to a plan: for each unit, the share of it that goes.

A unit is a group of tensors that share their channels, or for the other methods a layer.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.runtime.passes import channel_groups
from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.pruning.magnitude import (
    block_sizes,
    smallest,
    zero_blocks,
    zero_weights,
)
from neuro_perception.training.pruning.subject import Floats, Part, Subject

Plan = Mapping[str, float]
_MAGNITUDE_RATIOS = [step / 20 for step in range(20)]


class Surgeon:
    """Ratios always count from the subject's own network."""

    def __init__(self, subject: Subject, config: PruningConfig) -> None:
        self._subject, self._method = subject, config.method
        self._parts = subject.parts(subject.network)
        self._widths = _widths(self._parts)
        self._counts = [
            0 if p.weights is None else np.count_nonzero(p.weights) for p in self._parts
        ]
        self._groups = channel_groups([part.link for part in self._parts], subject.ports)
        self._zeros: dict[str, Any] = {}  # The share of each layer that is gone already.
        self.ratios: dict[str, list[float]]  # What each unit can lose, from 0 up.
        if config.method == "channels":
            self.ratios = {
                name: _channel_ratios(self._widths[name], config.multiple) for name in self._groups
            }
        else:
            self.ratios = {}
            for part in self._parts:
                if part.block and part.weights is not None:
                    block = part.block if config.method == "blocks" else (1, 1)
                    zeros = self._zeros[part.name] = np.mean(block_sizes(part.weights, block) == 0)
                    self.ratios[part.name] = [0.0, *(r for r in _MAGNITUDE_RATIOS if r > zeros)]
        self.ratios = {name: each for name, each in self.ratios.items() if len(each) > 1}
        if not self.ratios:
            wider = f"wider than {config.multiple} channels: lower --multiple"
            raise InputError(
                f"no layer is {wider if config.method == 'channels' else 'left to thin'}"
            )

    def sparsity(self, plan: Plan) -> float:
        """The share that the plan removes of the weights that are not zero yet."""
        tensors = self._by_tensor(plan) if self._method == "channels" else {}
        layers = {} if self._method == "channels" else plan
        left = total = 0.0
        for part, count in zip(self._parts, self._counts, strict=True):
            read = tensors.get(part.link.input, 0) if part.link.mixes else 0
            thinned = min(
                (1 - layers.get(part.name, 0)) / max(1 - self._zeros.get(part.name, 0), 1e-9), 1
            )
            left += count * (1 - read) * (1 - tensors.get(part.link.output, 0)) * thinned
            total += count
        return float(1 - left / total)

    def cut(self, network: Any, plan: Plan) -> Any:
        """A new network. `network` is the subject's, or one that a milder plan has cut."""
        parts = self._subject.parts(network)
        kept = {name: np.arange(width) for name, width in _widths(parts).items()}
        if self._method == "channels":
            for name, ratio in plan.items():
                norms = _channel_norms(parts, self._groups[name])
                gone = smallest(norms, len(norms) - round(self._widths[name] * (1 - ratio)))
                kept.update(dict.fromkeys(self._groups[name], np.flatnonzero(~gone)))
        result = self._subject.blank({name: len(each) for name, each in kept.items()})
        for old, new in zip(parts, self._subject.parts(result), strict=True):
            rows = kept.get(old.link.output, slice(None))
            for given, taken in zip(old.vectors, new.vectors, strict=True):
                taken[...] = given[rows]
            if old.weights is None or new.weights is None:
                continue
            columns = kept.get(old.link.input, slice(None)) if old.link.mixes else slice(None)
            new.weights[...] = old.weights[rows][..., columns]
            if old.block and self._method == "blocks":
                zero_blocks(new.weights, plan.get(old.name, 0), old.block, old.gain)
            if old.block and self._method == "weights":
                zero_weights(new.weights, plan.get(old.name, 0), old.gain)
        return result

    def _by_tensor(self, plan: Plan) -> dict[str, float]:
        return {tensor: ratio for name, ratio in plan.items() for tensor in self._groups[name]}


def _widths(parts: list[Part]) -> dict[str, int]:
    widths: dict[str, int] = {}
    for part in parts:
        link, weights = part.link, part.weights
        widths[link.output] = widths[link.input] if weights is None else len(weights)
    return widths


def _channel_ratios(width: int, multiple: int) -> list[float]:
    counts = range((width - 1) // multiple * multiple, 0, -multiple)
    return [0.0, *(1 - count / width for count in counts)]


def _channel_norms(parts: list[Part], group: list[str]) -> Floats:
    """The L2 norm of the weights that write each channel, times that of those that read it.

    A factor can move between the two without changing the network, so neither counts alone.
    """
    written, read = [], []
    for part in parts:
        if part.weights is None:
            continue
        squares = np.square(part.weights * np.reshape(part.gain, (-1, 1, 1)))
        squares /= squares.sum() + 1e-30  # Every layer has the same say.
        if part.link.output in group:
            written.append(squares.sum(axis=(1, 2)))
        if part.link.input in group and part.link.mixes:
            read.append(squares.sum(axis=(0, 1)))
    norms: Floats = np.sqrt(np.sum(written, axis=0) * np.sum(read, axis=0)).astype(np.float32)
    return norms
