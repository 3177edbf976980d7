"""Adds a gesture to a model from a few recordings, by adding neurons to its last layer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import NONE
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.gestures.vote import VOTE_STEPS
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.simulation.everyday_clips import everyday_clip
from neuro_perception.simulation.gesture_clips import Clip, draw_conditions, make_clip
from neuro_perception.training.spiking.batches import STEPS, Batches, Variation
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.fitting import fit
from neuro_perception.training.spiking.network import LayerPlan, SpikingNetwork
from neuro_perception.training.spiking.objective import streaming_loss, sustained_loss, votes
from neuro_perception.training.spiking.simulated import example_of

REHEARSED_CLIPS = 1500
NEW_NEURONS = 32
NEW_ROWS, OLD_ROWS = 960, 2400  # Stretches of input, on which the old network is run once.
CONFIG = SpikingConfig(steps=300, quantised_steps=0, learning_rate=0.005, device="cpu")
_VARIATION = Variation(turn=0.2, zoom=0.2, shift=1.2)  # No mirrors: left may differ from right.
_OLD_VARIATION = Variation(mirrors=True, degrades=False)
_NEW_IN_BATCH, _OLD_IN_BATCH = 12, 32
_SUSTAINED_STEPS = 32  # For which a new gesture has to win.
_LEARNING, _KEEPING = 1.5, 14.0  # The weights of that, and of the old answers, in the loss.
_QUIETING = 2.0  # That of the user's recordings of no gesture.
_LEAST_HARM = 0.05
_FALSE_SHARE = 0.005  # Of held-out rows, in which a new gesture may be reported.


class _Rows(NamedTuple):
    """What the old network made of some input. All are rows x steps x something."""

    heard: Tensor  # Its last layer's input, then that layer's spikes of the step before.
    spikes: Tensor
    allowed: Tensor
    due: Tensor


def rehearsal() -> list[Example]:
    """Simulated clips on small sensors, on which the model has to go on as it did."""

    def clip(number: int) -> Clip:
        if number % 3 == 2:
            return everyday_clip("train", number // 3)
        number -= number // 3
        action, view, _ = draw_conditions("train", number)
        return make_clip("train", number, action, view, (96, 96) if "close" in view else (128, 112))

    return [example_of(clip(number)) for number in range(REHEARSED_CLIPS)]


def teach(graph: SpikingGraph, new: list[Example], old: list[Example]) -> SpikingGraph:
    """Labels of `new` that the model lacks are added. Its own neurons stay as they are."""
    torch.manual_seed(CONFIG.seed)
    torch.set_num_threads(CONFIG.threads)
    whole, base = SpikingNetwork.of(_widened(graph)), SpikingNetwork.of(graph)
    known, labels = base.labels, tuple(dict.fromkeys([*base.labels, *(e.label for e in new)]))
    # Without labels, all parts of a clip are drawn alike: raising the hand matters too.
    unlabelled = [replace(each, label=NONE) for each in old]
    first = len(old) // 3
    familiar = _rows(base, unlabelled[first:], known[:1], OLD_ROWS, _OLD_VARIATION)
    held_out = _rows(base, unlabelled[:first], known[:1], OLD_ROWS // 2, _OLD_VARIATION)
    whole.relabel(labels)
    addition = _Addition(whole, len(known))
    with torch.no_grad():
        before = addition.old_vote(familiar.spikes)[..., : len(known)].softmax(dim=2)
    before = functional.pad(before, (0, len(labels) - len(known)))
    pools = [_Pool(familiar, _OLD_IN_BATCH, _KEEPING, before)]
    if shown := [each for each in new if each.label != NONE]:
        pools.append(_Pool(_rows(base, shown, labels, NEW_ROWS, _VARIATION), _NEW_IN_BATCH))
    if others := [each for each in new if each.label == NONE and len(each)]:
        count = min(max(2 * sum(map(len, others)) // STEPS, NEW_ROWS // 4), OLD_ROWS)
        rows = _rows(base, others, known[:1], count, _OLD_VARIATION)
        nothing = torch.eye(len(labels))[0].expand(len(rows.heard), *before.shape[1:])
        pools.append(_Pool(rows, _NEW_IN_BATCH, _QUIETING, nothing))

    def next_loss() -> Tensor:
        heard, spikes = map(torch.cat, zip(*(pool.draw() for pool in pools), strict=True))
        parts = torch.split(addition.vote(heard, spikes), [pool.count for pool in pools])
        return torch.stack([pool.loss(part) for pool, part in zip(pools, parts, strict=True)]).sum()

    fit(addition, CONFIG, next_loss)
    addition.restrain(held_out)
    addition.copy_into(whole)
    return whole.export(8)


class _Pool:
    """Rows of a gesture to learn; or with `shares`, rows whose vote has to be that."""

    def __init__(
        self, rows: _Rows, count: int, weight: float = 1.0, shares: Tensor | None = None
    ) -> None:
        self._rows, self.count, self._weight, self._shares = rows, count, weight, shares
        self._harm = torch.ones(len(rows.heard))  # Rows with wrong votes are drawn more often.

    def draw(self) -> tuple[Tensor, Tensor]:
        self._drawn = self._harm.multinomial(self.count)
        return self._rows.heard[self._drawn], self._rows.spikes[self._drawn]

    def loss(self, vote: Tensor) -> Tensor:
        """Of the rows last drawn."""
        if self._shares is None:
            allowed, due = self._rows.allowed[self._drawn], self._rows.due[self._drawn]
            loss = streaming_loss(vote, allowed, due, early=False)
            return loss + _LEARNING * sustained_loss(vote, due, _SUSTAINED_STEPS)
        wanted = self._shares[self._drawn]
        change = functional.kl_div(vote.log_softmax(dim=2), wanted, reduction="none").sum(dim=2)
        self._harm[self._drawn] = change.detach().amax(dim=1).clamp(_LEAST_HARM, 1)
        return self._weight * (change.mean() + change.topk(4, dim=1).values.mean())


class _Addition(SpikingNetwork):
    """The new neurons of a widened network, and the new labels' weights, on their own."""

    def __init__(self, whole: SpikingNetwork, known: int) -> None:
        last, readout = whole.layers[-1], whole.readout
        given = 1, 1, last.synapses.rows.shape[1] - NEW_NEURONS
        plan = LayerPlan("added", NEW_NEURONS, 1, recurrent=True, reset=last.plan.reset)
        super().__init__([plan], whole.labels, CONFIG.surrogate, given)
        for own, theirs in zip(self.layers[0].parameters(), last.parameters(), strict=True):
            own.data = theirs.data[-NEW_NEURONS:].clone()
        self.readout.rows.data.zero_()
        self.readout.bias.requires_grad_(False)
        # From the old neurons to each label, with the bias last.
        direct = torch.cat([readout.rows.data[:, :-NEW_NEURONS], readout.bias.data[:, None]], dim=1)
        self._to_old, self._to_new = direct[:known], nn.Parameter(direct[known:].clone())

    def old_vote(self, spikes: Tensor) -> Tensor:
        """The old neurons' part of the vote."""
        direct = torch.cat([self._to_old, self._to_new])
        logits = functional.linear(spikes.float(), direct[:, :-1], direct[:, -1])
        return votes(logits.float(), VOTE_STEPS)

    def vote(self, heard: Tensor, spikes: Tensor) -> Tensor:
        """The whole network's."""
        logits = self(heard.float(), self.rest(len(heard)))[0]
        return votes(logits, VOTE_STEPS) + self.old_vote(spikes)

    @torch.no_grad()
    def restrain(self, rows: _Rows) -> None:
        """Lower each new label until it is seldom reported in rows that it has not learnt from."""
        if not len(self._to_new):
            return
        parts = zip(torch.split(rows.heard, 32), torch.split(rows.spikes, 32), strict=True)
        shares = torch.cat([self.vote(*part).softmax(dim=2).amax(dim=1) for part in parts])
        high = shares[:, len(self._to_old) :].logit(1e-6).quantile(1 - _FALSE_SHARE, dim=0)
        limit = torch.tensor(GestureConfig().min_confidence).logit()
        self._to_new[:, -1] -= (high - limit).clamp(min=0)

    @torch.no_grad()
    def copy_into(self, whole: SpikingNetwork) -> None:
        """Give back what has been learnt."""
        layers = self.layers[0], whole.layers[-1]
        for own, theirs in zip(*(layer.parameters() for layer in layers), strict=True):
            theirs[-NEW_NEURONS:] = own
        direct = torch.cat([self._to_old, self._to_new])
        whole.readout.rows[:] = torch.cat([direct[:, :-1], self.readout.rows], dim=1)
        whole.readout.bias[:] = direct[:, -1]


