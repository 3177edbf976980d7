"""Trains DepthNet in float, quantises it, scores it and writes it."""

import dataclasses
from pathlib import Path

import numpy as np

from neuro_perception.depth.completion.depthnet.network import PROCESSING, PROCESSING_VERSION
from neuro_perception.runtime.model_file import Model, checkpoint_path, save_model
from neuro_perception.runtime.native import Processor
from neuro_perception.training.checkpoint import load_checkpoint, stored_widths
from neuro_perception.training.depthnet.config import DepthNetConfig
from neuro_perception.training.depthnet.data import Source
from neuro_perception.training.depthnet.fitting import fit
from neuro_perception.training.depthnet.network import DepthNet
from neuro_perception.training.depthnet.quantise import mixed_graph
from neuro_perception.training.depthnet.scoring import by_fill, by_graph, by_network, score
from neuro_perception.training.loop import training_run


def train_depthnet(
    source: Source,
    out: Path,
    config: DepthNetConfig,
    start: Path | None = None,
    resume: bool = False,
) -> Model | None:
    """Write the model to `out` and its float weights beside it. Its notes hold its scores.

    Only the first process returns the model.
    """
    with training_run(config) as run:
        network = DepthNet(config.network, stored_widths(start) if start else None)
        if start:
            load_checkpoint(network, start)
        steps = fit(run, network, source, config, checkpoint_path(out), resume)
    if run.rank:
        return None
    rng, processor = np.random.default_rng(config.seed), Processor(threads=min(config.threads, 64))
    samples = [source.sample(rng) for _ in range(config.quantiser_images)]
    graph = mixed_graph(network, samples, config.int8_cost, processor)
    methods = {"fill": by_fill, "float": by_network(network), "integer": by_graph(graph, processor)}
    notes = {
        "settings": dataclasses.asdict(config),
        "frames": source.frames,
        "steps": steps,
        "validation": {name: score(each, source.validation()) for name, each in methods.items()},
    }
    model = Model(graph, PROCESSING, PROCESSING_VERSION, notes)
    save_model(model, out)
    return model
