"""Scores a gesture model as it is deployed: in integers, streaming, and through the vote."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from neuro_perception.events.gestures.model import NONE
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.gestures.vote import Gesture, Vote
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.training.spiking.examples import Example

_GAP_STEPS = 28  # Between clips: long enough to end a vote, but not to put the network to rest.


class Outcome(NamedTuple):
    """What was reported during an example, which began at `origin_us`."""

    example: Example
    origin_us: int
    found: list[Gesture]

    @property
    def is_right(self) -> bool:
        """Its gesture exactly once and no other; or none, where it has none."""
        label = self.example.label
        return [each.label for each in self.found] == ([] if label == NONE else [label])


def outcomes(graph: SpikingGraph, examples: Iterable[Example]) -> Iterator[Outcome]:
    """The examples one after another, as one stream."""
    vote = Vote(SpikingSession(graph, Processor()), GestureConfig().min_confidence)
    origin = 0
    for example in examples:
        found = [
            gesture
            for step in range(len(example))
            for gesture in vote.step(origin + step, example.spikes(step))
        ]
        end = origin + len(example) + _GAP_STEPS
        yield Outcome(example, origin * WINDOW_US, found + vote.advance(end))
        origin = end


def share_right(graph: SpikingGraph, examples: Iterable[Example]) -> dict[str, float]:
    """For each label, and for all of them."""
    marks: dict[str, list[bool]] = {}
    for outcome in outcomes(graph, examples):
        marks.setdefault(outcome.example.label, []).append(outcome.is_right)
    every = [mark for each in marks.values() for mark in each]
    return {name: sum(m) / len(m) for name, m in [*sorted(marks.items()), ("(all)", every)] if m}
