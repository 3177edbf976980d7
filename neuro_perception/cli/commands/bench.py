"""`neuro-perception bench`."""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

from neuro_perception.cli.commands.bench_tables import TABLES
from neuro_perception.cli.options import add_command, add_settings, settings_from
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.files import versioned
from neuro_perception.notes import Notes
from neuro_perception.runtime.native import Processor

MAX_GESTURE_STEPS = 1000


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "bench",
        run,
        "measure speed on this machine, beside other runtimes",
        "Time depth on a generated sweep of 120,000 points and a 1216x352 image, and "
        "events on a generated 1280x720 stream. Where installed, ONNX Runtime, OpenVINO and ncnn "
        "run the same network in the same run, and evt3 and faery decode the same bytes. The "
        "gesture network runs on a simulated wave, beside snnTorch and ONNX Runtime. A GPU and a "
        "power sensor are measured where there is one.",
    )
    parser.add_argument(
        "what",
        nargs="?",
        choices=list(TABLES),
        help="What to time. Default: all.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON instead of a table.")
    parser.add_argument(
        "--runs",
        type=int,
        default=200,
        metavar="N",
        help="Timed runs of each depth row, and ten times those of each other row. Default: 200.",
    )
    parser.add_argument(
        "--recording", type=Path, metavar="INPUT", help="Events for the gesture network to run on."
    )
    add_settings(parser, DepthConfig, ["model", "backend", "threads", "scale"])


def run(args: argparse.Namespace, notes: Notes) -> None:
    if args.runs < 1:
        raise InputError(f"--runs must be at least 1, not {args.runs}")

    from neuro_perception.benchmark.depth import measure_depth
    from neuro_perception.benchmark.events import measure_events
    from neuro_perception.benchmark.power import measure_power
    from neuro_perception.benchmark.sparse import measure_sparse

    config, fewer = settings_from(args, DepthConfig), max(args.runs // 10, 1)
    if config.backend == "reference":
        raise InputError("the reference back end defines results; it is not meant to be timed")
    measures = {
        "depth": lambda: measure_depth(
            dataclasses.replace(config, backend=Processor(config.backend).name), args.runs
        ),
        "gpu": lambda: _measure_gpu(args, config),
        "sparse": lambda: measure_sparse(config.backend, fewer),
        "events": lambda: measure_events(fewer),
        "gestures": lambda: _measure_gestures(args, config, notes),
        "power": lambda: measure_power(config),
    }
    results = {}
    for name in [args.what] if args.what else TABLES:
        results[name] = measures[name]()
        if not args.json:
            print(*TABLES[name](results[name]), "", sep="\n", flush=True)
    if args.json:
        report = results[args.what] if args.what else results
        print(json.dumps(versioned("bench") | report, indent=2))


def _measure_gpu(args: argparse.Namespace, config: DepthConfig) -> dict[str, Any]:
    from neuro_perception.benchmark.gpu import measure_gpu

    try:
        return measure_gpu(config, args.runs)
    except InputError as error:
        if args.what or config.backend == "cuda":
            raise
        return {"cause": str(error)}


def _measure_gestures(
    args: argparse.Namespace, config: DepthConfig, notes: Notes
) -> dict[str, Any]:
    from neuro_perception.benchmark.spiking import measure_spiking
    from neuro_perception.events.gestures.model import load_gesture_graph
    from neuro_perception.simulation.gesture_clips import make_clip
    from neuro_perception.training.spiking.examples import cropped_steps
    from neuro_perception.training.spiking.recorded import Reader

    if args.recording:
        batches = Reader(notes).batches(args.recording)
    else:
        batches = make_clip("validation", 0, "wave", "close", (128, 128)).batches()
    if not (steps := list(cropped_steps(batches).values())[:MAX_GESTURE_STEPS]):
        raise InputError(f"{args.recording} shows no movement")
    # --model names a gesture model only where depth is not timed.
    graph = load_gesture_graph(config.model if args.what else "")
    return measure_spiking(graph, steps, config.backend, max(args.runs // 10, 1))
