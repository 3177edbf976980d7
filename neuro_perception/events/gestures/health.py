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
    histogram: tuple[int, ...] = ()


class HealthCheck:
    """Each call covers the steps since the last, or since the start."""

    def __init__(self, vote: Vote) -> None:
        self.vote = vote
        self._before = 0, 0, 0 * vote.session.fired()

    def layers(self, with_histograms: bool = False) -> list[LayerHealth]:
        """A layer is dead if it never fired, though the network had plenty of input."""
        vote, graph = self.vote, self.vote.session.graph
        before, self._before = self._before, (vote.steps, vote.inputs, vote.session.fired())
        steps, inputs, fired = vote.steps - before[0], vote.inputs - before[1], self._before[2]
        rates = (fired - before[2]) / np.prod(graph.neurons, axis=1) / max(steps, 1)
        can_tell = steps >= _ENOUGH_STEPS and inputs >= _ENOUGH_INPUT
        faults = ["dead" if not r else "saturated" if r > SATURATED_RATE else "" for r in rates]
        return [
            LayerHealth(
                layer.output,
                float(rates[index]),
                faults[index] if can_tell else "",
                tuple(self.histogram(index)) if with_histograms else (),
            )
            for index, layer in enumerate(graph.layers)
        ]

    def histogram(self, layer: int) -> list[int]:
        """Of a layer's membranes now."""
        session = self.vote.session
        levels = session.membranes(layer) / session.graph.layers[layer].threshold
        return list(np.histogram(levels.clip(-2, 1), HISTOGRAM_EDGES)[0].tolist())
