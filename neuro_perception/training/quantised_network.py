"""The network with its batch norms folded, training through the rounding of its integer form."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from neuro_perception.runtime.graph import Graph, Operation, Tensor, Upsample
from neuro_perception.training.network import FEATURES, HEAD, DepthNetwork, Layer
from neuro_perception.training.quantise import QuantisedLayer, quantise

_VALUES_PER_BATCH = 50_000
_TAILS = 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 0.0


class QuantisedNetwork(DepthNetwork):
    """A copy of a trained network, with activation ranges measured on `samples` of features."""

    def __init__(self, trained: DepthNetwork, samples: Sequence[torch.Tensor]) -> None:
        super().__init__({layer.output: layer.channels for layer in trained.layers})
        self.norms.clear()
        with torch.no_grad():
            self.types = _measure_types(trained.eval(), samples)
            for name in trained.weights:
                self.weights[name], self.biases[name] = map(nn.Parameter, _folded(trained, name))

    def parameters_of(self, layer: Layer) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Rounded weights, with the gradient passed straight through."""
        weight = self.weights[layer.output]
        rounded = torch.from_numpy(self._quantised(layer).weights).float()
        return weight + (rounded - weight).detach(), self.biases[layer.output]

    def activate(self, layer: Layer, x: torch.Tensor) -> torch.Tensor:
        """Rounding and saturation, which includes the ReLU."""
        kind = self.types[layer.output]
        return torch.fake_quantize_per_tensor_affine(x, kind.scale, kind.zero_point, -128, 127)

    def graph(self) -> Graph:
        """The integer graph."""
        operations: list[Operation] = [
            Upsample(layer.output, layer.input)
            if layer.kind == "upsample"
            else self._quantised(layer).operation
            for layer in self.layers
        ]
        return Graph(self.types, tuple(operations), ("features",), ("head",))

    def _quantised(self, layer: Layer) -> QuantisedLayer:
        weight, bias = self.weights[layer.output], self.biases[layer.output]
        arrays = weight.detach().double().numpy(), bias.detach().double().numpy()
        return quantise(layer, *arrays, self.types)


def norm_gain(norm: nn.Module) -> torch.Tensor:
    """What a batch norm multiplies each channel by."""
    assert isinstance(norm, nn.BatchNorm2d) and norm.running_var is not None
    return norm.weight / (norm.running_var + norm.eps).sqrt()


def _folded(network: DepthNetwork, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    weight = network.weights[name].clone()
    if name not in network.norms:
        return weight, network.biases.get(name, torch.zeros(len(weight))).clone()
    norm = network.norms[name]
    assert isinstance(norm, nn.BatchNorm2d) and norm.running_mean is not None
    gain = norm_gain(norm)
    return weight * gain[:, None], norm.bias - gain * norm.running_mean


def _measure_types(network: DepthNetwork, samples: Sequence[torch.Tensor]) -> dict[str, Tensor]:
    seen: dict[str, list[torch.Tensor]] = {}
    for features in samples:
        for name, value in network.tensors(features).items():
            picks = torch.randint(value.numel(), (_VALUES_PER_BATCH,))
            seen.setdefault(name, []).append(value.take(picks))
    types = {"features": FEATURES}
    for layer in network.layers[:-1]:
        same = layer.kind == "upsample"
        types[layer.output] = types[layer.input] if same else _best_type(layer, seen[layer.output])
    return {**types, "head": HEAD}


def _best_type(layer: Layer, pieces: list[torch.Tensor]) -> Tensor:
    """The range, among those that cut off a small tail, with the least squared error."""
    values = torch.cat(pieces)
    lows, highs = np.quantile(values.numpy(), [_TAILS, 1 - np.array(_TAILS)]).tolist()

    def spanning(low: float, high: float) -> Tensor:
        low, high = 0.0 if layer.relu else min(low, 0.0), max(high, 0.05)
        scale = (high - low) / 255
        return Tensor(layer.channels, scale, round(-low / scale) - 128)

    def error(kind: Tensor) -> float:
        rounded = (
            values.div(kind.scale).round().clamp(-128 - kind.zero_point, 127 - kind.zero_point)
        )
        return float((rounded * kind.scale - values).square().mean())

    return min(map(spanning, lows, highs), key=error)
