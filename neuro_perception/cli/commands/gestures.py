"""`neuro-perception gestures`."""

import argparse
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from neuro_perception.cli.event_input import add_table_input, seconds, write_results
from neuro_perception.cli.options import add_command
from neuro_perception.cli.pipeline_flags import add_gestures
from neuro_perception.events.pipeline import EventResult
from neuro_perception.files import as_text
from neuro_perception.notes import Notes

RELEASED_COLUMNS = "label", "confidence", "start_s", "end_s", "recognised_s"
COLUMNS = *RELEASED_COLUMNS, "peak_confidence", "x", "y", "width", "height"


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "gestures",
        run,
        "find the gestures in an event recording",
        "Run the gesture node's pipeline over a recording, and write one row for each gesture.",
    )
    add_table_input(parser)
    add_gestures(parser, is_alone=True)


def run(args: argparse.Namespace, notes: Notes) -> None:
    rows = write_results(args, [COLUMNS, RELEASED_COLUMNS], _rows, notes, motion=False)
    counts = ", ".join(f"{n} {label}" for label, n in Counter(row[0] for row in rows).items())
    print(f"Wrote {args.out}: {counts or 'no gesture'}")


def _rows(result: EventResult) -> Iterator[tuple[str, ...]]:
    for each in result.ended:
        times = map(seconds, (each.start_us, each.end_us, each.recognised_us))
        # Rounded down, so that the gesture passes a threshold of this value.
        peak = f"{math.floor(1e4 * each.peak_confidence) / 1e4:.4f}"
        box = (f"{pixels:.1f}" for pixels in each.box)
        yield as_text(each.label), f"{each.confidence:.3f}", *times, peak, *box
