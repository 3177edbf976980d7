"""The spiking network in float, to and from the integer graph."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.focus import CROP_SHAPE
from neuro_perception.runtime.spiking.graph import Lif, Readout, Shape, SpikingGraph, scaled
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.fused import (
    SparseFrames,
    can_fuse,
    pooled_lif,
    recurrent_lif,
    sparse_convolution,
)
from neuro_perception.training.spiking.neurons import FEEDBACK_GRADIENT, lif_step

THRESHOLD = 4096  # Of an integer membrane, which then holds eight thresholds either way.
_LARGEST = 7.0  # A weight, so that it fits 16 bits with its gain.
State = list[tuple[Tensor, Tensor]]  # Each layer's membranes, and its last spikes.


class LayerPlan(NamedTuple):
    """The shape of a layer, as in `Lif`."""

    name: str
    channels: int
    kernel: int
    stride: int = 1
    padding: int = 0
    pool: int = 1
    depthwise: bool = False
    recurrent: bool = False
    reset: str = "zero"


def default_plan(
    config: SpikingConfig, recurrent: int = 512, widths: tuple[int, int, int] = (32, 64, 96)
) -> list[LayerPlan]:
    """Three convolutions of these widths; two poolings; and recurrent neurons."""
    plan = [LayerPlan("conv1", widths[0], 4, stride=2, padding=1, pool=2)]
    for name, channels, pool in (("conv2", widths[1], 2), ("conv3", widths[2], 1)):
        if config.separable:
            plan.append(LayerPlan(f"{name}_depthwise", plan[-1].channels, 3, 1, 1, depthwise=True))
        kernel = 1 if config.separable else 3
        plan.append(LayerPlan(name, channels, kernel, padding=kernel // 2, pool=pool))
    plan.append(LayerPlan("recurrent", recurrent, 4, recurrent=True))
    return [layer._replace(reset=config.reset) for layer in plan]


class Synapses(nn.Module):
    """A row of weights for each output channel, with its feedback after them."""

    def __init__(self, shape: tuple[int, int, int, int], feedback: int, has_bias: bool) -> None:
        super().__init__()
        self.shape, self.inputs = shape, math.prod(shape[1:])
        self.rows = nn.Parameter(torch.randn(shape[0], self.inputs + feedback) / self.inputs**0.5)
        # Without a bias, a convolution is silent where its input is, and costs nothing there.
        self.bias = nn.Parameter(torch.zeros(shape[0]), requires_grad=has_bias)

    def codes(self, bits: int) -> tuple[Tensor, Tensor]:
        """Whole weights, and each row's gain."""
        rows, most = self.rows.detach().clamp(-_LARGEST, _LARGEST) * THRESHOLD, 2 ** (bits - 1) - 1
        gain = (rows.abs().amax(dim=1, keepdim=True) / most - 1e-3).ceil().clamp(min=1)
        return (rows / gain).round().clamp(-most, most), gain

    def weights(self, bits: int | None) -> tuple[Tensor, Tensor]:
        """The weights and the feedback. With `bits` they are rounded, but not their gradient."""
        rows: Tensor = self.rows
        if bits:
            codes, gain = self.codes(bits)
            rows = rows + (codes * gain / THRESHOLD - rows).detach()
        return rows[:, : self.inputs].reshape(self.shape), rows[:, self.inputs :]

    def export(self, bits: int) -> tuple[NDArray[np.int8], NDArray[np.int16], NDArray[np.int16]]:
        """Rows, gain and bias, in whole numbers."""
        codes, gain = (each.cpu() for each in self.codes(bits))
        bias = (self.bias.detach().cpu() * THRESHOLD).round().clamp(-32767, 32767)
        return (
            codes.numpy().astype("i1"),
            gain[:, 0].numpy().astype("i2"),
            bias.numpy().astype("i2"),
        )

    def load(self, op: Lif | Readout, threshold: float) -> None:
        """Take an integer layer's weights."""
        if op.bias.any() and not self.bias.requires_grad:
            raise InputError(f"{op.output} is a convolution with a bias, which cannot be trained")
        parts = [op.weights.reshape(len(op.weights), -1)]
        parts += [op.feedback] if isinstance(op, Lif) and op.feedback is not None else []
        self.rows.data = torch.tensor(scaled(op, np.hstack(parts)) / threshold).float()
        self.bias.data = torch.tensor(op.bias / threshold).float()


