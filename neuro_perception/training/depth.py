"""Trains the depth network: in float, then quantisation-aware, then exports it."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from neuro_perception.depth.stages import PROCESSING, PROCESSING_VERSION
from neuro_perception.errors import InputError
from neuro_perception.runtime.model_file import Model, save_model
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.training import objective
from neuro_perception.training.checkpoint import checkpoint_path, load_checkpoint, save_checkpoint
from neuro_perception.training.config import TrainingConfig
from neuro_perception.training.evaluation import compare
from neuro_perception.training.examples import Batch, join
from neuro_perception.training.network import DepthNetwork
from neuro_perception.training.quantised_network import QuantisedNetwork
from neuro_perception.training.rings import RingSweep, sort_into_rings
from neuro_perception.training.views import random_view, validation_views

_CHECKPOINT_EVERY = 250
_CALIBRATION_BATCHES = 24
_QUANTISED_RATE = 0.02  # Of the float learning rate.


def train_depth(
    sweeps: Iterable[Sweep], out: Path, config: TrainingConfig, start: Path | None = None
) -> Model:
    """Write the model to `out` and its float weights beside it. Its notes hold its scores."""
    torch.set_num_threads(config.threads)
    torch.manual_seed(config.seed)
    rng = np.random.default_rng(config.seed)
    network = load_checkpoint(start) if start else DepthNetwork()
    training, validation = _split(sweeps, config)

    def next_batch() -> Batch:
        return join([random_view(training, config.jitter_deg, rng) for _ in range(config.batch)])

    def next_loss(trained: DepthNetwork) -> torch.Tensor:
        batch = next_batch()
        head = trained(batch.features)
        if not head.isfinite().all():
            raise InputError("training diverged: lower the learning rate")
        return objective.loss(head, batch, config.rmse_weight)

    def keep() -> None:
        save_checkpoint(network, checkpoint_path(out))

    keep()  # Finds an unwritable folder now, not after an hour.
    _fit(network, next_loss, config.steps, config.learning_rate, "float", keep)
    samples = [next_batch().features for _ in range(_CALIBRATION_BATCHES)]
    quantised = QuantisedNetwork(network, samples)
    rate = config.learning_rate * _QUANTISED_RATE
    _fit(quantised, next_loss, config.quantised_steps, rate, "int8", lambda: None)

    graph = quantised.graph()
    scores: dict[str, Any] = {}
    for stride in (2, 4):
        if views := list(validation_views(validation, stride)):
            scores[f"1 ring in {stride}"] = compare(network, graph, views)
    notes = {
        "settings": dataclasses.asdict(config),
        "sweeps": {"training": len(training), "validation": len(validation)},
        "validation": scores,
    }
    model = Model(graph, PROCESSING, PROCESSING_VERSION, notes)
    save_model(model, out)
    return model


def _split(
    sweeps: Iterable[Sweep], config: TrainingConfig
) -> tuple[list[RingSweep], list[RingSweep]]:
    kept: list[RingSweep] = []
    every = 1
    for index, sweep in enumerate(tqdm(sweeps, "reading", unit=" sweeps", disable=None)):
        if index % every == 0 and (rings := sort_into_rings(sweep)):
            kept.append(rings)
            if len(kept) > config.max_sweeps:
                kept, every = kept[::2], 2 * every
    if len(kept) < 2:
        raise InputError(f"training needs 2 sweeps of 1,000 returns or more, and found {len(kept)}")
    held = min(config.validation_sweeps, max(len(kept) // 5, 1))
    return kept[:-held], kept[-held:]


def _fit(
    network: DepthNetwork,
    next_loss: Callable[[DepthNetwork], torch.Tensor],
    steps: int,
    peak_rate: float,
    label: str,
    keep: Callable[[], None],
) -> None:
    network.train()
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.03)
    average = None
    progress = tqdm(range(steps), label, unit=" steps", disable=None)
    for step in progress:
        loss = next_loss(network)
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        # A short warm-up, a plateau, then a straight line down to zero.
        rate = peak_rate * min((step + 1) / 50, 1, (steps - step) / (0.7 * steps))
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        average = loss.item() if average is None else 0.99 * average + 0.01 * loss.item()
        progress.set_postfix(loss=f"{average:.3f}", refresh=False)
        if (step + 1) % _CHECKPOINT_EVERY == 0 or step + 1 == steps:
            keep()
    network.eval()
