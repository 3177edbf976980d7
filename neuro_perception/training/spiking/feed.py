"""Batches for training, made by worker processes that can simulate new clips as they go."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from neuro_perception.training.loop import torch_device
from neuro_perception.training.spiking.batches import STEPS, Batch, Batches, Variation
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.fused import SparseFrames
from neuro_perception.training.spiking.simulated import fresh_example

Order = tuple[int, list[int]]  # A stream, and the examples that it is to repeat.


class _Streams(Dataset[Any]):
    """Each worker has a copy of this, and is only ever asked for its own stream."""

    def __init__(
        self,
        examples: list[Example],
        labels: tuple[str, ...],
        how: Variation,
        config: SpikingConfig,
    ) -> None:
        seeds = range(config.seed, config.seed + max(config.workers, 1))
        self.batches = [Batches(examples, labels, config.batch, how, s, True) for s in seeds]
        self._rngs = [np.random.default_rng([config.seed, seed, 1]) for seed in seeds]
        self._fresh, self._owed = config.fresh_clips, 0.0

    def __getitem__(self, order: Order) -> Any:
        stream, repeats = order
        batches = self.batches[stream]
        count, self._owed = divmod(self._owed + self._fresh, 1)
        for _ in range(int(count)):
            batches.add(fresh_example(self._rngs[stream]))
        batches.repeat(repeats)
        frames, allowed, due, sources, midway = next(batches)
        # The loader makes tensors of these, which come through shared memory.
        return frames.frames, frames.indices, frames.counts, allowed, due, sources, np.array(midway)


class Feed:
    """Streams of batches, in turn. A batch goes on from the one before it in its own stream."""

    def __init__(
        self,
        examples: list[Example],
        labels: tuple[str, ...],
        how: Variation,
        config: SpikingConfig,
    ) -> None:
        self._streams, self._shape = _Streams(examples, labels, how, config), how.shape
        self._repeats: list[list[int]] = [[] for _ in self._streams.batches]
        self._workers, self._is_for_gpu = config.workers, torch_device(config.device).type == "cuda"

    def repeat(self, stream: int, sources: list[int]) -> None:
        """As `Batches.repeat`."""
        self._repeats[stream] += sources

    def __iter__(self) -> Iterator[tuple[int, Batch]]:
        loader = DataLoader(
            self._streams,
            batch_size=None,
            sampler=self._orders(),
            num_workers=self._workers,
            pin_memory=self._is_for_gpu,
            prefetch_factor=4 if self._workers else None,
            multiprocessing_context="fork" if self._workers else None,
        )
        for stream, tensors in zip(itertools.cycle(range(len(self._repeats))), loader):
            rows, indices, counts, allowed, due, sources, midway = (t.numpy() for t in tensors)
            frames = SparseFrames(len(sources), STEPS, self._shape, rows, indices, counts)
            yield stream, Batch(frames, allowed, due, sources, midway.tolist())

    def _orders(self) -> Iterator[Order]:
        for stream in itertools.cycle(range(len(self._repeats))):
            repeats, self._repeats[stream] = self._repeats[stream], []
            yield stream, repeats
