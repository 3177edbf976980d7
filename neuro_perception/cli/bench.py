"""`neuro-perception bench`."""

import argparse
import json
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.cli.warnings import warn
from neuro_perception.depth.config import DepthConfig
from neuro_perception.errors import InputError

MAX_GESTURE_STEPS = 1000


def add_parser(subparsers: Any) -> None:
    """Register the command."""
    parser = subparsers.add_parser(
        "bench",
        help="measure speed on this machine, beside other runtimes",
        description="Time depth on a generated sweep of 120,000 points and a 1216x352 image, and "
        "events on a generated 1280x720 stream. Where installed, ONNX Runtime and OpenVINO run the "
        "same network in the same run, and evt3 and faery decode the same bytes. The gesture "
        "network runs on a simulated wave, beside snnTorch and ONNX Runtime.",
    )
    parser.add_argument(
        "what",
        nargs="?",
        choices=["depth", "events", "gestures"],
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
    parser.set_defaults(run=_bench)


def _bench(args: argparse.Namespace) -> None:
    if args.runs < 1:
        raise InputError(f"--runs must be at least 1, not {args.runs}")

    from neuro_perception.benchmark.depth import measure_depth
    from neuro_perception.benchmark.events import measure_events

    config, results = settings_from(args, DepthConfig), {}
    if args.what in (None, "depth"):
        results["depth"] = measure_depth(config, args.runs)
    if args.what in (None, "events"):
        results["events"] = measure_events(max(args.runs // 10, 1))
    if args.what in (None, "gestures"):
        results["gestures"] = _measure_gestures(args, config)
    if args.json:
        print(json.dumps(results[args.what] if args.what else results, indent=2))
    else:
        tables = {"depth": _depth_table, "events": _event_table, "gestures": _gesture_table}
        print("\n\n".join("\n".join(tables[name](result)) for name, result in results.items()))


def _measure_gestures(args: argparse.Namespace, config: DepthConfig) -> dict[str, Any]:
    from neuro_perception.benchmark.spiking import measure_spiking
    from neuro_perception.gestures.model import load_gesture_graph
    from neuro_perception.recordings.notes import Notes
    from neuro_perception.simulation.gesture_clips import make_clip
    from neuro_perception.training.spiking.examples import cropped_steps
    from neuro_perception.training.spiking.recorded import Reader

    if args.recording:
        batches = Reader(Notes(warn)).batches(args.recording)
    else:
        batches = make_clip("validation", 0, "wave", "close", (128, 128)).batches()
    if not (steps := list(cropped_steps(batches).values())[:MAX_GESTURE_STEPS]):
        raise InputError(f"{args.recording} shows no movement")
    # --model names a gesture model only where depth is not timed.
    graph = load_gesture_graph(config.model if args.what else "")
    return measure_spiking(graph, steps, config.backend, max(args.runs // 10, 1))


def _gesture_table(result: dict[str, Any]) -> list[str]:
    def row(name: str, step_us: float, remark: str = "") -> str:
        return f"  {name:52}{step_us:8.1f} us  {remark}".rstrip()

    own = result["step_us"]
    return [
        "Gestures: one step of {steps}, one thread, medians of {runs} runs".format(**result),
        row(f"neuro_perception ({result['backend']})", own, f"{result['firing_rate']:.1%} fire"),
        *(row(p["name"], p["step_us"], f"{p['step_us'] / own:.1f}x ours") for p in result["peers"]),
        *_missing(result),
    ]


def _missing(result: dict[str, Any]) -> list[str]:
    names = ", ".join(result["missing_packages"])
    return [f"  Not installed: {names}. The `bench` extra brings them."] if names else []


def _event_table(result: dict[str, Any]) -> list[str]:
    row = "  {name:52}{million_a_second:8.1f} million/s".format
    return [
        "Events: {events:,} of EVT3 at {width}x{height}, medians of {runs} runs".format(**result),
        "Decoding alone",
        *(row(**decoder) for decoder in result["decoders"]),
        *_missing(result),
        "Pipeline",
        row(**result["pipeline"]),
    ]


def _depth_table(result: dict[str, Any]) -> list[str]:
    def row(label: str, milliseconds: float, remark: str = "") -> str:
        return f"  {label:52}{milliseconds:8.2f} ms  {remark}".rstrip()

    lines = [
        "Depth: {points:,} points to {width}x{height}, {threads} thread(s) of {processor}, "
        "medians of {runs} runs".format(**result),
        f"Network alone, {result['multiplies'] / 1e9:.2f} G multiplies",
        row("neuro_perception, {precision} ({backend})".format(**result), result["network_ms"]),
    ]
    for peer in result["peers"]:
        ratio = f"{peer['network_ms'] / result['network_ms']:.1f}x ours"
        lines.append(
            row("{runtime}, {precision} ({set_up})".format(**peer), peer["network_ms"], ratio)
        )
    p99 = f"p99 {result['pipeline_p99_ms']:.2f} ms"
    return [
        *lines,
        *_missing(result),
        "Pipeline",
        row("points to depth and confidence", result["pipeline_ms"], p99),
        row("  projection, fill and features", result["prepare_ms"]),
        row("  network", result["network_ms"]),
        *([row("  blend", result["blend_ms"])] if "blend_ms" in result else []),
        row("cloud, on request", result["cloud_ms"]),
    ]
