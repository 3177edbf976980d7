"""Examples from the gesture simulator. Making them is slow, so they can be kept in a folder."""

import functools
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy
from tqdm import trange

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import PROCESSING_VERSION
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.files import write_atomically
from neuro_perception.runtime.model_file import read_safetensors
from neuro_perception.simulation.everyday_clips import everyday_clip
from neuro_perception.simulation.gesture_clips import (
    DISTRACTIONS,
    Clip,
    hard_clip,
    make_clip,
    studio_clip,
)
from neuro_perception.training.spiking.examples import Example, between, cropped_steps

FORMAT = "neuro_perception.examples"
VERSION = 1
# Raise the first number whenever the simulator's clips change.
_CACHE_TAG = f"simulator3-crop{PROCESSING_VERSION}"
SHARD = 200
LONG_CLIP_S = 6
_HARD_SHARE = 0.1  # Of the clips that are made beforehand.
_STEPS_A_SECOND = 1e6 / WINDOW_US


def example_of(clip: Clip) -> Example:
    """What the network would be fed during a clip."""
    onset, clear, end = (int(time * _STEPS_A_SECOND) for time in clip.times_s)
    steps = between(cropped_steps(clip.batches()), 0, round(clip.seconds * _STEPS_A_SECOND))
    return Example.of(clip.label, (onset, clear, end), steps)


def simulated_examples(split: str, count: int, cache: Path | None = None) -> Iterator[Example]:
    """A split's first studio clips."""
    return _in_shards(split, functools.partial(studio_clip, split), count, cache)


def everyday_examples(split: str, count: int, cache: Path | None = None) -> Iterator[Example]:
    """A split's first everyday clips."""
    return _in_shards(f"everyday-{split}", functools.partial(everyday_clip, split), count, cache)


def mixed_examples(split: str, count: int, cache: Path | None = None) -> list[Example]:
    """Half studio clips and half everyday ones. For training, some are of the hardest kinds."""
    hard = round(_HARD_SHARE * count) if split == "train" else 0
    return [
        *simulated_examples(split, count // 2 - hard, cache),
        *_in_shards("hard", hard_clip, hard, cache),
        *everyday_examples(split, count - count // 2, cache),
    ]


def fresh_example(rng: np.random.Generator) -> Example:
    """A training clip that no run with another seed is likely to have seen."""
    studio, everyday = (functools.partial(each, "train") for each in (studio_clip, everyday_clip))
    clip = (studio, hard_clip, everyday, everyday)[rng.integers(4)]
    return example_of(clip(int(rng.integers(1 << 30, 1 << 48))))


def distractions(count: int) -> list[Example]:
    """Clips of no gesture, on a small sensor."""
    kinds = itertools.cycle(itertools.product(("close", "far, hovering"), DISTRACTIONS[:3]))
    return [
        example_of(make_clip("train", number, action, view, (128, 128)))
        for number, (view, action) in zip(range(count), kinds, strict=False)
    ]


def long_distractions(split: str, count: int, cache: Path | None = None) -> Iterator[Example]:
    """Noise, walkers and camera motion in equal parts, at 346x260. A third of them hover."""

    def clip(number: int) -> Clip:
        action, view = (
            DISTRACTIONS[1 + number % 3],
            ("far", "far", "far, hovering")[number // 3 % 3],
        )
        return make_clip(split, 10**7 + number, action, view, (346, 260), LONG_CLIP_S)

    return _in_shards(f"long-{split}", clip, count, cache, 30)


def _in_shards(
    name: str, clip: Callable[[int], Clip], count: int, cache: Path | None, shard: int = SHARD
) -> Iterator[Example]:
    for first in trange(0, count, shard, desc=f"simulating {name} clips", disable=None):
        yield from _cached(name, clip, first, min(shard, count - first), cache)


def _cached(
    name: str, clip: Callable[[int], Clip], first: int, count: int, cache: Path | None
) -> list[Example]:
    path = cache and cache / f"{name}-{first}-{count}-{_CACHE_TAG}.safetensors"
    if path and path.exists():
        return _load(path)
    examples = [example_of(clip(number)) for number in range(first, first + count)]
    if path:
        _save(examples, path)
    return examples


def _save(examples: list[Example], path: Path) -> None:
    arrays = {
        f"{number}/{name}": getattr(example, name)
        for number, example in enumerate(examples)
        for name in ("starts", "indices", "counts")
    }
    labels = json.dumps([(example.label, example.times) for example in examples])
    metadata = {"format": FORMAT, "version": str(VERSION), "labels": labels}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def _load(path: Path) -> list[Example]:
    metadata, arrays = read_safetensors(path, FORMAT, VERSION)
    try:
        return [
            Example(
                label,
                (onset, clear, end),
                np.asarray(arrays[f"{number}/starts"], np.int32),
                np.asarray(arrays[f"{number}/indices"], np.uint16),
                np.asarray(arrays[f"{number}/counts"], np.uint8),
            )
            for number, (label, (onset, clear, end)) in enumerate(json.loads(metadata["labels"]))
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged; delete it to have it made again") from error
