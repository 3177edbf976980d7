"""`neuro-perception run`: a vehicle's nodes, without ROS's `launch`."""

import argparse
import importlib.util
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import add_command, warn
from neuro_perception.cli.pipeline_flags import add_config
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.vehicle.description import ARGUMENTS, Vehicle
from neuro_perception.vehicle.plan import plan
from neuro_perception.vehicle.respawn import keep_running

_EXAMPLES = """\
examples:
  neuro-perception run vehicle.yaml
  neuro-perception run vehicle.yaml platform:=drone board:=192.168.2.99:7970
  neuro-perception run vehicle.yaml bag:=drive.mcap loop:=true
"""


def add_parser(commands: Any) -> None:
    listed = "".join(f"  {name:19}{each.description}\n" for name, (_, each) in ARGUMENTS.items())
    parser = add_command(
        commands,
        "run",
        run,
        "start a vehicle's nodes from its config",
        "Start the nodes that the launch files would, and keep them running.",
        f"names, as for the launch files:\n{listed}\n{_EXAMPLES}",
    )
    parser.set_defaults(usage_error=parser.error)
    parser.add_argument("first", metavar="CONFIG", nargs="?", help="The same as --config CONFIG.")
    add_config(parser)
    parser.add_argument("arguments", metavar="NAME:=VALUE", nargs="*", help="These win over it.")


def run(args: argparse.Namespace, notes: Notes) -> int:
    words = [*filter(None, [args.first]), *args.arguments]
    if not (args.config or words):
        args.usage_error("give a CONFIG")
    path = args.config or Path(words.pop(0))
    for text in words:
        if ":=" not in text:
            raise InputError(f"an argument is NAME:=VALUE, not {text!r}")
    vehicle = Vehicle(path, dict(text.split(":=", 1) for text in words))
    for remark in vehicle.remarks:
        warn(remark)
    processes = plan(vehicle)
    if not importlib.util.find_spec("rclpy"):
        raise InputError("the nodes need ROS 2: source a distribution first")
    return keep_running(processes, warn)
