"""A gesture model on real data: recordings without a gesture, waves, and people's arm movements.

The movements are UTD-MHAD's Kinect skeletons, dressed and filmed by the simulator's pixels.
"""

import argparse
import collections
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.model import NONE, load_gesture_graph
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.sensors.events import Size
from neuro_perception.simulation.event_camera import Footage, random_pixels, texture
from neuro_perception.simulation.gesture_clips import (
    FRAME_S,
    FRAME_US,
    Clip,
    placed,
    sliding_backdrop,
)
from neuro_perception.simulation.skeleton import NECK, Skeleton, dressed
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.lessons import Span, cut
from neuro_perception.training.spiking.recorded import Reader
from neuro_perception.training.spiking.scoring import outcomes
from neuro_perception.training.spiking.simulated import example_of

LABELS = {1: "swipe_left", 2: "swipe_right", 3: "wave", 9: "circle", 10: "circle"}
SIZE = 240, 180
KINECT_HZ = 30


def filmed_movement(label: str, joints: np.ndarray, seed: int) -> Clip:
    """A still camera sees the person from the knees up, with a hand of 14 to 20 pixels."""
    rng = np.random.default_rng([seed, 5])
    distance = float(joints[0, NECK, 2])
    steady = gaussian_filter1d(joints.astype(float), 1.0, axis=0, mode="nearest")  # Its jitter.
    times = np.arange(len(joints)) / KINECT_HZ
    t = np.arange(0, times[-1], FRAME_S)
    moving = CubicSpline(times, (steady - steady[0, NECK]) * [1, -1, 1])(t)
    curl, turn = (np.tile(each, (len(t), 1)) for each in rng.normal([[0.1], [0]], 0.3, (2, 2)))
    capsules = dressed(Skeleton(moving, curl.clip(0, 1), turn), distance, rng)
    capsules = placed(capsules, rng.uniform(80, 110), np.array([120, 75]))
    planes = sliding_backdrop(np.zeros((len(t), 2)), 0 * t, SIZE, rng)
    scene = Footage(SIZE, FRAME_US, texture(1, seed % 8), planes, capsules)
    return Clip(label, (0, 0, t[-1]), scene, random_pixels(rng), seed)


def movements(path: Path) -> Iterator[tuple[int, Example]]:
    with np.load(path) as file:
        for seed, name in enumerate(sorted(file.files)):
            action = int(name.split("_")[0][1:])
            yield action, example_of(filmed_movement(LABELS.get(action, NONE), file[name], seed))


def movement_figures(graph: SpikingGraph, clips: list[tuple[int, Example]]) -> dict[str, object]:
    marks, wrong = collections.defaultdict(list), collections.Counter()
    for (action, example), outcome in zip(
        clips, outcomes(graph, (example for _, example in clips)), strict=True
    ):
        marks["others" if example.label == NONE else "gestures"].append(outcome.is_right)
        if not outcome.is_right:
            wrong[action, "+".join(each.label for each in outcome.found) or "missed"] += 1
    return {
        "gestures right": f"{sum(marks['gestures'])} of {len(marks['gestures'])}",
        "others that give one": f"{marks['others'].count(False)} of {len(marks['others'])}",
        "mistakes": ", ".join(f"{a} {found} x{n}" for (a, found), n in sorted(wrong.items())),
    }


def recordings(paths: list[Path]) -> dict[str, Example]:
    """Each as it is, and mirrored."""
    examples = {}
    for path in paths:
        for suffix, flip in (("", False), (", mirrored", True)):
            reader = Reader(Notes(), IngestConfig(flip_x=flip))
            examples[path.stem + suffix] = reader.example(NONE, reader.batches(path))
    return examples


def turns(path: Path, size: Size, times_s: list[float]) -> dict[str, Example]:
    """The stretches of a recording between those times, each on its own."""
    reader = Reader(
        Notes(), size=size, files=EventFileConfig(encoding="evt2") if size else EventFileConfig()
    )
    spans = [Span(NONE, round(1e6 * a), round(1e6 * b)) for a, b in itertools.pairwise(times_s)]
    parts = cut(reader.batches(path), lambda first_us: spans)
    return {f"from {span.start_us / 1e6} s": reader.example(NONE, part) for span, part in parts}


def reported(graph: SpikingGraph, examples: dict[str, Example]) -> dict[str, str]:
    return {
        name: " ".join(each.label for each in next(outcomes(graph, [example])).found)
        for name, example in examples.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--movements", type=Path, help="skeletons, as aACTION_sPERSON_tTRIAL")
    parser.add_argument("--cut", type=Path, help="a recording to score in stretches")
    parser.add_argument("--at", nargs="+", type=float, help="where they start and end (s)")
    parser.add_argument("--size", nargs=2, type=int, help="of its sensor, for EVT2 with no header")
    parser.add_argument("--models", nargs="+", default=[""])
    args = parser.parse_args()
    examples = recordings(args.recordings)
    if args.cut:
        examples |= turns(args.cut, args.size and tuple(args.size), args.at)
    clips = list(movements(args.movements)) if args.movements else []
    for model in args.models:
        graph = load_gesture_graph(model)
        figures = movement_figures(graph, clips) if clips else {}
        print(json.dumps({"model": model, **reported(graph, examples), **figures}, indent=2))


if __name__ == "__main__":
    main()
