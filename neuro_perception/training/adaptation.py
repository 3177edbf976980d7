"""Fine-tunes a depth model on a user's own sweeps, and keeps the result only if it is better."""

import dataclasses
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuro_perception.depth.completion.model import depth_model_path, load_depth_graph
from neuro_perception.depth.completion.stages import PROCESSING
from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import checkpoint_path, load_model, save_model
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.training.checkpoint import (
    load_checkpoint,
    save_checkpoint,
    stored_widths,
)
from neuro_perception.training.config import AdaptationConfig, RunConfig, TrainingConfig
from neuro_perception.training.depth import DepthTrainer
from neuro_perception.training.evaluation import held_out_images, score_graph
from neuro_perception.training.examples import Batch
from neuro_perception.training.loop import training_run
from neuro_perception.training.network import DepthNetwork
from neuro_perception.training.objective import Scores
from neuro_perception.training.split import split_sweeps

_MOST_STEPS = 20_000
_FLOAT_SHARE = 0.88  # Of the time. The rest is for quantising and scoring.
_QUANTISED_SHARE = 0.02  # Of the float steps.


class Adapted(NamedTuple):
    """Scores on the sweeps that were not trained on."""

    before: Scores
    after: Scores
    steps: int

    @property
    def is_better(self) -> bool:
        """A lower MAE, which is not paid for with more large errors."""
        return self.after.mae < 0.995 * self.before.mae and self.after.rmse <= self.before.rmse


def adapt(sweeps: Iterable[Sweep], out: Path, config: AdaptationConfig) -> Adapted:
    """Write the better of the old and the new model to `out`, with its float weights beside it."""
    began, source = time.monotonic(), depth_model_path(config.model)
    graph, model = load_depth_graph(config.model), load_model(source)
    if model.processing != PROCESSING:
        raise InputError(f"{source} is a DepthNet: go on training it with `train depthnet`")
    floats = checkpoint_path(source)
    old, new = (load_checkpoint(DepthNetwork(stored_widths(floats)), floats) for _ in range(2))
    shared = {name: getattr(config, name) for name in RunConfig.describe()}
    settings = TrainingConfig(steps=_MOST_STEPS, learning_rate=2e-3, simulated=0.2, **shared)
    training, held = split_sweeps(sweeps, settings.max_sweeps, settings.validation_sweeps)
    if not (images := list(held_out_images(held).values())):
        raise InputError("the last sweeps have too few returns near the horizon to be scored")
    before = _score(graph, images)
    with training_run(settings) as run:
        if run.processes > 1:
            raise InputError("adapt runs in one process: use `train depth` under torchrun")
        seconds = _FLOAT_SHARE * 60 * config.minutes - (time.monotonic() - began)
        steps = DepthTrainer(run, settings, training, model.processing_version).fit(
            new, seconds=max(seconds, 1.0)
        )
        settings = dataclasses.replace(settings, quantised_steps=int(_QUANTISED_SHARE * steps))
        graph = DepthTrainer(run, settings, training, model.processing_version).quantise(new)
    result = Adapted(before, _score(graph, images), steps)
    history = list(model.notes.get("adapted", []))
    if result.is_better:
        history.append(
            {"steps": steps, "before": before._asdict(), "after": result.after._asdict()}
        )
        model = dataclasses.replace(model, graph=graph)
    model = dataclasses.replace(model, notes={**model.notes, "adapted": history})
    save_checkpoint(new if result.is_better else old, checkpoint_path(out))
    save_model(model, out)
    return result


def _score(graph: Graph, images: Sequence[Sequence[Batch]]) -> Scores:
    return Scores(*np.mean([score_graph(graph, each) for each in images], axis=0).tolist())
