"""Adds a gesture to a model from a few recordings, by adding neurons to its last layer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neuro_perception.errors import InputError
from neuro_perception.gestures.vote import VOTE_STEPS
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.sensors.events import EventBatch
from neuro_perception.simulation.gesture_clips import draw_conditions, make_clip
from neuro_perception.training.spiking.batches import Batches, Variation
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.fitting import fit
from neuro_perception.training.spiking.network import SpikingNetwork
from neuro_perception.training.spiking.objective import streaming_loss, sustained_loss, votes
from neuro_perception.training.spiking.recorded import Reader
from neuro_perception.training.spiking.simulated import example_of

PACES = 0.75, 0.87, 1.0, 1.15, 1.33
REHEARSED_CLIPS = 160
NEW_NEURONS = 32
NEW_ROWS, OLD_ROWS = 192, 480  # Stretches of input, whose convolutions are run once.
_NEW_IN_BATCH, _OLD_IN_BATCH = 6, 16
CONFIG = SpikingConfig(steps=200, quantised_steps=0, learning_rate=0.003)


def paced_examples(label: str, batches: list[EventBatch], reader: Reader) -> list[Example]:
    """One recording at several speeds. The middle one is as recorded."""

    def at(pace: float) -> Iterator[EventBatch]:
        for batch in batches:
            events = batch.events.copy()
            events["t"] = (events["t"] - batches[0].events["t"][0]) / pace
            yield EventBatch(events, batch.size)

    return [reader.example(label, at(pace)) for pace in PACES]


def rehearsal() -> list[Example]:
    """Simulated clips on small sensors, on which the model has to go on as it did."""
    conditions = (draw_conditions("train", number)[:2] for number in range(REHEARSED_CLIPS))
    return [
        example_of(
            make_clip("train", number, action, view, (96, 96) if "close" in view else (128, 112))
        )
        for number, (action, view) in enumerate(conditions)
    ]


def teach(graph: SpikingGraph, new: list[Example], old: list[Example]) -> SpikingGraph:
    """Labels of `new` that the model lacks are added."""
    torch.manual_seed(CONFIG.seed)
    torch.set_num_threads(CONFIG.threads)
    network = SpikingNetwork.of(_widened(graph))
    last = len(network.layers) - 1
    known, labels = network.labels, tuple(dict.fromkeys([*network.labels, *(e.label for e in new)]))
    old_labels = tuple(dict.fromkeys([known[0], *(each.label for each in old)]))
    old_inputs = _features(network, old, old_labels, OLD_ROWS, Variation(mirrors=True))[0]
    new_inputs, allowed, due = _features(
        network, new, labels, NEW_ROWS, Variation(turn=0.15, zoom=0.15, mirrors=MIRROR)
    )

    def vote(inputs: Tensor) -> Tensor:
        return votes(network(inputs.float(), network.rest(len(inputs)), last)[0], VOTE_STEPS)

    with torch.no_grad():
        before = torch.cat([vote(part).softmax(dim=2) for part in torch.split(old_inputs, 48)])
    before = functional.pad(before, (0, len(labels) - len(known)))
    network.relabel(labels)
    for layer in network.layers[:last]:
        layer.requires_grad_(False)

    def next_loss() -> Tensor:
        fresh = torch.randint(len(new_inputs), (_NEW_IN_BATCH,))
        familiar = torch.randint(len(old_inputs), (_OLD_IN_BATCH,))
        both = vote(torch.cat([new_inputs[fresh], old_inputs[familiar]]))
        learning = streaming_loss(both[:_NEW_IN_BATCH], allowed[fresh], due[fresh], early=False)
        learning = learning + W * sustained_loss(both[:_NEW_IN_BATCH], due[fresh], K)
        log_p = both[_NEW_IN_BATCH:].log_softmax(dim=2)
        change = functional.kl_div(log_p, before[familiar], reduction="none").sum(dim=2)
        return learning + KEEP * (change.mean() + change.topk(4, dim=1).values.mean())

    grown, width = network.layers[last], len(graph.layers[last].weights)
    parts = [each.data[:width] for each in grown.parameters()]
    parts += [network.readout.rows.data[: len(known), :width], network.readout.bias.data[: len(known)]]
    saved = [part.clone() for part in parts]

    def keep_what_was_known(_: int) -> None:
        for part, values in zip(parts, saved, strict=True):
            part.copy_(values)

    grown.synapses.rows.register_hook(lambda g: g * (torch.arange(len(g)) >= width)[:, None])
    fit(network, CONFIG, next_loss, keep_what_was_known)
    return network.export(8)


KEEP = 2.0
W = 1.0
K = 24
MIRROR = False


def _widened(graph: SpikingGraph) -> SpikingGraph:
    """New neurons start as copies of old ones. They hear those, but nothing hears them yet."""
    *others, last = graph.layers
    if not others or last.feedback is None:
        raise InputError("only a model that ends in a recurrent layer can be taught")
    rows = np.r_[: len(last.weights), np.arange(NEW_NEURONS) % len(last.weights)]
    arrays = {name: getattr(last, name)[rows] for name in ("weights", "gain", "bias", "leak")}
    wider = replace(last, feedback=np.pad(last.feedback[rows], ((0, 0), (0, NEW_NEURONS))), **arrays)
    weights = np.pad(graph.readout.weights, [(0, 0)] * 3 + [(0, NEW_NEURONS)])
    return SpikingGraph(graph.input_shape, (*others, wider), replace(graph.readout, weights=weights))


@torch.no_grad()
def _features(
    network: SpikingNetwork,
    examples: list[Example],
    labels: tuple[str, ...],
    rows: int,
    variation: Variation,
) -> tuple[Tensor, Tensor, Tensor]:
    """The last layer's input, and the labels allowed and due at each vote."""
    clips, parts = 8, []
    batches = Batches(examples, labels, clips, variation, seed=0)
    for _ in range(rows // clips):
        given, allowed, due, _ = next(batches)
        for layer, state in zip(network.layers[:-1], network.rest(clips), strict=False):
            given = layer(given, state, None)[0]
        parts.append(
            (np.asarray(given, np.uint8), allowed[:, VOTE_STEPS - 1 :], due[:, VOTE_STEPS - 1 :])
        )
    spikes, allowed_all, due_all = (
        torch.from_numpy(np.concatenate(p)) for p in zip(*parts, strict=True)
    )
    return spikes, allowed_all, due_all
