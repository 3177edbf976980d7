"""Fits the small networks that judge single pixels."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from tqdm import trange

from neuro_perception.depth.completion.scorer import Scorer, ScorerFile
from neuro_perception.depth.completion.stages import Image

_BATCH = 2048
Loss = Callable[[torch.Tensor, Sequence[torch.Tensor]], torch.Tensor]


def fit_scorer(
    kind: ScorerFile, examples: Sequence[Sequence[Image]], loss: Loss, steps: int
) -> Scorer:
    """An example is features and then other arrays, whose last axes run over its pixels.

    `loss` takes a batch's scores and its other arrays, with the pixels first.
    """
    features, *others = (
        torch.from_numpy(np.concatenate(parts, axis=-1).T.copy())
        for parts in zip(*examples, strict=True)
    )
    mean, spread = features.mean(0), features.std(0) + 0.01
    features = (features - mean) / spread
    torch.manual_seed(0)
    first = torch.nn.Linear(kind.features, kind.hidden)
    last = torch.nn.Linear(kind.hidden, kind.outputs)
    optimiser = torch.optim.AdamW([*first.parameters(), *last.parameters()], weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in trange(steps, desc="steps", disable=None):
        chosen = torch.randint(len(features), (_BATCH,))
        scores = last(first(features[chosen]).relu())
        optimiser.zero_grad()
        torch.autograd.backward(loss(scores, [each[chosen] for each in others]))
        optimiser.step()
        schedule.step()
    weights = first.weight / spread
    arrays = weights, first.bias - weights @ mean, last.weight, last.bias
    return Scorer(*(array.detach().numpy() for array in arrays))
