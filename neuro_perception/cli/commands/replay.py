"""`neuro-perception replay`: recordings in; a report, metrics and a bag of outputs out."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuro_perception.cli import pipeline_flags
from neuro_perception.cli.options import INCOMPLETE, add_command, add_out, add_settings, warn
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.outputs import locked
from neuro_perception.replay import limits
from neuro_perception.replay.config import Job, ReplayConfig, ReplaySetup

if TYPE_CHECKING:
    from neuro_perception.replay.job import Result

OVER_LIMIT = 4
_DESCRIPTION = """\
Run the nodes' pipelines over recordings, and score them.

  DIR/report.html   pictures with a time slider, scores, latency, and what was skipped
  DIR/metrics.json  the figures, with the config and the models' hashes
  DIR/outputs.mcap  the nodes' topics, for RViz or Foxglove

Several inputs get a folder each. Run it again to go on where it was interrupted.
"""
_EPILOG = """\
examples:
  neuro-perception replay drive.mcap --out result
  neuro-perception replay drive.mcap --out result --config vehicle.yaml --strict --record all
  neuro-perception replay wave.aedat4 --out result --labels wave.csv
  neuro-perception replay bags/* --out result --compare model=pruned --max depth.mae_ratio=0.8

exit status: 0 done; 1 failed; 2 bad usage; 3 done, but part of the input was unusable;
4 a metric is past its limit
"""


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "replay",
        run,
        "evaluate on your own recordings, with a report",
        _DESCRIPTION,
        _EPILOG,
        "INPUT... --out DIR [options]",
    )
    add = parser.add_argument
    add("inputs", metavar="INPUT", nargs="+", type=Path, help="Bags, KITTI folders or event files.")
    add_out(parser, "Where to write.", "DIR")
    pipeline_flags.add_config(parser)
    add("--again", action="store_true", help="Also replay inputs that are already done.")
    add("--overwrite", action="store_true", help="Also replace files that replay did not write.")
    add("--jobs", metavar="N", type=int, help="Inputs at a time. Default: one for two cores.")
    add("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    add_settings(parser, ReplayConfig)

    add = parser.add_argument_group("scoring").add_argument
    add("--truth", default="", help="A depth topic, a folder of KITTI's PNGs, or none.")
    add("--labels", metavar="FILE", type=Path, help="A table of label, start_s and end_s.")
    add("--boxes", metavar="FILE", type=Path, help="A table of time_s, x, y, width and height.")
    repeated: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME=VALUE"}
    add("--compare", **repeated, help="Also run with this change, as in model=pruned.")
    add("--max", **repeated, help="Fail if a metric is higher, as in depth.mae_mm=300.")
    add("--min", **repeated, help="Fail if a metric is lower, as in events.accuracy=0.9.")

    pipeline_flags.add_sweep_reading(parser)
    pipeline_flags.add_depth(parser)
    pipeline_flags.add_event_reading(parser)
    pipeline_flags.add_gestures(parser, is_alone=False)
    pipeline_flags.add_motion(parser, is_alone=False)


def run(args: argparse.Namespace, notes: Notes) -> int:
    from neuro_perception.cli.commands.replay_jobs import jobs_from, replay_setup_from
    from neuro_perception.replay.job import claim_outputs

    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {args.jobs}")
    bounds = [limits.Limit.parsed(text, is_upper=True) for text in args.max]
    bounds += [limits.Limit.parsed(text, is_upper=False) for text in args.min]
    setup = replay_setup_from(args)
    jobs = jobs_from(args, setup)
    with locked(args.out):
        claim_outputs(args.out, jobs, args.overwrite)
        return _replay(args, setup, jobs, bounds)


def _replay(
    args: argparse.Namespace, setup: ReplaySetup, jobs: list[Job], bounds: list[limits.Limit]
) -> int:
    from neuro_perception.replay.job import REPORT, metrics_of, write_metrics
    from neuro_perception.replay.report import write_report

    found = {}
    for job, result in _results(jobs, args):
        if result["status"] == "failed" and len(jobs) == 1:
            raise InputError(result["error"])
        found[job] = result | ({"folder": job.out.name} if len(jobs) > 1 else {})
        _tell(result)
    results = [found[job] for job in jobs]
    checks = limits.checked(bounds, results)
    metrics = metrics_of(setup, results) | {"limits": checks}
    if len(jobs) > 1:
        write_report(args.out / REPORT, metrics, {})
    write_metrics(args.out, metrics)
    statuses = {result["status"] for result in results}
    if statuses == {"failed"}:
        raise InputError("no input could be replayed")
    print(f"Open {args.out / REPORT}")
    if broken := [entry for entry in checks if not entry["holds"]]:
        print(*(f"limit: {limits.complaint(each)}" for each in broken), sep="\n", file=sys.stderr)
        return OVER_LIMIT
    return 0 if statuses == {"done"} else INCOMPLETE


def _results(jobs: list[Job], args: argparse.Namespace) -> Iterator[tuple[Job, "Result"]]:
    from tqdm import tqdm

    from neuro_perception.replay import workers
    from neuro_perception.replay.job import earlier_result, run_job

    waiting = []
    for job in jobs:
        if not args.again and (result := earlier_result(job)):
            print(f"{job.input.name} is already done; --again repeats it.")
            yield job, result
        else:
            waiting.append(job)
    if waiting and args.scheduler:
        yield from workers.on_cluster(waiting, args.scheduler)
    elif len(jobs) > 1:  # Writing the bag takes a second core.
        width = args.jobs or max(len(os.sched_getaffinity(0)) // 2, 2)
        yield from workers.in_processes(waiting, width)
    elif waiting:
        with tqdm(desc=jobs[0].input.name, unit=" steps", leave=False, disable=None) as bar:
            result = run_job(jobs[0], bar.update)
        yield jobs[0], result


def _tell(result: "Result") -> None:
    name = Path(result["input"]).name
    if result["status"] == "failed":
        warn(f"{name} failed: {result['error']}")
        return
    for each in result["skipped"]:
        warn(f"{name}: skipped {each['what']} ({each['count']:,}): {each['reason']}")
    for warning in result["warnings"]:
        warn(f"{name}: {warning}")
    for variant, each in result.get("depth", {}).get("variants", {}).items():
        line = f"{result['depth']['completed']:,} sweeps"
        if "mae_mm" in each:
            baseline = result["depth"]["baseline"]["mae_mm"]
            line += f", MAE {each['mae_mm']:.0f} mm (baseline {baseline:.0f})"
        print(f"{name}, {variant}: {line}", flush=True)
    for variant, each in result.get("events", {}).get("variants", {}).items():
        line = f"{each['found']:,} gesture(s)"
        if "right" in each:
            line += f", {each['right']} of {each['labelled']} right, {each['false_alarms']} false"
        print(f"{name}, {variant}: {line}", flush=True)
    if count := result.get("events", {}).get("moving_objects"):
        print(f"{name}: {count:,} moving object(s)", flush=True)
    if scores := result.get("events", {}).get("objects"):
        line = (
            f"{scores['right']:,} of {scores['labelled']:,} boxes found, {scores['false']:,} false"
        )
        print(f"{name}: {line}", flush=True)
