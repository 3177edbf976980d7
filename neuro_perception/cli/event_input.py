"""What the commands that turn an event recording into a table share."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import (
    EXIT_STATUSES,
    INCOMPLETE,
    add_sensor_size,
    add_settings,
    check_output,
    settings_from,
)
from neuro_perception.cli.warnings import warn
from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.files import write_table
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.events import EventBatch, Tally, describe_damage


def add_command(subparsers: Any, name: str, summary: str, description: str) -> Any:
    """A parser with the input, the output and the settings of ingestion."""
    parser = subparsers.add_parser(
        name, help=summary, description=description, epilog=EXIT_STATUSES
    )
    parser.add_argument(
        "input", metavar="INPUT", type=Path, help="A bag, or an AEDAT, RAW, DAT or CSV file."
    )
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="The CSV to write.")
    add_reading(parser)
    return parser


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say how to read and clean a recording."""
    parser.add_argument("--stream", default="", metavar="NAME", help="If there are several.")
    add_sensor_size(parser)
    add_settings(parser.add_argument_group("ingestion"), IngestConfig)


def reader_from(args: argparse.Namespace, notes: Notes) -> Any:
    """The `Reader` that those flags ask for."""
    from neuro_perception.training.spiking.recorded import Reader

    size = args.sensor_size and tuple(args.sensor_size)
    return Reader(notes, settings_from(args, IngestConfig), args.stream, size)


class EventInput:
    """One recording's filtered events. `end_us` is after the last of them so far."""

    def __init__(self, args: argparse.Namespace) -> None:
        from neuro_perception.recordings.events.opening import open_events

        self._out, self.notes, self._tally = args.out, Notes(warn), Tally()
        check_output(args.out, args.input, getattr(args, "model", None))
        self._ingest = EventIngest(settings_from(args, IngestConfig), self._tally)
        size = args.sensor_size and tuple(args.sensor_size)
        self.stream = open_events(args.input, self.notes, args.stream, size)
        self.end_us = 0

    def batches(self) -> Iterator[EventBatch]:
        """Those that are not empty."""
        for raw in self.stream.batches(self._tally):
            if len((batch := self._ingest.process(raw)).events):
                self.end_us = int(batch.events["t"][-1]) + 1_000_000
                yield batch

    def finish(self, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> int:
        """Write the table, name any damage, and return the exit status."""
        rows = list(rows)
        for damage in describe_damage(self._tally):
            self.notes.loss(damage)
        if self._tally["shed"]:
            self.notes.remark(f"{self._tally['shed']:,} events over --max-rate were shed")
        if self.notes.incomplete and not self._tally["events_in"]:
            raise InputError("none of the input's events could be used")
        write_table(self._out, columns, rows)
        return INCOMPLETE if self.notes.incomplete else 0


def seconds(time_us: int) -> str:
    """For a table."""
    return f"{time_us / 1e6:.3f}"


def as_text(label: str) -> str:
    """A spreadsheet would run a label that starts like a formula."""
    return "'" + label if label.startswith(("=", "+", "-", "@", "\t", "\r")) else label
