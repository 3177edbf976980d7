"""The spiking networks as subjects of pruning."""

from collections.abc import Callable, Mapping
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.runtime.model_file import Model, save_model
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.passes import Link, without_dead_neurons
from neuro_perception.runtime.spiking.cpu import SPARSE_BLOCK, SpikingSession
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.pruning.subject import Part
from neuro_perception.training.spiking import digits
from neuro_perception.training.spiking.batches import Variation
from neuro_perception.training.spiking.config import FeedConfig, SpikingConfig
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.gestures import fit_gestures
from neuro_perception.training.spiking.network import SpikingNetwork
from neuro_perception.training.spiking.scoring import share_right

_QUICK_EXAMPLES = 300
_TIMED_EXAMPLES = 8
_QUANTISED_SHARE = 0.03


class SpikingSubject:
    """A gesture network, or without a `variation` one for N-MNIST."""

    ports: tuple[str, ...] = "input", "readout"
    loss_unit = "points less accuracy"

    def __init__(
        self,
        model: Model,
        examples: list[Example],
        held_out: list[Example],
        variation: Variation | None,
        config: PruningConfig,
    ) -> None:
        assert isinstance(model.graph, SpikingGraph)
        self.model, self.network, self._config = model, SpikingNetwork.of(model.graph), config
        self._examples, self._held_out, self._variation = examples, held_out, variation
        if not held_out:
            raise InputError("there are too few recordings to hold any out: give five of a label")
        shown = {each.label for each in examples}
        if differing := sorted(shown ^ set(self.network.labels)):
            raise InputError(
                f"the model's labels and the examples' differ in {', '.join(differing)}: give "
                "recordings of just the model's gestures, in DIR/LABEL/"
            )
        self._processor = Processor(config.backend)
        self._bits = 8 if any(abs(op.weights).max() > 7 for op in model.graph.layers) else 4
        timed = held_out[:_TIMED_EXAMPLES]
        self._steps = [each.spikes(step) for each in timed for step in range(len(each))]

    def parts(self, network: SpikingNetwork) -> list[Part]:
        parts, given = [], "input"
        for layer in (*network.layers, None):
            name, synapses = (
                (layer.plan.name, layer.synapses) if layer else ("readout", network.readout)
            )
            rows, mixes = synapses.rows.detach().numpy(), not (layer and layer.plan.depthwise)
            weights = rows[:, : synapses.inputs].reshape(len(rows), -1, synapses.shape[3])
            vectors = [synapses.bias, *([layer.leak_logit] if layer else [])]
            views = [each.detach().numpy() for each in vectors]
            block = SPARSE_BLOCK if layer and mixes else None
            parts.append(Part(name, Link(name, given, mixes), weights, views, block=block))
            if layer and layer.plan.recurrent:
                feedback = rows[:, None, synapses.inputs :]
                parts.append(
                    Part(f"{name}_feedback", Link(name, name, True), feedback, block=block)
                )
            given = name
        return parts

    def blank(self, widths: Mapping[str, int]) -> SpikingNetwork:
        old = self.network
        plan = [each.plan._replace(channels=widths[each.plan.name]) for each in old.layers]
        return SpikingNetwork(plan, old.labels, "arctan", old.input_shape)

    def tune(self, network: SpikingNetwork, steps: int, stage: int) -> None:
        quantised = int(_QUANTISED_SHARE * steps)
        feed = {name: getattr(self._config, name) for name in FeedConfig.describe()}
        settings = SpikingConfig(quantised_steps=quantised, weight_bits=self._bits, **feed)
        settings = self._config.applied_to(settings, steps - quantised, stage)
        earlier = [record["settings"]["method"] for record in self.model.notes.get("pruned", [])]
        network.keeps_zeros = {self._config.method, *earlier} != {"channels"}
        if self._variation:
            fit_gestures(network, self._examples, self._variation, settings)
        else:
            digits.train_digits(self._examples, settings, network)

    def rough_graph(self, network: SpikingNetwork) -> SpikingGraph:
        return network.export(self._bits)

    def graph(self, network: SpikingNetwork) -> SpikingGraph:
        return without_dead_neurons(network.export(self._bits))

    def scores(self, graph: SpikingGraph, quick: bool) -> dict[str, float]:
        examples = self._held_out[:: -(-len(self._held_out) // _QUICK_EXAMPLES) if quick else 1]
        if self._variation:
            return {"right": 100 * share_right(graph, examples)["(all)"]}
        return {"right": 100 * float(digits.score_digits(graph, examples).right[-1])}

    @staticmethod
    def loss(scores: dict[str, float], before: dict[str, float]) -> float:
        return before["right"] - scores["right"]

    def workload(self, graph: SpikingGraph) -> tuple[Callable[[], None], float]:
        session = SpikingSession(graph, self._processor)

        def run() -> None:
            session.reset()
            for spikes in self._steps:
                session.step(spikes)

        return run, 1 / max(len(self._steps), 1)

    @staticmethod
    def save(model: Model, network: SpikingNetwork, out: Path) -> None:
        save_model(model, out)
