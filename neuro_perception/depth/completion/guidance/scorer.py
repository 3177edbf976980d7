"""The small network that says how far to trust the image at a pixel, and its file."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from neuro_perception.depth.completion.stages import Image
from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.runtime.model_file import SHIPPED, read_safetensors

FORMAT = "neuro_perception.guidance"
VERSION = 1
SHIPPED_SCORER = SHIPPED / "guidance.safetensors"
CIRCLES = 3
FEATURES = 10 * CIRCLES + 3
HIDDEN = 24
SHAPES = (HIDDEN, FEATURES), (HIDDEN,), (CIRCLES, HIDDEN), (CIRCLES,)


class Scorer(NamedTuple):
    """Two dense layers, in the order of `np_guide_settings`."""

    hidden_weights: Image
    hidden_bias: Image
    gain_weights: Image
    gain_bias: Image


def save_scorer(scorer: Scorer, path: Path, notes: dict[str, Any]) -> None:
    """Write it atomically. The notes are for people."""
    metadata = {"format": FORMAT, "version": str(VERSION), "notes": json.dumps(notes)}
    write_atomically(path, safetensors.numpy.save(scorer._asdict(), metadata))


def load_scorer(path: Path) -> Scorer:
    """Read and check one, or raise `InputError`."""
    _, arrays = read_safetensors(path, FORMAT, VERSION)
    for name, shape in zip(Scorer._fields, SHAPES, strict=True):
        array = arrays.get(name, np.empty(0))
        if array.shape != shape or array.dtype != np.float32 or not (np.abs(array) < 1e6).all():
            raise InputError(f"{path} is damaged: {name} must be finite float32 of shape {shape}")
    return Scorer(*(arrays[name] for name in Scorer._fields))


@functools.cache
def shipped_scorer() -> Scorer:
    """The one that serves every depth model."""
    return load_scorer(SHIPPED_SCORER)
