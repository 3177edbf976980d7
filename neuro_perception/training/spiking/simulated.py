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
from neuro_perception.events.voxels import WINDOW_US
from neuro_perception.files import write_atomically
from neuro_perception.runtime.model_file import read_safetensors
from neuro_perception.simulation.everyday_clips import everyday_clip
from neuro_perception.simulation.gesture_clips import (
    DISTRACTIONS,
    QUICK_CLIPS,
    Clip,
    draw_conditions,
    make_clip,
)
from neuro_perception.training.spiking.examples import Example, between, cropped_steps

FORMAT = "neuro_perception.examples"
VERSION = 1
SHARD = 200
LONG_CLIP_S = 6
_HARD_SHARE = 0.1
_STEPS_A_SECOND = 1e6 / WINDOW_US


def example_of(clip: Clip) -> Example:
    """What the network would be fed during a clip."""
    onset, clear, end = (int(time * _STEPS_A_SECOND) for time in clip.times_s)
    steps = between(cropped_steps(clip.batches()), 0, round(clip.seconds * _STEPS_A_SECOND))
    return Example.of(clip.label, (onset, clear, end), steps)


def simulated_examples(
    split: str, count: int, cache: Path | None = None, start: int = 0
) -> Iterator[Example]:
    """A split's studio clips, from number `start`."""
    for done in trange(0, count, SHARD, desc=f"simulating {split} clips", disable=None):
        yield from shard(split, start + done, min(SHARD, count - done), cache)


def everyday_examples(split: str, count: int, cache: Path | None = None) -> Iterator[Example]:
    """A split's first everyday clips."""
    clip = functools.partial(everyday_clip, split)
    for first in trange(0, count, SHARD, desc=f"simulating everyday {split} clips", disable=None):
        yield from _cached(f"everyday-{split}", clip, first, min(SHARD, count - first), cache)


def mixed_examples(split: str, count: int, cache: Path | None = None) -> list[Example]:
    """Half studio clips and half everyday ones. For training, some are of the hardest kinds."""
    hard = round(_HARD_SHARE * count) if split == "train" else 0
    usual = count // 2 - hard
    return [
        *simulated_examples(split, usual, cache),
        *simulated_examples(split, hard, cache, max(usual, QUICK_CLIPS)),
        *everyday_examples(split, count - count // 2, cache),
    ]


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

    for first in trange(0, count, 30, desc="simulating distractions", disable=None):
        yield from _cached(f"long-{split}", clip, first, min(30, count - first), cache)


def shard(split: str, first: int, count: int, cache: Path | None) -> list[Example]:
    """Some consecutive clips."""

    def clip(number: int) -> Clip:
        return make_clip(split, number, *draw_conditions(split, number))

    return _cached(split, clip, first, count, cache)


def _cached(
    name: str, clip: Callable[[int], Clip], first: int, count: int, cache: Path | None
) -> list[Example]:
    path = cache and cache / f"{name}-{first}-{count}-crop{PROCESSING_VERSION}.safetensors"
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