def _widened(graph: SpikingGraph) -> SpikingGraph:
    """New neurons start as copies of old ones. They hear those, but nothing hears them yet."""
    *others, last = graph.layers
    if not others or last.feedback is None:
        raise InputError("only a model that ends in a recurrent layer can be taught")
    rows = np.r_[: len(last.weights), np.arange(NEW_NEURONS) % len(last.weights)]
    arrays = {name: getattr(last, name)[rows] for name in ("weights", "gain", "bias", "leak")}
    wider = replace(
        last, feedback=np.pad(last.feedback[rows], ((0, 0), (0, NEW_NEURONS))), **arrays
    )
    weights = np.pad(graph.readout.weights, [(0, 0)] * 3 + [(0, NEW_NEURONS)])
    return SpikingGraph(
        graph.input_shape, (*others, wider), replace(graph.readout, weights=weights)
    )


@torch.no_grad()
def _rows(
    network: SpikingNetwork,
    examples: list[Example],
    labels: tuple[str, ...],
    rows: int,
    variation: Variation,
) -> _Rows:
    clips, wholes = 8, list[Tensor]()
    batches = Batches(examples, labels, clips, variation, seed=0)
    for first in range(0, rows, clips):
        frames, allowed, due, *_ = next(batches)
        outputs: list[Tensor] = []
        for layer, state in zip(network.layers, network.rest(clips), strict=True):
            outputs.append(layer(outputs[-1] if outputs else frames, state, None)[0])
        given, spikes = (each.flatten(2).to(torch.uint8) for each in outputs[-2:])
        heard = torch.cat([given, functional.pad(spikes, (0, 0, 1, -1))], dim=2)
        targets = (torch.from_numpy(each[:, VOTE_STEPS - 1 :]) for each in (allowed, due))
        parts = heard, spikes, *targets
        # Filled in place, as joining the parts would hold a gigabyte twice.
        wholes = wholes or [each.new_empty((rows, *each.shape[1:])) for each in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[first : first + clips] = part[: rows - first]
    return _Rows(*wholes)
