"""Trains a gesture network."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import NONE, PROCESSING, PROCESSING_VERSION
from neuro_perception.events.gestures.vote import VOTE_STEPS
from neuro_perception.runtime.model_file import Model, save_model
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.training.spiking.batches import Batch, Batches, Variation
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.feed import Feed
from neuro_perception.training.spiking.fitting import fit
from neuro_perception.training.spiking.network import SpikingNetwork, State, default_plan
from neuro_perception.training.spiking.objective import streaming_loss, votes
from neuro_perception.training.spiking.scoring import share_right

_SAVE_STEPS = 250
_CALIBRATING_CLIPS = 24


def labels_of(examples: list[Example]) -> tuple[str, ...]:
    """That of no gesture, then the others in the order that they come."""
    labels = tuple(dict.fromkeys([NONE, *(each.label for each in examples if len(each.indices))]))
    if len(labels) < 2:
        raise InputError("no recording of a gesture shows any movement")
    return labels


def batch_loss(logits: Tensor, rates: Tensor, batch: Batch, config: SpikingConfig) -> Tensor:
    """The loss of the sliding vote, and the price of firing."""
    allowed, due = (
        torch.from_numpy(each[:, VOTE_STEPS - 1 :]).to(logits.device) for each in batch[1:3]
    )
    loss = streaming_loss(
        votes(logits, VOTE_STEPS), allowed, due, config.early_loss, config.miss_weight
    )
    return loss + config.rate_penalty * rates.mean()


def false_alarms(logits: Tensor, batch: Batch) -> list[int]:
    """The examples in which a wrong gesture had a fair share of the vote."""
    shares = votes(logits, VOTE_STEPS).softmax(dim=2).cpu().numpy()
    wrong = (shares * ~batch.allowed[:, VOTE_STEPS - 1 :])[..., 1:].max(axis=2) > 0.35
    return list(np.unique(batch.sources[:, VOTE_STEPS - 1 :][wrong]).tolist())


def some_at_rest(state: State, midway: list[int]) -> State:
    """Some clips, and all those `midway`, go on from the batch before, as a stream does."""
    kept = (torch.rand(len(state[0][0]), 1, 1, 1) < 0.4).to(state[0][0])
    kept[midway] = 1
    return [(membranes * kept, spikes * kept) for membranes, spikes in state]


def fit_gestures(
    network: SpikingNetwork,
    examples: list[Example],
    variation: Variation,
    config: SpikingConfig,
    after_step: Callable[[int], None] = lambda step: None,
) -> None:
    """Train a network that has the examples' labels."""
    feed = Feed(examples, network.labels, variation, config)
    batches = iter(feed)
    states: dict[int, State] = {}

    def next_loss() -> Tensor:
        stream, batch = next(batches)
        state = some_at_rest(states.get(stream) or network.rest(config.batch), batch.midway)
        logits, rates, states[stream] = network(batch.frames, state)
        feed.repeat(stream, false_alarms(logits.detach(), batch))
        return batch_loss(logits, rates, batch, config)

    fit(network, config, next_loss, after_step)


def unfinished_path(out: Path) -> Path:
    return out.with_name(out.name + ".unfinished")


def train_gestures(
    examples: list[Example],
    held_out: list[Example],
    variation: Variation,
    out: Path,
    config: SpikingConfig,
    start_from: SpikingGraph | None = None,
) -> Model:
    """Keeps a copy beside `out` as it goes, from which an interrupted run can go on."""
    torch.manual_seed(config.seed)
    labels = labels_of(examples)
    if start_from:
        network = SpikingNetwork.of(start_from, config.surrogate)
        network.relabel(labels)
        if config.widen:
            plan = default_plan(config)
            if [op.output for op in start_from.layers] != [each.name for each in plan]:
                raise InputError("--widen needs a model that has the default's layers")
            network = network.widened(plan)
    else:
        network = SpikingNetwork(default_plan(config), labels, config.surrogate)
        clips = min(config.batch, _CALIBRATING_CLIPS)
        network.calibrate(next(Batches(examples, labels, clips, variation, config.seed)).frames)
    unfinished = unfinished_path(out)

    def save(path: Path, bits: int, **notes: object) -> Model:
        notes = {"settings": dataclasses.asdict(config), "examples": len(examples), **notes}
        model = Model(network.export(bits), PROCESSING, PROCESSING_VERSION, notes)
        save_model(model, path)
        return model

    def after_step(step: int) -> None:
        if step % _SAVE_STEPS == 1:
            save(unfinished, 8, unfinished_at_step=step)

    fit_gestures(network, examples, variation, config, after_step)
    scores = share_right(network.export(config.weight_bits), held_out)
    model = save(out, config.weight_bits, validation=scores)
    unfinished.unlink(missing_ok=True)
    return model
