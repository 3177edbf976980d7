"""`neuro-perception info`."""

import argparse
import json
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import add_command, add_settings, settings_from
from neuro_perception.cli.pipeline_flags import add_event_files
from neuro_perception.files import versioned
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import EventFileConfig, SweepFileConfig


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "info",
        run,
        "list the streams of a recording",
        "List the streams of a recording. Event streams are decoded and counted.",
    )
    parser.add_argument(
        "input",
        metavar="INPUT",
        type=Path,
        help="A bag, an event file, a KITTI folder, or sweep files.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON instead of a table.")
    add_event_files(parser)
    add_settings(parser, SweepFileConfig)


def run(args: argparse.Namespace, notes: Notes) -> None:

    from neuro_perception.recordings.contents import list_streams

    size = args.sensor_size and tuple(args.sensor_size)
    configs = settings_from(args, EventFileConfig), settings_from(args, SweepFileConfig)
    streams = list_streams(args.input, notes, size, *configs)
    if args.json:
        report = {"streams": streams, "warnings": notes.messages}
        print(json.dumps(versioned("info") | report, indent=2))
    else:
        width = max((len(stream["name"]) for stream in streams), default=0)
        for stream in streams:
            print(f"{stream['name']:{width}}  {stream['kind']:12}  {_summary(stream)}")


def _summary(stream: dict[str, Any]) -> str:
    if stream["kind"] != "events":
        return f"{stream['messages']:,} {stream.get('type', '')}".rstrip()
    text = "{width}x{height}, {events:,} events ({on_events:,} on) in {duration_s:.3f} s"
    return text.format(**stream)
