"""`neuro-perception doctor`: what will not work on a robot, and a starting config for it."""

import argparse
import importlib.util
import os
import shlex
import shutil
import textwrap
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import INCOMPLETE, add_command, warn
from neuro_perception.doctor.chart import CONFIG_KIND, FAIL, WARN, Chart, Finding
from neuro_perception.doctor.examination import examine
from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.survey import Survey
from neuro_perception.vehicle.description import Vehicle

MAX_SECONDS = 9.0  # TF's history is 10 s.
_DEFAULT_OUT = Path("vehicle.yaml")


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "doctor",
        run,
        "check a bag or the live robot, and write a starting config",
        "Look at topics, QoS, TF, calibration, clocks and DDS buffers, say what will "
        "not work and how to mend it, and write a config for run, replay and the launch files.",
        "exit status: 0 all will work; 1 failed; 3 something will not work",
    )
    add = parser.add_argument
    add("bag", metavar="BAG", nargs="?", type=Path, help="Without one, it listens to the robot.")
    add("--out", metavar="FILE", type=Path, help=f"Default: {_DEFAULT_OUT}, unless that exists.")
    add("--config", metavar="FILE", type=Path, help="Check this config, and write none.")
    add("--seconds", metavar="N", type=float, default=5.0, help="How long to look. Default: 5.")


def run(args: argparse.Namespace, notes: Notes) -> int:
    if not 0 < args.seconds <= MAX_SECONDS:
        raise InputError(f"--seconds must be over 0 and at most {MAX_SECONDS:g}")
    out = args.out or _DEFAULT_OUT
    if args.out:
        claim(out, CONFIG_KIND, [args.bag])
    if args.config and args.out:
        raise InputError("--config checks a config, so there is none to write to --out")
    given = Vehicle(args.config) if args.config else None
    for remark in given.remarks if given else ():
        warn(remark)
    chart = examine(_survey(args.bag, args.seconds, notes), given)
    for finding in sorted(
        chart.findings, key=lambda each: (each.level == FAIL, each.level == WARN)
    ):
        _show(finding)
    if not given:
        _write(chart, out, args)
    return INCOMPLETE if any(each.level == FAIL for each in chart.findings) else 0


def _write(chart: Chart, out: Path, args: argparse.Namespace) -> None:
    if not chart.config["vehicle"]:
        print("\nThere is nothing to write a config for.")
    elif os.path.lexists(out) and not args.out:
        print(f"\n{out} exists, and is left as it is: give --out to write the config.")
    else:
        write_atomically(out, chart.config_text().encode())
        step = (
            ("replay", args.bag, "--config", out, "--out", "result") if args.bag else ("run", out)
        )
        print(f"\nWrote {out}. Next: neuro-perception {shlex.join(map(str, step))}")


def _survey(bag: Path | None, seconds: float, notes: Notes) -> Survey:
    if bag:
        if not bag.exists():
            raise InputError(f"{bag} does not exist")
        if not is_bag(bag):
            raise InputError(f"{bag} is not a bag; `info` and `replay` take other recordings")
        from neuro_perception.recordings.bags.survey import survey_bag

        return survey_bag(bag, seconds, notes)
    if not importlib.util.find_spec("rclpy"):
        raise InputError("listening needs ROS 2: source a distribution, or give a bag")
    from neuro_perception.nodes.graph_survey import survey_graph

    return survey_graph(seconds)


def _show(finding: Finding) -> None:
    head = f"{finding.level:5}{finding.subject:12}"
    width, indent = max(shutil.get_terminal_size((160, 0)).columns, 60), " " * len(head)
    print(
        textwrap.fill(head + finding.text, width, subsequent_indent=indent, break_on_hyphens=False)
    )
    for line in finding.remedy.splitlines():  # Not wrapped, so that a command can be copied.
        print(f"{indent}-> {line}")
