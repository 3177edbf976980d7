"""The depth networks as subjects of pruning."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from neuro_perception.depth.completion.depthnet.network import INPUTS, OUTPUTS
from neuro_perception.depth.completion.stages import network_size
from neuro_perception.errors import InputError
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import Model, checkpoint_path, save_model
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.packing import SPARSE_BLOCK
from neuro_perception.runtime.passes import Link, simplified
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.training.checkpoint import (
    load_checkpoint,
    save_checkpoint,
    stored_widths,
)
from neuro_perception.training.config import TrainingConfig
from neuro_perception.training.depth import DepthTrainer, sweeps_for
from neuro_perception.training.depthnet import fitting, quantise, scoring
from neuro_perception.training.depthnet.config import DepthNetConfig
from neuro_perception.training.depthnet.data import Source
from neuro_perception.training.depthnet.network import DepthNet
from neuro_perception.training.depthnet.quantise import mixed_graph
from neuro_perception.training.evaluation import held_out_images, score_graph
from neuro_perception.training.loop import Run
from neuro_perception.training.network import DepthNetwork
from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.pruning.subject import Floats, Part
from neuro_perception.training.quantised_network import QuantisedNetwork, norm_gain

TIMED_SIZE = 352, 1216
_TIMED_SHARE = 11  # Of its rows, for DepthNet, whose time follows them.
_QUANTISED_SHARE = 0.1  # Of the last fine-tuning's steps, up to training's own number.


class _DepthSubject:
    loss_unit = "% more MAE"

    def __init__(self, model: Model, config: PruningConfig) -> None:
        self.model, self._config, self._processor = model, config, Processor(config.backend)

    @staticmethod
    def loss(scores: dict[str, float], before: dict[str, float]) -> float:
        return 100 * (scores["mae"] / before["mae"] - 1)

    @staticmethod
    def save(model: Model, network: nn.Module, out: Path) -> None:
        save_checkpoint(network, checkpoint_path(out))
        save_model(model, out)


class UNetSubject(_DepthSubject):
    """The default network. Without sweeps it is tuned and scored on simulation."""

    ports: tuple[str, ...] = "features", "head"

    def __init__(
        self, model: Model, path: Path, sweeps: Iterable[Sweep] | None, config: PruningConfig
    ) -> None:
        super().__init__(model, config)
        floats = checkpoint_path(path)
        self.network = load_checkpoint(DepthNetwork(stored_widths(floats)), floats)
        self._settings = config.applied_to(TrainingConfig())
        self._sweeps, held = sweeps_for(sweeps, self._settings)
        self._images = [image for each in held_out_images(held).values() for image in each]
        if not self._images:
            raise InputError("the last sweeps have too few returns near the horizon to be scored")
        self._samples = [self._trainer(0, 0).batch(step).features for step in range(2)]

    blank = staticmethod(DepthNetwork)

    def parts(self, network: DepthNetwork) -> list[Part]:
        parts = []
        for layer in network.layers:
            name, mixes = layer.output, layer.kind == "pointwise"
            part = Part(name, Link(name, layer.input, mixes, layer.residual), None)
            if name in network.weights:
                shape = (layer.channels, 1, -1) if mixes else (layer.channels, -1, 1)
                vectors = [network.biases[name]] if name in network.biases else []
                gain: Any = 1.0
                if name in network.norms:
                    norm = network.norms[name]
                    vectors += [each for each in norm.state_dict().values() if each.dim()]
                    gain = _view(norm_gain(norm))
                weights = _view(network.weights[name]).reshape(shape)
                block = SPARSE_BLOCK if mixes else None
                part = Part(name, part.link, weights, list(map(_view, vectors)), gain, block)
            parts.append(part)
        return parts

    def tune(self, network: DepthNetwork, steps: int, stage: int) -> None:
        self._trainer(steps, stage).fit(network)

    def rough_graph(self, network: DepthNetwork) -> Graph:
        torch.manual_seed(0)
        return QuantisedNetwork(network, self._samples).graph()

    def graph(self, network: DepthNetwork) -> Graph:
        return simplified(self._trainer(self._config.steps, 0).quantise(network))

    def scores(self, graph: Graph, quick: bool) -> dict[str, float]:
        scores = score_graph(graph, self._images[:: 3 if quick else 1])
        return {"rmse": scores.rmse, "mae": scores.mae}

    def workload(self, graph: Graph) -> tuple[Callable[[], None], float]:
        return CpuSession(graph, *network_size(*TIMED_SIZE), self._processor).run, 1

    def _trainer(self, steps: int, stage: int) -> DepthTrainer:
        settings = self._config.applied_to(self._settings, steps, stage)
        quantised = min(settings.quantised_steps, int(_QUANTISED_SHARE * steps))
        settings = dataclasses.replace(settings, quantised_steps=quantised)
        return DepthTrainer(Run(settings), settings, self._sweeps, self.model.processing_version)


class DepthNetSubject(_DepthSubject):
    """DepthNet and DepthNet-DS, tuned by the short recipe."""

    ports: tuple[str, ...] = *INPUTS, *OUTPUTS, "copies"
    SETTINGS = DepthNetConfig(recipe="short", crop=(64, 96))

    def __init__(self, model: Model, path: Path, source: Source, config: PruningConfig) -> None:
        super().__init__(model, config)
        assert isinstance(model.graph, Graph)
        self._name = "depthnet-ds" if "copies" in model.graph.tensors else "depthnet"
        floats = checkpoint_path(path)
        self.network = load_checkpoint(self.blank(stored_widths(floats)), floats)
        self._narrow = [name for name, kind in model.graph.tensors.items() if kind.dtype == "int8"]
        self._source, rng = source, np.random.default_rng(config.seed)
        self._samples = [source.sample(rng) for _ in range(self.SETTINGS.quantiser_images)]
        # A trial's time goes into these, so they are strips across the middle of the returns.
        few = zip(range(15), source.validation(), strict=False)
        self._strips = [_strip(*pair, rows=48) for number, pair in few if number % 3 == 0]
        self._inputs = [
            scoring.float_input(_strip(*pair, rows=32)[0]) for pair in self._samples[:6]
        ]

    def blank(self, widths: Mapping[str, int]) -> DepthNet:
        return DepthNet(self._name, widths)

    def parts(self, network: DepthNet) -> list[Part]:
        parts = []
        for layer in (layer for layer in network.layers if layer.output in network.weights):
            name, taps = layer.output, layer.side**2
            weights, block = _view(network.weights[name]), None
            if weights.ndim == 2:
                weights, block = weights.reshape(len(weights), taps, -1), SPARSE_BLOCK
            else:
                weights = weights.reshape(len(weights), -1, taps).transpose(0, 2, 1)
            link = Link(name, layer.input, not layer.depthwise, layer.residual)
            vectors = [_view(network.biases[name])] if name in network.biases else []
            parts.append(Part(name, link, weights, vectors, block=block))
        return parts

    def tune(self, network: DepthNet, steps: int, stage: int) -> None:
        if steps:
            settings = self._config.applied_to(self.SETTINGS, steps, stage)
            fitting.fit(Run(settings), network, self._source, settings)

    def rough_graph(self, network: DepthNet) -> Graph:
        ranges = quantise.measure_ranges(network, self._inputs)
        return quantise.quantise(network, ranges, self._narrow)

    def graph(self, network: DepthNet) -> Graph:
        cost = self.SETTINGS.int8_cost
        return simplified(mixed_graph(network, self._samples, cost, self._processor))

    def scores(self, graph: Graph, quick: bool) -> dict[str, float]:
        pairs = self._strips if quick else self._source.validation()
        scores = scoring.score(scoring.by_graph(graph, self._processor), pairs)
        return {name: scores[name] for name in ("rmse", "mae")}

    def workload(self, graph: Graph) -> tuple[Callable[[], None], float]:
        return CpuSession(
            graph, TIMED_SIZE[0] // _TIMED_SHARE, TIMED_SIZE[1], self._processor
        ).run, _TIMED_SHARE


def _view(tensor: torch.Tensor) -> Floats:
    return tensor.detach().numpy()


def _strip(sparse: Floats, truth: Floats, rows: int) -> tuple[Floats, Floats]:
    top = max(int(np.quantile(np.nonzero(truth)[0], 0.2)) - rows // 2, 0) if truth.any() else 0
    return sparse[top : top + rows], truth[top : top + rows]
