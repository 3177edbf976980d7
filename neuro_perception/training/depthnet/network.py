"""DepthNet and DepthNet-DS in float: lists of layers, each of which becomes one operation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import nn
from torch.nn import functional

from neuro_perception.depth.completion.depthnet.network import INPUT

LEAK = 0.2
WIDTHS = 32, 64, 96, 144
_COPIES = 12, 4  # Depthwise filters on the fill and on the sparse depth, in the separable stem.
_DEPTH_GAIN = 0.03


@dataclass(frozen=True)
class Layer:
    """A convolution, then the sum with a residual, then LeakyReLU."""

    output: str
    input: str
    channels: int
    side: int = 3
    stride: int = 1
    transposed: bool = False
    depthwise: bool = False
    residual: str | None = None
    leaky: bool = True


def dense_layers() -> list[Layer]:
    """DepthNet."""
    layers = [Layer("stem", "depths", WIDTHS[0])]
    for level, width in enumerate(WIDTHS):
        name, source = f"encoder{level}", layers[-1].output
        shortcut = None if level else source
        if level in (1, 2):
            shortcut = f"{name}_shortcut"
            layers.append(Layer(shortcut, source, width, side=1, stride=2, leaky=False))
        layers.append(Layer(f"{name}_mid", source, width, stride=2 if level else 1))
        layers.append(Layer(name, f"{name}_mid", width, residual=shortcut))
    for level, width in reversed(list(enumerate(WIDTHS[:-1]))):
        name = f"decoder{level}"
        layers.append(Layer(f"{name}_up", layers[-1].output, width, transposed=True))
        # The convolution of a concatenation is the sum of the convolutions of its two parts.
        layers.append(Layer(f"{name}_skip", f"encoder{level}", width, leaky=False))
        layers.append(Layer(name, f"{name}_up", width, residual=f"{name}_skip"))
    return [
        *layers,
        Layer("last", "decoder0", WIDTHS[0]),
        Layer("residual", "last", 1, leaky=False),
        Layer("spread", "last", 1, side=1, leaky=False),
    ]


def separable_layers() -> list[Layer]:
    """DepthNet-DS. Its stem has several filters for each input, so it starts by copying them."""
    layers = [Layer("copies", "depths", sum(_COPIES), side=1, leaky=False)]
    widths = {"copies": sum(_COPIES)}
    for layer in dense_layers():
        widths[layer.output] = layer.channels
        if layer.side == 1:
            layers.append(layer)
            continue
        source, name = "copies" if layer.input == "depths" else layer.input, f"{layer.output}_dw"
        shape = 3, layer.stride, layer.transposed
        layers.append(Layer(name, source, widths[source], *shape, depthwise=True, leaky=False))
        layers.append(replace(layer, input=name, side=1, stride=1, transposed=False))
    return layers


class DepthNet(nn.Module):
    """Metres in and out. The input has a margin of one pixel, which is 0 outside the image."""

    def __init__(self, name: str, pruned: Mapping[str, int] | None = None) -> None:
        """`pruned` has the widths of a pruned network's layers."""
        super().__init__()
        self.name = name
        layers = {"depthnet": dense_layers, "depthnet-ds": separable_layers}[name]()
        widths = {"depths": INPUT.channels}
        for layer in layers:
            own = (pruned or {}).get(layer.output, layer.channels) if layer.channels > 1 else 1
            widths[layer.output] = widths.get(
                layer.input if layer.depthwise else layer.residual or "", own
            )
        self.layers = [replace(layer, channels=widths[layer.output]) for layer in layers]
        self.weights, self.biases = nn.ParameterDict(), nn.ParameterDict()
        self._first = next(layer for layer in self.layers if layer.side == 3)
        summed = {layer.residual for layer in self.layers}
        for layer in self.layers:
            if layer.output == "copies":
                continue
            inputs = 1 if layer.depthwise else widths[layer.input]
            weight = torch.randn(layer.channels, inputs, layer.side, layer.side)
            variance = (1.5 if layer.leaky else 1) * (4 if layer.transposed else 1)
            variance /= weight[0].numel() * (2 if layer.residual or layer.output in summed else 1)
            if min(weight.shape[:2]) > INPUT.channels:  # A matrix, which Muon needs.
                weight = weight.flatten(1)
            self.weights[layer.output] = nn.Parameter(weight * variance**0.5)
            if layer.leaky or layer.channels == 1:
                self.biases[layer.output] = nn.Parameter(torch.zeros(layer.channels))
        nn.init.zeros_(self.weights["residual"])  # Training starts from the fill.
        nn.init.zeros_(self.weights["spread"])
        nn.init.constant_(self.biases["spread"], 0.3)

    def forward(self, depths: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The residual and the spread, each images x rows x columns."""
        values = self.tensors(depths)
        return values["residual"][:, 0].float(), values["spread"][:, 0].float()

    def tensors(self, depths: torch.Tensor) -> dict[str, torch.Tensor]:
        """Every layer's output, channels second, from images x rows x columns x 2."""
        values = {"depths": depths.permute(0, 3, 1, 2)}
        for layer in self.layers:
            values[layer.output] = self.apply_layer(layer, values, *self.parameters_of(layer))
        return values

    def apply_layer(
        self,
        layer: Layer,
        values: dict[str, torch.Tensor],
        weight: torch.Tensor,
        bias: torch.Tensor | None,
    ) -> torch.Tensor:
        """One layer's output."""
        x, groups = values[layer.input], layer.channels if layer.depthwise else 1
        if layer.output == "spread":  # Confidence is learnt beside the depth, and leaves it be.
            x = x.detach()
        if layer.output in ("copies", self._first.output):
            with torch.autocast(x.device.type, enabled=False):  # bfloat16 rounds 40 m to 0.25 m.
                x = functional.conv2d(x, weight, bias, groups=groups)
            if layer is self._first and torch.is_autocast_enabled(x.device.type):
                x = x.bfloat16()
        elif layer.transposed:
            x = _transposed(x, weight, bias, groups, _sides_above(x, values["depths"]))
        else:
            x = functional.conv2d(x, weight, bias, layer.stride, layer.side // 2, 1, groups)
        if layer.residual is not None:
            x = x.add_(values[layer.residual])
        return functional.leaky_relu_(x, LEAK) if layer.leaky else x

    def parameters_of(self, layer: Layer) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The weight (out, in, rows, columns) and the bias that a layer runs with."""
        copied = torch.arange(2).repeat_interleave(torch.tensor(_COPIES))
        if layer.output == "copies":
            return torch.eye(2)[copied][..., None, None].to(self.biases["last"].device), None
        weight = self.weights[layer.output]
        if weight.dim() == 2:
            weight = weight.view(len(weight), layer.side, layer.side, -1).permute(0, 3, 1, 2)
        if layer is self._first:
            # Depths are a hundred times their differences, so they are learnt at a smaller gain.
            is_fill = (copied[:, None] if layer.depthwise else torch.arange(2)[None]) == 0
            differences = weight - weight.mean(dim=(2, 3), keepdim=True)
            weight = _DEPTH_GAIN * weight + differences * is_fill[..., None, None].to(weight)
        return weight, self.biases.get(layer.output)


def _transposed(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, groups: int, sides: list[int]
) -> torch.Tensor:
    if groups == 1:
        extra = [1 - side % 2 for side in sides]
        return functional.conv_transpose2d(x, weight.flip(2, 3).transpose(0, 1), bias, 2, 1, extra)
    # torch's own depthwise one is several times slower on a CPU than this definition of it.
    apart = x.new_zeros(len(x), *sides, groups).permute(0, 3, 1, 2)
    apart[:, :, ::2, ::2] = x
    return functional.conv2d(apart, weight, bias, padding=1, groups=groups)


def _sides_above(x: torch.Tensor, depths: torch.Tensor) -> list[int]:
    sides = [side - 2 for side in depths.shape[2:]]
    for _ in range(len(WIDTHS)):
        if (halves := [-(-side // 2) for side in sides]) == list(x.shape[2:]):
            break
        sides = halves
    return sides
