"""What the commands that turn an event recording into a table share."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import add_out
from neuro_perception.cli.pipeline_flags import add_config, add_event_reading
from neuro_perception.cli.pipeline_setup import setup_for_input
from neuro_perception.errors import InputError
from neuro_perception.events.pipeline import EventResult
from neuro_perception.files import check_writable, write_table
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim, table_kind
from neuro_perception.vehicle.setup import Setup


def add_table_input(parser: argparse.ArgumentParser) -> None:
    """The input, the output and the settings of ingestion."""
    parser.add_argument(
        "input",
        metavar="INPUT",
        type=Path,
        help="A bag, or an AEDAT, RAW, DAT, CSV, NumPy or HDF5 file.",
    )
    add_out(parser, "The CSV to write.")
    add_config(parser)
    add_event_reading(parser)


def reader_from(setup: Setup, notes: Notes) -> Any:
    """The `Reader` that the flags of `add_event_reading` ask for."""
    from neuro_perception.training.spiking.recorded import Reader

    stream, topic = setup.file_stream, setup.topics.events
    return Reader(notes, setup.ingest, stream, setup.sensor_size, topic, setup.event_files)


def write_results(
    args: argparse.Namespace,
    headers: Sequence[Sequence[str]],
    rows_of: Callable[[EventResult], Iterable[Sequence[str]]],
    notes: Notes,
    *,
    motion: bool,
) -> list[Sequence[str]]:
    """Run the motion stage, or else the gestures'. Returns the table's rows.

    The first of the `headers` is written. The others are those of earlier releases' tables.
    """
    setup = setup_for_input(args, "events", notes)
    pipeline = setup.event_pipeline(notes, gestures=not motion, motion=motion)
    if not args.input.exists():
        raise InputError(f"{args.input} does not exist")
    kind = table_kind(f"a table of {'objects' if motion else 'gestures'}", *headers)
    claim(args.out, kind, [args.input, args.config, setup.gesture.model])
    check_writable(args.out)
    recording = setup.event_recording(args.input, notes, motion=motion)
    rows = [row for result in pipeline.run(recording) for row in rows_of(result)]
    if notes.incomplete and not pipeline.stages.tally["events_in"]:
        raise InputError("none of the input's events could be used")
    write_table(args.out, headers[0], rows)
    return rows


def seconds(time_us: int) -> str:
    return f"{time_us / 1e6:.3f}"
