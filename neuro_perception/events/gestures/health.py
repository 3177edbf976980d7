"""How a running network's layers are doing."""

from typing import NamedTuple

import numpy as np

from neuro_perception.events.gestures.vote import Vote

HISTOGRAM_EDGES = np.linspace(-2, 1, 13)  # In thresholds. The end bins take what is beyond.
SATURATED_RATE = 0.5
_ENOUGH_STEPS, _ENOUGH_INPUT = 30, 2000  # To judge by.


class LayerHealth(NamedTuple):
    """`fault` is "dead", "saturated" or empty."""

    name: str
    firing_rate: float  # Spikes for each neuron and step.
    fault: str


class HealthCheck:
    """Each call covers the steps since the last."""

    def __init__(self, vote: Vote) -> None:
        self._vote = vote
        self._before = vote.steps, vote.inputs, vote.session.fired()

    def layers(self) -> list[LayerHealth]:
        """A layer is dead if it never fired, though the network had plenty of input."""
        vote, graph = self._vote, self._vote.session.graph
        before, self._before = self._before, (vote.steps, vote.inputs, vote.session.fired())
        steps, inputs, fired = vote.steps - before[0], vote.inputs - before[1], self._before[2]
        rates = (fired - before[2]) / np.prod(graph.neurons, axis=1) / max(steps, 1)
        can_tell = steps >= _ENOUGH_STEPS and inputs >= _ENOUGH_INPUT
        faults = ["dead" if not r else "saturated" if r > SATURATED_RATE else "" for r in rates]
        return [
            LayerHealth(layer.output, float(rate), fault if can_tell else "")
            for layer, rate, fault in zip(graph.layers, rates, faults, strict=True)
        ]

    def histogram(self, layer: int) -> list[int]:
        """Of a layer's membranes now."""
        session = self._vote.session
        levels = session.membranes(layer) / session.graph.layers[layer].threshold
        return list(np.histogram(levels.clip(-2, 1), HISTOGRAM_EDGES)[0].tolist())
