"""N-MNIST: whole clips of real events, on the voxel grid. It checks the networks and training."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neuro_perception.errors import InputError
from neuro_perception.events.voxels import BINS, Voxeliser
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.notes import Notes
from neuro_perception.recordings.folders import files_in
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.runtime.spiking.graph import Spikes, SpikingGraph
from neuro_perception.sensors.events import Tally, join_events, make_events
from neuro_perception.training.spiking.batches import Variation, stacked, varied
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.examples import UNKNOWN, Example, between
from neuro_perception.training.spiking.fitting import fit
from neuro_perception.training.spiking.fused import SparseFrames
from neuro_perception.training.spiking.network import SpikingNetwork, default_plan
from neuro_perception.training.spiking.objective import final_loss
from neuro_perception.training.spiking.recorded import Reader

PROCESSING, PROCESSING_VERSION = "n-mnist-voxels", 1
LABELS = tuple("0123456789")
STEPS = 30  # Of 10 ms: the whole recording.
_RECURRENT_NEURONS = 160
_WIDTHS = 16, 32, 48
_SIDE = 32  # The middle of its 34 pixels.
_VARIATION = Variation((_SIDE, _SIDE, 2 * BINS), turn=0.17, zoom=0.11, shift=1.3, degrades=False)


def is_nmnist_folder(folder: Path) -> bool:
    """It holds `Train/0/*.bin` and so on."""
    return bool(files_in(folder / "Train" / "0", ".bin"))


def read_digits(folder: Path, notes: Notes, steps: int = STEPS) -> list[Example]:
    """Those of `Train` or `Test`, by label and name. Time is stretched to fill `steps`."""
    paths = [(label, path) for label in LABELS for path in files_in(folder / label, ".bin")]
    if not paths:
        raise InputError(f"{folder} holds no N-MNIST recording")
    return [Example.of(label, UNKNOWN, _voxels(path, notes, steps)) for label, path in paths]


def _voxels(path: Path, notes: Notes, steps: int) -> list[Spikes]:
    events, size = (
        join_events([batch.events for batch in Reader(notes).batches(path)]),
        (_SIDE, _SIDE),
    )
    x, y = (events[axis].astype(int) - 1 for axis in "xy")
    voxeliser = Voxeliser(size)
    grids = voxeliser.add(
        make_events(events["t"] * steps // STEPS, x, y, events["on"], size, Tally())
    )
    found = {}
    for grid in [*grids, *voxeliser.flush()]:
        channel, place = np.divmod(grid.indices, np.uint32(_SIDE * _SIDE))
        found[grid.start_us // WINDOW_US] = place * np.uint32(2 * BINS) + channel, grid.counts
    return between(found, 0, steps)


def folds(examples: list[Example], count: int) -> Iterator[tuple[list[Example], list[Example]]]:
    """For training, and held out: every `count`th example in turn."""
    for fold in range(count):
        yield [e for i, e in enumerate(examples) if i % count != fold], examples[fold::count]


def train_digits(
    examples: list[Example], config: SpikingConfig, start_from: SpikingNetwork | None = None
) -> SpikingNetwork:
    """The network, with its float weights."""
    torch.manual_seed(config.seed)
    rng, steps = np.random.default_rng(config.seed), len(examples[0])
    network = start_from or SpikingNetwork(
        default_plan(config, _RECURRENT_NEURONS, _WIDTHS),
        LABELS,
        config.surrogate,
        _VARIATION.shape,
    )

    def draw() -> tuple[SparseFrames, Tensor]:
        chosen = [examples[i] for i in rng.integers(len(examples), size=config.batch)]
        clips = [varied(each, 0, steps, False, _VARIATION, rng) for each in chosen]
        labels = torch.tensor([LABELS.index(each.label) for each in chosen])
        return stacked(clips, steps, _VARIATION.shape), labels

    def next_loss() -> Tensor:
        frames, labels = draw()
        logits, rates, _ = network(frames, network.rest(config.batch))
        return final_loss(logits, labels.to(logits.device), config.early_loss).add(
            rates.mean() * config.rate_penalty
        )

    if not start_from:
        network.calibrate(draw()[0])
    fit(network, config, next_loss)
    return network


@dataclasses.dataclass(frozen=True, eq=False)
class DigitScore:
    """In integers, on the event-driven kernels."""

    right: NDArray[np.float64]  # The share, after each step.
    firing_rate: float


def score_digits(graph: SpikingGraph, examples: list[Example]) -> DigitScore:
    """The answer is the label with the highest sum so far."""
    session, marks = SpikingSession(graph, Processor()), []
    for example in examples:
        session.reset()
        sums = np.cumsum([session.step(example.spikes(i)).copy() for i in range(len(example))], 0)
        marks.append(sums.argmax(axis=1) == LABELS.index(example.label))
    chances = np.prod(graph.neurons, axis=1).sum() * np.size(marks)
    return DigitScore(np.mean(marks, axis=0), float(session.fired().sum() / chances))