class SpikingLayer(nn.Module):
    """Tensors are clips x steps x rows x columns x channels."""

    def __init__(self, plan: LayerPlan, given: Shape, surrogate: str) -> None:
        super().__init__()
        self.plan, self.surrogate = plan, surrogate
        self.is_fused = (surrogate, plan.reset) == ("arctan", "zero")
        rows, columns = ((n + 2 * plan.padding - plan.kernel) // plan.stride + 1 for n in given[:2])
        self.neurons = rows, columns, plan.channels
        self.gives = rows // plan.pool, columns // plan.pool, plan.channels
        shape = plan.channels, plan.kernel, plan.kernel, 1 if plan.depthwise else given[2]
        self.synapses = Synapses(shape, plan.recurrent * plan.channels, plan.recurrent)
        # Time constants of 1.5 to 8 steps, and up to 40 in the layer that has to remember.
        steps = 1.5 * (27 if plan.recurrent else 5) ** torch.rand(plan.channels)
        self.leak_logit = nn.Parameter(torch.logit(torch.exp(-1 / steps)))

    def forward(
        self, given: Tensor | SparseFrames, state: tuple[Tensor, Tensor], bits: int | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Pooled spikes at every step, and the state after the last."""
        plan, leak, (membrane, spikes) = self.plan, torch.sigmoid(self.leak_logit), state
        weights, feedback = self.synapses.weights(bits)
        currents = self._currents(given, weights)
        if self.is_fused and plan.recurrent:
            flat = currents.flatten(2), leak, feedback, membrane.flatten(1), spikes.flatten(1)
            pooled, membrane = (each[..., None, None, :] for each in recurrent_lif(*flat))
            return pooled, (membrane, pooled[:, -1].detach())
        if self.is_fused and can_fuse(currents):
            pooled, membrane = pooled_lif(currents, leak, membrane, plan.pool)
            return pooled, (membrane, spikes)
        history, feedback = [], feedback.T.contiguous()
        for current in currents.unbind(dim=1):
            damped = spikes.detach().lerp(spikes, FEEDBACK_GRADIENT)
            total = current + damped @ feedback if plan.recurrent else current
            spikes, membrane = lif_step(total, membrane, leak, self.surrogate, plan.reset)
            history.append(spikes)
        rows, columns, channels = self.gives
        blocks = *currents.shape[:2], rows, plan.pool, columns, plan.pool, channels
        pooled = torch.stack(history, dim=1).view(blocks).sum(dim=(3, 5))
        return pooled, (membrane.detach(), spikes.detach())

    def _currents(self, given: Tensor | SparseFrames, weights: Tensor) -> Tensor:
        plan = self.plan
        if isinstance(given, SparseFrames):
            if weights.is_cpu and not (plan.depthwise or plan.recurrent):
                return sparse_convolution(given, weights, plan.stride, plan.padding)
            given = given.dense(weights.device)
        if plan.recurrent:
            maps = functional.linear(given.flatten(2), weights.flatten(1), self.synapses.bias)
        else:
            maps = functional.conv2d(
                given.flatten(0, 1).permute(0, 3, 1, 2),
                weights.permute(0, 3, 1, 2),
                stride=plan.stride,
                padding=plan.padding,
                groups=plan.channels if plan.depthwise else 1,
            ).permute(0, 2, 3, 1)
        return maps.float().reshape(*given.shape[:2], *self.neurons)

    def export(self, bits: int) -> Lif:
        """The integer layer."""
        plan, (rows, gain, bias) = self.plan, self.synapses.export(bits)
        weights, feedback = np.split(rows, [self.synapses.inputs], axis=1)
        leak = (torch.sigmoid(self.leak_logit.detach().cpu()) * 32768).round().clamp(max=32767)
        return Lif(
            plan.name,
            weights.reshape(self.synapses.shape),
            gain,
            bias,
            leak.numpy().astype(np.int16),
            THRESHOLD,
            *(plan.stride, plan.padding, plan.pool, plan.depthwise, plan.reset),
            feedback if plan.recurrent else None,
        )


class SpikingNetwork(nn.Module):
    """Spiking layers, and a read-out of the last one's spikes."""

    def __init__(
        self,
        plan: list[LayerPlan],
        labels: tuple[str, ...],
        surrogate: str,
        given: Shape = CROP_SHAPE,
    ) -> None:
        super().__init__()
        self.labels, self.layers, self.input_shape = labels, list[SpikingLayer](), given
        self.bits: int | None = None  # Set it to train with rounded weights.
        self.keeps_zeros = False  # Rounding leaves zeros too, so only pruning sets it.
        for each in plan:
            self.layers.append(SpikingLayer(each, given, surrogate))
            self.add_module(each.name, self.layers[-1])
            given = self.layers[-1].gives
        self.readout = Synapses((len(labels), *given), 0, has_bias=True)

    @classmethod
    def of(cls, graph: SpikingGraph, surrogate: str = "arctan") -> "SpikingNetwork":
        """The float network that does what an integer one does."""
        plan = [
            LayerPlan(
                op.output,
                len(op.weights),
                op.weights.shape[1],
                *(op.stride, op.padding, op.pool, op.depthwise, op.feedback is not None, op.reset),
            )
            for op in graph.layers
        ]
        network = cls(plan, graph.readout.labels, surrogate, graph.input_shape)
        for layer, op in zip(network.layers, graph.layers, strict=True):
            layer.synapses.load(op, op.threshold)
            layer.leak_logit.data = torch.logit(torch.tensor(op.leak / 32768), 1e-6).float()
        network.readout.load(graph.readout, 1 / graph.readout.scale)
        return network

    def relabel(self, labels: tuple[str, ...]) -> None:
        """Labels that it has keep their weights, and new ones start out never winning."""
        old, self.readout = self.readout, Synapses((len(labels), *self.readout.shape[1:]), 0, True)
        self.readout.rows.data[:], self.readout.bias.data[:] = (
            old.rows[0].data,
            old.bias[0].data - 3,
        )
        for index, label in enumerate(labels):
            if label in self.labels:
                self.readout.rows.data[index] = old.rows.data[self.labels.index(label)]
                self.readout.bias.data[index] = old.bias.data[self.labels.index(label)]
        self.labels = labels

    @torch.no_grad()
    def widened(self, plan: list[LayerPlan]) -> "SpikingNetwork":
        """It gives the same answers: new channels mix two old ones, and nothing hears them."""
        plan = [
            layer.plan._replace(channels=max(layer.plan.channels, each.channels))
            for layer, each in zip(self.layers, plan, strict=True)
        ]
        wide = SpikingNetwork(plan, self.labels, self.layers[0].surrogate, self.input_shape)
        pairs = zip((*self.layers, None), (*wide.layers, None), strict=True)
        for narrow_layer, wide_layer in pairs:
            old = narrow_layer.synapses if narrow_layer else self.readout
            new = wide_layer.synapses if wide_layer else wide.readout
            had, has = old.shape[0], new.shape[0]
            first, second = (
                torch.cat([torch.arange(had), torch.randint(had, (has - had,))]) for _ in range(2)
            )
            weights, feedback = old.weights(None)
            weights = functional.pad(weights, (0, new.shape[3] - old.shape[3])).flatten(1)
            rows = functional.pad(
                torch.cat([weights, feedback], dim=1), (0, (has - had) * bool(feedback.numel()))
            )
            new.rows[:] = rows[first].lerp(rows[second], 0.35)
            new.bias[:] = old.bias[first]
            if narrow_layer and wide_layer:
                wide_layer.leak_logit[:] = narrow_layer.leak_logit[first]
        return wide

    def rest(self, clips: int) -> State:
        """The state before the first step."""
        shapes = [(clips, *layer.neurons) for layer in self.layers]
        zeros = self.readout.rows.new_zeros
        return [(zeros(shape), zeros(shape)) for shape in shapes]

    def forward(self, given: Tensor | SparseFrames, state: State) -> tuple[Tensor, Tensor, State]:
        """Logits as clips x steps x labels, each layer's firing rate, and the last state."""
        rates, after = [], []
        for layer, held in zip(self.layers, state, strict=True):
            given, held = layer(given, held, self.bits)
            assert isinstance(given, Tensor)
            rates.append(given.sum() / (given.numel() * layer.plan.pool**2))
            after.append(held)
        assert isinstance(given, Tensor)
        weights = self.readout.weights(self.bits)[0].flatten(1)
        logits = functional.linear(given.flatten(2), weights, self.readout.bias)
        return logits.float(), torch.stack(rates), after

    @torch.no_grad()
    def calibrate(self, frames: SparseFrames) -> None:
        """Scale each layer's weights until it fires a little, so that none starts dead."""
        given: Tensor | SparseFrames = frames
        rates = np.geomspace(0.015, 0.08, len(self.layers)).tolist()
        for layer, held, rate in zip(self.layers, self.rest(frames.clips), rates, strict=True):
            for _ in range(8):
                spikes = layer(given, held, None)[0]
                found = float(spikes.mean()) / layer.plan.pool**2
                layer.synapses.rows[:, : layer.synapses.inputs] *= (
                    min(rate / (found + 1e-6), 4) ** 0.5
                )
            given = spikes

    def export(self, bits: int) -> SpikingGraph:
        """The integer graph."""
        rows, gain, bias = self.readout.export(bits)
        weights = rows.reshape(self.readout.shape)
        readout = Readout("readout", weights, gain, bias, 1 / THRESHOLD, self.labels)
        return SpikingGraph(
            self.input_shape, tuple(layer.export(bits) for layer in self.layers), readout
        )
