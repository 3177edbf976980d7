"""`neuro-perception run`: a vehicle's nodes, without ROS's `launch`."""

import argparse
import importlib.util
from pathlib import Path

from neuro_perception.cli.warnings import warn
from neuro_perception.errors import InputError
from neuro_perception.vehicle.description import ARGUMENTS, Vehicle
from neuro_perception.vehicle.plan import plan
from neuro_perception.vehicle.respawn import keep_running

_EXAMPLES = """\
examples:
  neuro-perception run vehicle.yaml
  neuro-perception run vehicle.yaml platform:=drone board:=192.168.2.99:7970
  neuro-perception run vehicle.yaml bag:=drive.mcap loop:=true
"""


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the command."""
    listed = "".join(f"  {name:19}{each.description}\n" for name, (_, each) in ARGUMENTS.items())
    parser = subparsers.add_parser(
        "run",
        help="start a vehicle's nodes from its config",
        description="Start the nodes that the launch files would, and keep them running.",
        epilog=f"names, as for the launch files:\n{listed}\n{_EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    parser.add_argument("config", metavar="CONFIG", type=Path, help="As `doctor` writes it.")
    parser.add_argument("arguments", metavar="NAME:=VALUE", nargs="*", help="These win over it.")


def run(args: argparse.Namespace) -> int:
    """Run the command and return its exit status."""
    for text in args.arguments:
        if ":=" not in text:
            raise InputError(f"an argument is NAME:=VALUE, not {text!r}")
    vehicle = Vehicle(args.config, dict(text.split(":=", 1) for text in args.arguments))
    for remark in vehicle.remarks:
        warn(remark)
    processes = plan(vehicle)
    if not importlib.util.find_spec("rclpy"):
        raise InputError("the nodes need ROS 2: source a distribution first")
    return keep_running(processes, warn)
