"""Trains the scorer of `extend`: `python -m neuro_perception.training.extension`."""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional
from tqdm import trange

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.extension.band import find_ground, make_band
from neuro_perception.depth.completion.extension.extend import SCORER_FILE
from neuro_perception.depth.completion.extension.guesses import ABOVE, BELOW, GUESSES, make_guesses
from neuro_perception.depth.completion.runner import DepthRunner
from neuro_perception.depth.completion.scorer import Scorer
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.rings import RingSweep, sort_into_rings
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import optical_mount, turn_matrix
from neuro_perception.simulation.scenes.lidar import random_lidar
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.training.crops import Rig
from neuro_perception.training.objective import TOLERANCE
from neuro_perception.training.scorers import fit_scorer
from neuro_perception.training.simulated import exact_depth
from neuro_perception.training.views import sweep_odds

_SIZE = 300, 400
_PIXELS = 200  # From each side of each view.
_VIEWS_A_SCENE = 8
Example = tuple[Image, Image]  # The features of some pixels, and which guesses are right there.


def recorded_examples(sweep: RingSweep, runner: DepthRunner, rng: Generator) -> Iterator[Example]:
    """One view, with the outer rings as the truth."""
    anchor = sweep.points[rng.integers(len(sweep.points))]
    rig = _random_rig(float(np.arctan2(anchor[1], anchor[0])), 0.05 * np.linalg.norm(anchor), rng)
    low, high = (sweep.ring.max() + 1) * rng.uniform((0.05, 0.6), (0.35, 0.95))
    is_inner = (low <= sweep.ring) & (sweep.ring < high)
    truth = rig.visible(sweep.points[~is_inner], by_parallax=False)
    return _examples(sweep.points[is_inner], truth, rig, runner, rng)


def simulated_examples(scene: Scene, runner: DepthRunner, rng: Generator) -> Iterator[Example]:
    """One view, with exact truth and the sky."""
    lidar, pose = random_lidar(rng), scene.viewpoint(rng)
    rig = _random_rig(0.0, 0.3 if scene.kind == "room" else 1.0, rng)
    points = lidar.sweep(scene, pose, rng, lidar.beams(rng, 0.0, 0.9)).points
    return _examples(points, exact_depth(scene, pose, rig, rng), rig, runner, rng)


def _random_rig(heading: float, spread: float, rng: Generator) -> Rig:
    offset = min(spread, 1.0) * rng.normal([0.1, 0, -0.08], [0.15, 0.09, 0.1])
    pose = turn_matrix(rng.normal(0, [4, 0, 1])) @ optical_mount(heading, offset)
    focal, (height, width) = rng.uniform(220, 520), _SIZE
    return Rig(Camera.pinhole(width, height, focal, focal, width / 2, height / 2), pose)


def _examples(
    points: Image, truth: Image, rig: Rig, runner: DepthRunner, rng: Generator
) -> Iterator[Example]:
    view = rig.view
    projection, sparse = view.projection(rig.pose), rig.project(points)
    gaps = view.gaps(runner.version)
    dense = runner.workspace(_SIZE).densify(sparse.copy(), projection.epipole, gaps)
    band = make_band(view, sparse, dense, projection, points)
    ground = find_ground(band)
    for side in (BELOW, ABOVE):
        if guesses := make_guesses(band, ground, side):
            y, x = np.nonzero(truth)
            chosen = rng.permutation(np.flatnonzero(guesses.beyond(y, x)))[:_PIXELS]
            y, x = y[chosen], x[chosen]
            inverse = np.array([guesses.inverse_depths(y, x, guess) for guess in range(GUESSES)])
            is_right = np.abs(1 / truth[y, x] - inverse) < TOLERANCE * inverse
            yield guesses.features(y, x), is_right.astype(np.float32)


def fit(examples: Sequence[Example], steps: int) -> Scorer:
    """Each score is the log odds that its guess is within 10%."""

    def loss(scores: torch.Tensor, columns: Sequence[torch.Tensor]) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(scores, columns[0])

    return fit_scorer(SCORER_FILE, examples, loss, steps)


def main(arguments: Sequence[str] | None = None) -> None:
    """The defaults made the shipped file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path, help="recordings of spinning LiDARs")
    parser.add_argument("--model", default="free", help="the depth model to learn from")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--scenes", type=int, default=60)
    parser.add_argument("--views", type=int, default=900, help="of the recordings")
    parser.add_argument("--steps", type=int, default=5000)
    args = parser.parse_args(arguments)
    runner, rng = DepthRunner(DepthConfig(model=args.model)), np.random.default_rng(0)
    read = itertools.chain.from_iterable(map(read_sweeps, args.inputs))
    sweeps = [sweep for sweep in map(sort_into_rings, read) if sweep]
    examples: list[Example] = []
    for number in trange(args.scenes, desc="scenes", disable=None):
        scene = Scene("train", number, "room" if number % 4 == 3 else None)
        for _ in range(_VIEWS_A_SCENE):
            examples += simulated_examples(scene, runner, rng)
    for _ in trange(args.views if sweeps else 0, desc="views", disable=None):
        sweep = sweeps[int(rng.choice(len(sweeps), p=sweep_odds(sweeps)))]
        examples += recorded_examples(sweep, runner, rng)
    notes = {"data": ["simulation", *(path.name for path in args.inputs)]}
    notes |= {name: getattr(args, name) for name in ("scenes", "views", "steps")}
    SCORER_FILE.save(fit(examples, args.steps), args.out, notes)


if __name__ == "__main__":
    main()
