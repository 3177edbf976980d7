"""A float network of two dense layers that judges single pixels, and its file."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from neuro_perception.depth.completion.stages import Image
from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.runtime.model_file import read_safetensors

VERSION = 1


class Scorer(NamedTuple):
    """In the order of `np_guide_settings`."""

    hidden_weights: Image
    hidden_bias: Image
    gain_weights: Image
    gain_bias: Image

    def scores(self, features: Image) -> Image:
        """The last axis runs over the pixels. Not BLAS, whose idle threads would spin."""
        hidden = np.einsum("ij,jk->ik", self.hidden_weights, features) + self.hidden_bias[:, None]
        scores: Image = np.einsum("ij,jk->ik", self.gain_weights, np.maximum(hidden, 0))
        return scores + self.gain_bias[:, None]


class ScorerFile(NamedTuple):
    """One kind of scorer's format and sizes."""

    format: str
    features: int
    hidden: int
    outputs: int

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of a `Scorer`'s fields."""
        _, features, hidden, outputs = self
        return (hidden, features), (hidden,), (outputs, hidden), (outputs,)

    def save(self, scorer: Scorer, path: Path, notes: dict[str, Any]) -> None:
        """Write it atomically. The notes are for people."""
        metadata = {"format": self.format, "version": str(VERSION), "notes": json.dumps(notes)}
        write_atomically(path, safetensors.numpy.save(scorer._asdict(), metadata))

    def load(self, path: Path) -> Scorer:
        """Read and check one, or raise `InputError`."""
        _, arrays = read_safetensors(path, self.format, VERSION)
        for name, shape in zip(Scorer._fields, self.shapes, strict=True):
            array = arrays.get(name, np.empty(0))
            if array.shape != shape or array.dtype != np.float32 or not (abs(array) < 1e6).all():
                raise InputError(
                    f"{path} is damaged: {name} must be finite float32 of shape {shape}"
                )
        return Scorer(*(arrays[name] for name in Scorer._fields))
