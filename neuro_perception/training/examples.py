"""Training examples: the deployed preprocessing, and its candidates where there is truth."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from neuro_perception.depth.completion.cpu_stages import CpuStages
from neuro_perception.depth.completion.reference.blend import candidates_at
from neuro_perception.depth.completion.reference.fill import Fill
from neuro_perception.depth.completion.stages import FEATURE_CHANNELS, Image, network_size
from neuro_perception.depth.completion.view import Gaps
from neuro_perception.runtime.native import Processor


@dataclass(frozen=True, eq=False)
class Batch:
    """Images of one size, and their pixels with truth as one list."""

    features: torch.Tensor  # (images, rows, columns, channels), int8
    pixels: torch.Tensor  # (pixels, 3): image, y, x
    candidates: torch.Tensor  # (pixels, candidates)
    truth: torch.Tensor  # (pixels,)
    sky: torch.Tensor  # (other pixels, 3), where there is nothing to see

    def to(self, device: torch.device) -> "Batch":
        """The same on a device."""
        return Batch(*(tensor.to(device) for tensor in vars(self).values()))


@functools.lru_cache(maxsize=4)
def stages_for(height: int, width: int) -> CpuStages:
    """The shared stages for images of one size."""
    return CpuStages(height, width, Processor())


def make_example(sparse: Image, truth: Image, epipole: Image, gaps: Gaps) -> Batch:
    """One image, with the truth pixels that the pipeline would fill. Sky is infinitely far."""
    stages = stages_for(*sparse.shape)
    features = np.empty((*network_size(*sparse.shape), FEATURE_CHANNELS), np.int8)
    stages.prepare(sparse, epipole, gaps, features)
    above, below, planar, nearest = stages.planes()
    fill = Fill(above, below, planar.view(np.float32), nearest.view(np.float32))
    known = (truth > 0) & (fill.nearest[: len(truth), : truth.shape[1]] > 0)
    y, x = np.divmod(np.flatnonzero(known), truth.shape[1])
    pixels, is_sky = np.stack([np.zeros_like(y), y, x], axis=1), np.isinf(truth[y, x])
    y, x = y[~is_sky], x[~is_sky]
    candidates = np.stack(candidates_at(fill, y, x), axis=1)
    arrays = features[None], pixels[~is_sky], candidates, truth[y, x], pixels[is_sky]
    return Batch(*map(torch.from_numpy, arrays))


def join(examples: Sequence[Batch]) -> Batch:
    """Single images as one batch."""
    return Batch(
        torch.cat([example.features for example in examples]),
        torch.cat([example.pixels + torch.tensor([i, 0, 0]) for i, example in enumerate(examples)]),
        torch.cat([example.candidates for example in examples]),
        torch.cat([example.truth for example in examples]),
        torch.cat([example.sky + torch.tensor([i, 0, 0]) for i, example in enumerate(examples)]),
    )
