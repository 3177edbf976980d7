"""`neuro-perception motion`."""

import argparse
import math
from collections.abc import Iterator
from typing import Any

from neuro_perception.cli.event_input import add_table_input, seconds, write_results
from neuro_perception.cli.options import add_command
from neuro_perception.cli.pipeline_flags import add_motion
from neuro_perception.events.pipeline import EventResult
from neuro_perception.notes import Notes

COLUMNS = (
    *("time_s", "label", "id", "x", "y", "width", "height", "vx", "vy", "confidence"),
    *("bearing_x", "bearing_y", "bearing_z", "time_to_contact_s"),
)


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "motion",
        run,
        "find the moving and looming objects in an event recording",
        "Run the motion node's pipeline over a recording, and write one row for each object in "
        "each 10 ms. A bag's IMU, odometry, CameraInfo and static transforms are used.",
    )
    add_table_input(parser)
    add_motion(parser, is_alone=True)


def run(args: argparse.Namespace, notes: Notes) -> None:
    rows = write_results(args, [COLUMNS], _rows, notes, motion=True)
    print(f"Wrote {args.out}: {len({row[COLUMNS.index('id')] for row in rows})} object(s)")


def _rows(result: EventResult) -> Iterator[tuple[str, ...]]:
    for thing in result.objects:
        looms = thing.time_to_contact < math.inf
        pixels = thing.x, thing.y, thing.width, thing.height, thing.vx, thing.vy
        yield (
            *(seconds(thing.time_us), "looming" if looms else "moving", str(thing.id)),
            *(f"{value:.1f}" for value in pixels),
            *(f"{value:.3f}" for value in (thing.confidence, *thing.bearing)),
            f"{thing.time_to_contact:.3f}" if looms else "",
        )
