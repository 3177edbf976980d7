"""The depth network in float: a list of layers, each of which becomes one integer operation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import nn
from torch.nn import functional

from neuro_perception.depth.completion.reference.blend import CODES_PER_OCTAVE
from neuro_perception.depth.completion.stages import FEATURE_CHANNELS, HEAD_CHANNELS
from neuro_perception.runtime.graph import Tensor

FEATURES = Tensor(FEATURE_CHANNELS, 1 / 32, 0)
HEAD = Tensor(HEAD_CHANNELS, 1 / CODES_PER_OCTAVE, 0)
WIDTHS = 32, 64, 96


@dataclass(frozen=True)
class Layer:
    """One operation. Those with a ReLU have a batch norm before their residual sum."""

    kind: Literal["pointwise", "depthwise", "upsample"]
    output: str
    input: str
    channels: int
    relu: bool = False
    stride: int = 1
    residual: str | None = None


def u_net() -> list[Layer]:
    """A depthwise-separable U-Net with one residual block a level, on the way down and up."""
    layers = [Layer("pointwise", "down0", "features", WIDTHS[0], relu=True)]

    def separable(name: str, channels: int, stride: int = 1, residual: str | None = None) -> None:
        last = layers[-1]
        layers.append(Layer("depthwise", f"{name}_dw", last.output, last.channels, stride=stride))
        layers.append(Layer("pointwise", name, f"{name}_dw", channels, True, residual=residual))

    def block(name: str) -> None:
        start = layers[-1]
        separable(f"{name}_mid", start.channels)
        separable(name, start.channels, residual=start.output)

    for level, channels in enumerate(WIDTHS):
        if level:
            separable(f"down{level}", channels, stride=2)
        block(f"encoder{level}")
    for level, channels in reversed(list(enumerate(WIDTHS[:-1]))):
        # A 1x1 convolution of the concatenation, with the coarse half done before it is enlarged.
        narrow, up = f"narrow{level}", f"up{level}"
        layers.append(Layer("pointwise", narrow, layers[-1].output, channels))
        layers.append(Layer("upsample", up, narrow, channels))
        skip = f"encoder{level}"
        layers.append(Layer("pointwise", f"merge{level}", skip, channels, True, residual=up))
        block(f"decoder{level}")
    return [*layers, Layer("pointwise", "head", layers[-1].output, HEAD_CHANNELS)]


def within_codes(head: torch.Tensor) -> torch.Tensor:
    """Cut to the range that the head's codes can hold."""
    return functional.hardtanh(head, -128 * HEAD.scale, 127 * HEAD.scale)


class DepthNetwork(nn.Module):
    """Feature codes in, the head's real values out; both are images x rows x columns x channels."""

    name = "depth-u-net"

    def __init__(self, widths: Mapping[str, int] | None = None) -> None:
        """`widths` are those of a pruned network's layers."""
        super().__init__()
        channels = {"features": FEATURE_CHANNELS}
        for layer in u_net():
            own = (widths or {}).get(layer.output, layer.channels)
            channels[layer.output] = own if layer.kind == "pointwise" else channels[layer.input]
            channels[layer.output] = channels.get(layer.residual or "", channels[layer.output])
        channels["head"] = HEAD_CHANNELS
        self.layers = [replace(layer, channels=channels[layer.output]) for layer in u_net()]
        self.weights, self.biases = nn.ParameterDict(), nn.ParameterDict()
        self.norms = nn.ModuleDict()
        for layer in self.layers:
            name = layer.output
            if layer.kind == "upsample":
                continue
            inputs = (3, 3) if layer.kind == "depthwise" else (channels[layer.input],)
            weight = torch.randn(layer.channels, *inputs)
            self.weights[name] = nn.Parameter(weight / weight[0].numel() ** 0.5)
            if layer.relu:
                self.norms[name] = nn.BatchNorm2d(layer.channels)
        # Training starts from plain planar interpolation, the first candidate.
        nn.init.zeros_(self.weights["head"])
        self.biases["head"] = nn.Parameter(6.0 * (torch.arange(HEAD_CHANNELS) < 4))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """The head, within the range that its codes can hold."""
        return within_codes(self.tensors(features)["head"].permute(0, 2, 3, 1))

    def tensors(self, features: torch.Tensor) -> dict[str, torch.Tensor]:
        """Every layer's output, channels second."""
        values = {"features": features.permute(0, 3, 1, 2) * FEATURES.scale}
        for layer in self.layers:
            x = values[layer.input]
            if layer.kind == "upsample":
                values[layer.output] = functional.interpolate(x, scale_factor=2.0)
                continue
            weight, bias = self.parameters_of(layer)
            if layer.kind == "depthwise":
                x = functional.conv2d(x, weight[:, None], bias, layer.stride, 1, 1, layer.channels)
            else:
                x = functional.linear(x.permute(0, 2, 3, 1), weight, bias).permute(0, 3, 1, 2)
            if layer.output in self.norms:
                x = self.norms[layer.output](x)
            if layer.residual is not None:
                residual = values[layer.residual]
                if residual.shape != x.shape:  # An odd side, halved and doubled.
                    residual = residual[:, :, : x.shape[2], : x.shape[3]]
                x = x + residual
            values[layer.output] = self.activate(layer, x)
        return values

    def parameters_of(self, layer: Layer) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The weight and bias that a layer runs with."""
        return self.weights[layer.output], self.biases.get(layer.output)

    def activate(self, layer: Layer, x: torch.Tensor) -> torch.Tensor:
        """What follows a layer's sums."""
        return x.relu_() if layer.relu else x
