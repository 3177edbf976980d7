"""Trains the guidance scorer on simulation: `python -m neuro_perception.training.guidance`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import trange

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.guidance.reference import SCORER_FILE
from neuro_perception.depth.completion.runner import DepthRunner
from neuro_perception.depth.completion.scorer import Scorer
from neuro_perception.depth.completion.stages import Image
from neuro_perception.training.guidance_examples import scene_examples
from neuro_perception.training.scorers import fit_scorer

CAUTION = 0.5  # How much more harm counts than help. Real images earn less trust than simulated.


def fit(examples: Sequence[Sequence[Image]], steps: int, caution: float = CAUTION) -> Scorer:
    """Lowers the absolute error of what `scene_examples` gives."""

    def loss(scores: torch.Tensor, columns: Sequence[torch.Tensor]) -> torch.Tensor:
        pulls, depth, nearest, farthest, truth = columns
        gains = scores + (scores * scores + 1 / 16).sqrt()
        moved = (depth + (gains * pulls).sum(1)).clamp(nearest, farthest)
        harm = (moved - truth).abs() - (depth - truth).abs()
        # Rooms count too. A weight from the truth instead would favour near answers.
        weighted: torch.Tensor = (harm + caution * harm.relu()) / depth**0.25
        return weighted.mean()

    return fit_scorer(SCORER_FILE, examples, loss, steps)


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
    SCORER_FILE.save(fit(examples, args.steps), args.out, notes)


if __name__ == "__main__":
    main()
