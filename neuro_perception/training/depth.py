"""Trains the depth network: in float, then quantisation-aware, then exports it."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch

from neuro_perception.depth.completion.stages import PROCESSING
from neuro_perception.depth.completion.view import PROCESSING_VERSION
from neuro_perception.depth.rings import RingSweep, sort_into_rings
from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import Model, checkpoint_path, save_model
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.training import objective
from neuro_perception.training.averaging import SkyAndConfidence, average_into
from neuro_perception.training.checkpoint import load_checkpoint, save_checkpoint, stored_widths
from neuro_perception.training.config import TrainingConfig
from neuro_perception.training.crops import Jitter, thinned
from neuro_perception.training.evaluation import compare, held_out_images
from neuro_perception.training.examples import Batch, join, make_example
from neuro_perception.training.loop import Run, training_run, trapezium
from neuro_perception.training.muon import Muon
from neuro_perception.training.network import DepthNetwork
from neuro_perception.training.quantised_network import QuantisedNetwork
from neuro_perception.training.simulated import simulated_crop, validation_sweeps
from neuro_perception.training.split import split_sweeps
from neuro_perception.training.views import random_crop

_CALIBRATION_BATCHES = 24
_USES_OF_A_CROP = 4
_ECHO_STEPS = 300  # A crop is used again within so many steps.
_STEPS_A_REFITTING_STEP = 15
_REFITTING_RATE = 0.015
_QUANTISED_RATE = 0.02  # Of the float learning rate.


def train_depth(
    sweeps: Iterable[Sweep] | None,
    out: Path,
    config: TrainingConfig,
    start: Path | None = None,
    resume: bool = False,
) -> Model | None:
    """Write the model to `out` and its float weights beside it. Its notes hold its scores.

    With no sweeps it trains on simulation alone. Only the first process returns the model.
    """
    if config.keep and not start:
        raise InputError("--keep needs --start-from")
    with training_run(config) as run:
        network = (
            load_checkpoint(DepthNetwork(stored_widths(start)), start) if start else DepthNetwork()
        )
        first = copy.deepcopy(network)
        training, validation = sweeps_for(sweeps, config)
        trainer = DepthTrainer(run, config, training)
        trainer.fit(network, checkpoint_path(out), resume)
    if run.rank:
        return None
    if config.keep:
        trainer.average(network, first)
        save_checkpoint(network, checkpoint_path(out))
    graph = trainer.quantise(network)
    images = held_out_images(validation)
    notes = {
        "settings": dataclasses.asdict(config),
        "sweeps": {"training": len(training), "validation": len(validation)},
        "validation": {name: compare(network, graph, each) for name, each in images.items()},
    }
    model = Model(graph, PROCESSING, PROCESSING_VERSION, notes)
    save_model(model, out)
    return model


def sweeps_for(
    sweeps: Iterable[Sweep] | None, config: TrainingConfig
) -> tuple[list[RingSweep], list[RingSweep]]:
    """Those to train on, and those to score on, which are simulated if there are none."""
    if sweeps is not None:
        return split_sweeps(sweeps, config.max_sweeps, config.validation_sweeps)
    made = map(sort_into_rings, validation_sweeps(config.validation_sweeps))
    return [], [sweep for sweep in made if sweep]


@dataclasses.dataclass(frozen=True)
class DepthTrainer:
    """The two phases of training, on some sweeps and the simulator."""

    run: Run
    config: TrainingConfig
    sweeps: Sequence[RingSweep]
    version: int = PROCESSING_VERSION  # Of the model's processing. The first has no sky.

    def fit(
        self,
        network: DepthNetwork,
        checkpoint: Path | None = None,
        resume: bool = False,
        seconds: float | None = None,
    ) -> int:
        """Train in float, and return the steps taken. The network ends on the CPU."""
        network.to(self.run.device)
        rate, steps = self.config.learning_rate, self.config.steps
        # Muon for the pointwise weights learns in fewer steps than AdamW, which keeps the rest.
        dense = [w for name, w in network.weights.items() if w.dim() == 2 and name != "head"]
        others = [each for each in network.parameters() if all(each is not w for w in dense)]
        optimisers = [
            Muon(dense, rate, weight_decay=0.05),
            torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0.02, fused=True),
        ]

        def loss_at(step: int) -> torch.Tensor:
            batch = self.batch(step).to(self.run.device)
            with self.run.mixed_precision():
                head = network(batch.features)
            return objective.loss(head, batch, self.config.rmse_weight, self.version > 1)

        schedule = steps, trapezium(steps)
        taken = self.run.fit(network, optimisers, loss_at, *schedule, checkpoint, resume, seconds)
        network.cpu()
        return taken

    def average(self, network: DepthNetwork, start: DepthNetwork) -> None:
        """Take the config's share of `start`, then fit the sky and the confidence again."""
        average_into(network, start, self.config.keep)
        head, steps = SkyAndConfidence(network), self.config.steps // _STEPS_A_REFITTING_STEP

        def loss_at(step: int) -> torch.Tensor:
            batch = self.batch(step)
            return objective.loss(head(batch.features), batch, self.config.rmse_weight)

        optimiser = torch.optim.Adam(head.parameters(), _REFITTING_RATE)
        self.run.alone().fit(head, [optimiser], loss_at, steps, trapezium(steps))
        head.apply_to_network()

    def quantise(self, network: DepthNetwork) -> Graph:
        """Train on through the rounding, in this process alone and on its CPU."""
        config, first = self.config, self.config.steps
        samples = [self.batch(first + step).features for step in range(_CALIBRATION_BATCHES)]
        torch.manual_seed(config.seed)
        quantised = QuantisedNetwork(network, samples)
        rate, steps = config.learning_rate * _QUANTISED_RATE, config.quantised_steps
        optimiser = torch.optim.AdamW(quantised.parameters(), rate, (0.9, 0.98), weight_decay=0)

        def loss_at(step: int) -> torch.Tensor:
            batch = self.batch(first + step)
            return objective.loss(
                quantised(batch.features), batch, config.rmse_weight, self.version > 1
            )

        self.run.alone().fit(quantised, [optimiser], loss_at, steps, trapezium(steps))
        return quantised.graph()

    def batch(self, step: int) -> Batch:
        """The crops of one step. Most are reused, since making one costs as much as learning it."""
        rng = self.run.random(step)
        crops = list(self._new_crops(step))
        while len(crops) < self.config.batch:
            earlier = self._new_crops(step - int(rng.integers(min(step, _ECHO_STEPS) + 1)))
            crops.append(earlier[rng.integers(len(earlier))])
        return join(crops)

    @functools.cached_property
    def _new_crops(self) -> Callable[[int], list[Batch]]:
        return functools.lru_cache(2 * _ECHO_STEPS)(self._make_crops)

    def _make_crops(self, step: int) -> list[Batch]:
        config = self.config
        rng = self.run.random(step).spawn(1)[0]
        jitter = Jitter(config.jitter_share, config.jitter_deg, config.jitter_px, config.jitter_ms)
        crops: list[Batch] = []
        while len(crops) < config.batch / _USES_OF_A_CROP:
            is_simulated = not self.sweeps or rng.random() < config.simulated
            while True:
                crop = (
                    simulated_crop(step, jitter, rng)
                    if is_simulated
                    else random_crop(self.sweeps, jitter, rng)
                )
                example = make_example(*thinned(crop, rng))
                if len(example.truth) and rng.random() < _interest(example):
                    break
            crops.append(example)
        return crops


def _interest(example: Batch) -> float:
    """The chance of training on a crop. A bare road or wall takes as long, and teaches little."""
    error = (example.candidates[:, 0] / example.truth - 1).abs().clamp(max=0.2)
    return max(float(error.mean()) / 0.02, 5 * len(example.sky) / len(error), 0.15)
