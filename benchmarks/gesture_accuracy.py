"""A gesture model on the simulator's test split: streaming, in integers, through the vote."""

import argparse
import collections
import json
from pathlib import Path

import numpy as np

from neuro_perception.events.gestures.model import NONE, load_gesture_graph
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.simulation.everyday_clips import everyday_action
from neuro_perception.simulation.gesture_clips import draw_conditions
from neuro_perception.training.spiking.scoring import outcomes
from neuro_perception.training.spiking.simulated import (
    LONG_CLIP_S,
    everyday_examples,
    long_distractions,
    simulated_examples,
)


def clip_figures(graph: SpikingGraph, args: argparse.Namespace) -> dict[str, object]:
    marks, mistakes, delays = collections.defaultdict(list), collections.Counter(), []
    examples = simulated_examples(args.split, args.clips, args.cache)
    for number, outcome in enumerate(outcomes(graph, examples)):
        action, view, _ = draw_conditions(args.split, number)
        groups = ["all", action, view] + [f"{view}, gestures only"] * (
            outcome.example.label != NONE
        )
        for group in groups:
            marks[group].append(outcome.is_right)
        if not outcome.is_right:
            labels = {each.label for each in outcome.found}
            mistakes[
                "extra" if outcome.example.label in labels else "wrong" if labels else "missed"
            ] += 1
        elif outcome.found:
            onset, _, end = (outcome.origin_us + WINDOW_US * step for step in outcome.example.times)
            found = outcome.found[0]
            times = found.recognised_us - end, found.recognised_us - onset, found.start_us - onset
            delays.append((max(times[0], 0), times[1], abs(times[2])))
    after_end, after_onset, start_error = (np.percentile(delays, [50, 99], axis=0).T / 1e3).tolist()
    return {
        "right": shares(marks),
        "mistakes": mistakes,
        "p50_and_p99_ms": {
            "after_end": after_end,
            "after_onset": after_onset,
            "start_error": start_error,
        },
    }


def everyday_figures(graph: SpikingGraph, args: argparse.Namespace) -> dict[str, object]:
    marks = collections.defaultdict(list)
    examples = everyday_examples(args.split, args.everyday_clips, args.cache)
    for number, outcome in enumerate(outcomes(graph, examples)):
        kind = "no gesture" if outcome.example.label == NONE else "gestures"
        for group in ("all", kind, everyday_action(number)):
            marks[group].append(outcome.is_right)
    return {"everyday": shares(marks)}


def shares(marks: dict[str, list[bool]]) -> dict[str, str]:
    return {name: f"{np.mean(each):.1%} of {len(each)}" for name, each in sorted(marks.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--clips", type=int, default=2000, help="of the studio")
    parser.add_argument("--everyday-clips", type=int, default=1000)
    parser.add_argument(
        "--minutes", type=int, default=60, help="of noise, walkers and camera motion"
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps the simulated clips")
    args = parser.parse_args()
    graph = load_gesture_graph(args.model)
    examples = long_distractions(args.split, args.minutes * 60 // LONG_CLIP_S, args.cache)
    false = collections.Counter(g.label for each in outcomes(graph, examples) for g in each.found)
    figures = {"minutes": args.minutes, "false_gestures": false.total(), "by_label": false}
    print(json.dumps(clip_figures(graph, args) | everyday_figures(graph, args) | figures, indent=2))


if __name__ == "__main__":
    main()
