"""Trains the guidance scorer on simulation: `python -m neuro_perception.training.guidance`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import trange

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.guidance.scorer import (
    CIRCLES,
    FEATURES,
    HIDDEN,
    Scorer,
    save_scorer,
)
from neuro_perception.depth.completion.runner import DepthRunner
from neuro_perception.depth.completion.stages import Image
from neuro_perception.training.guidance_examples import scene_examples

_BATCH = 2048
CAUTION = 0.5  # How much more harm counts than help. Real images earn less trust than simulated.


def fit(examples: Sequence[Sequence[Image]], steps: int, caution: float = CAUTION) -> Scorer:
    """Lowers the absolute error of what `scene_examples` gives."""
    columns = [
        torch.from_numpy(np.concatenate(parts, axis=-1).T.copy())
        for parts in zip(*examples, strict=True)
    ]
    mean, spread = columns[0].mean(0), columns[0].std(0) + 0.01
    columns[0] = (columns[0] - mean) / spread
    torch.manual_seed(0)
    first, last = torch.nn.Linear(FEATURES, HIDDEN), torch.nn.Linear(HIDDEN, CIRCLES)
    optimiser = torch.optim.AdamW([*first.parameters(), *last.parameters()], weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in trange(steps, desc="steps", disable=None):
        chosen = torch.randint(len(columns[0]), (_BATCH,))
        features, pulls, depth, nearest, farthest, truth = (part[chosen] for part in columns)
        scores = last(first(features).relu())
        gains = scores + (scores * scores + 1 / 16).sqrt()
        moved = (depth + (gains * pulls).sum(1)).clamp(nearest, farthest)
        harm = (moved - truth).abs() - (depth - truth).abs()
        # Rooms count too. A weight from the truth instead would favour near answers.
        loss = ((harm + caution * harm.relu()) / depth**0.25).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    weights = first.weight / spread
    arrays = weights, first.bias - weights @ mean, last.weight, last.bias
    return Scorer(*(array.detach().numpy() for array in arrays))


def main(arguments: Sequence[str] | None = None) -> None:
    """The defaults made the shipped file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="the depth model to learn from")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--steps", type=int, default=3000)
    args = parser.parse_args(arguments)
    runner = DepthRunner(DepthConfig(model=str(args.model)))
    numbers = trange(args.scenes, desc="scenes", disable=None)
    examples = [example for number in numbers for example in scene_examples(number, runner)]
    notes = {"data": "simulation", "model": args.model.name}
    notes |= {"scenes": args.scenes, "steps": args.steps, "caution": CAUTION}
    save_scorer(fit(examples, args.steps), args.out, notes)


if __name__ == "__main__":
    main()
