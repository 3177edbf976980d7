"""`neuro-perception teach`."""

import argparse
from pathlib import Path
from typing import Any

from neuro_perception.cli.event_input import reader_from
from neuro_perception.cli.model_output import claim_model
from neuro_perception.cli.options import add_command, add_out, add_settings
from neuro_perception.cli.pipeline_flags import add_config, add_event_reading
from neuro_perception.cli.pipeline_setup import setup_from
from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import (
    NONE,
    PROCESSING,
    PROCESSING_VERSION,
    checked_label,
    load_gesture_graph,
)
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.notes import Notes
from neuro_perception.runtime.model_file import Model, save_model
from neuro_perception.simulation.gesture_clips import GESTURES

MAX_RECORDINGS = 100
MAX_SECONDS = 20


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "teach",
        run,
        "add a gesture to a model, from about five recordings",
        "Add a gesture to a model. Each recording shows it once, in a few seconds; "
        "vary the distance, the speed and the background between them.",
    )
    parser.add_argument("label", metavar="LABEL", help="The gesture's name.")
    parser.add_argument(
        "recordings", nargs="+", type=Path, metavar="RECORDING", help="Event files or bags."
    )
    add_out(parser, "The model to write.")
    parser.add_argument(
        "--also",
        type=Path,
        metavar="DIR",
        help="More to learn, in DIR/LABEL/: gestures taught before, or mistakes in DIR/none/.",
    )
    add_config(parser)
    add_settings(parser, GestureConfig, ["model"], "gesture_", keeps_plain=True)
    add_event_reading(parser)


def run(args: argparse.Namespace, notes: Notes) -> None:
    label = checked_label(args.label)
    graph = load_gesture_graph((setup := setup_from(args, "events")).gesture.model)
    claim_model(args, "teach", PROCESSING, *args.recordings)

    from neuro_perception.training.spiking import recorded, teaching
    from neuro_perception.training.spiking.scoring import outcomes

    sources = recorded.labelled_recordings(args.also) if args.also else {}
    sources.setdefault(label, []).extend(args.recordings)
    if sum(map(len, sources.values())) > MAX_RECORDINGS:
        raise InputError(f"that is over {MAX_RECORDINGS} recordings: use `train gesture`")
    if unrehearsed := set(graph.readout.labels) - {NONE, *GESTURES, *sources}:
        notes.remark(f"{', '.join(sorted(unrehearsed))} may fade: give recordings with --also")
    examples, originals, reader = [], [], reader_from(setup, notes)
    for name, paths in sources.items():
        for path in paths:
            paced = teaching.paced_examples(name, list(reader.batches(path, MAX_SECONDS)), reader)
            if name != NONE and not len(paced[len(paced) // 2]):
                raise InputError(f"{path} shows no movement")
            examples += paced
            originals.append(paced[len(paced) // 2])
    if not any(map(len, examples)):
        raise InputError("no recording shows any movement")
    taught = teaching.teach(graph, examples, teaching.rehearsal())
    right = sum(outcome.is_right for outcome in outcomes(taught, originals))
    history = {"taught": {name: len(paths) for name, paths in sources.items()}}
    save_model(Model(taught, PROCESSING, PROCESSING_VERSION, history), args.out)
    print(f"Wrote {args.out}, which knows {', '.join(taught.readout.labels[1:])}.")
    print(f"It gets {right} of its own {len(originals)} recordings right; try it on new ones.")
