"""`neuro-perception bench`."""

import argparse
import json
from typing import Any

from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.depth.config import DepthConfig
from neuro_perception.errors import InputError


def add_parser(subparsers: Any) -> None:
    """Register the command."""
    parser = subparsers.add_parser(
        "bench",
        help="measure speed on this machine, beside other runtimes",
        description="Time depth on a generated sweep of 120,000 points and a 1216x352 image, and "
        "events on a generated 1280x720 stream. Where installed, ONNX Runtime and OpenVINO run the "
        "same network in the same run, and evt3 and faery decode the same bytes.",
    )
    parser.add_argument(
        "what", nargs="?", choices=["depth", "events"], help="What to time. Default: both."
    )
    parser.add_argument("--json", action="store_true", help="Print JSON instead of a table.")
    parser.add_argument(
        "--runs",
        type=int,
        default=200,
        metavar="N",
        help="Timed runs of each depth row, and ten times those of each event row. Default: 200.",
    )
    add_settings(parser, DepthConfig, ["model", "backend", "threads", "scale"])
    parser.set_defaults(run=_bench)


def _bench(args: argparse.Namespace) -> None:
    if args.runs < 1:
        raise InputError(f"--runs must be at least 1, not {args.runs}")

    from neuro_perception.benchmark.depth import measure_depth
    from neuro_perception.benchmark.events import measure_events

    config, results = settings_from(args, DepthConfig), {}
    if args.what != "events":
        results["depth"] = measure_depth(config, args.runs)
    if args.what != "depth":
        results["events"] = measure_events(max(args.runs // 10, 1))
    if args.json:
        print(json.dumps(results[args.what] if args.what else results, indent=2))
    else:
        tables = {"depth": _depth_table, "events": _event_table}
        print("\n\n".join("\n".join(tables[name](result)) for name, result in results.items()))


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
        row(f"neuro_perception, int8 ({result['backend']})", result["network_ms"]),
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
        row("  blend", result["blend_ms"]),
        row("cloud, on request", result["cloud_ms"]),
    ]
