"""`neuro-perception gestures`."""

import argparse
from collections import Counter
from typing import Any

from neuro_perception.cli.event_input import EventInput, add_command, as_text, seconds
from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser

COLUMNS = "label", "confidence", "start_s", "end_s", "recognised_s"


def add_parser(subparsers: Any) -> None:
    """Register the command."""
    parser = add_command(
        subparsers,
        "gestures",
        "find the gestures in an event recording",
        "Run the gesture node's pipeline over a recording, and write one row for each gesture.",
    )
    add_settings(parser, GestureConfig)
    parser.set_defaults(run=_gestures)


def _gestures(args: argparse.Namespace) -> int:
    recogniser, source = GestureRecogniser(settings_from(args, GestureConfig)), EventInput(args)
    found = [gesture for batch in source.batches() for gesture in recogniser.process(batch)]
    found += recogniser.advance(source.end_us)
    if recogniser.backend_note:
        source.notes.remark(recogniser.backend_note)
    rows = [
        (
            as_text(each.label),
            f"{each.confidence:.3f}",
            *map(seconds, (each.start_us, each.end_us, each.recognised_us)),
        )
        for each in found
    ]
    status = source.finish(COLUMNS, rows)
    counts = ", ".join(f"{n} {label}" for label, n in Counter(g.label for g in found).items())
    print(f"Wrote {args.out}: {counts or 'no gesture'}")
    return status
