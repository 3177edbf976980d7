"""`neuro-perception teach`."""

import argparse
import collections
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

_MOST_LOSS = 0.015


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "teach",
        run,
        "add a gesture to a model, or teach it what is no gesture",
        "Add a gesture to a model from about five recordings, each of which shows it once; vary "
        "the distance, the speed and the background between them. With the label none, the "
        "recordings show what is no gesture. With --labels, give one long recording and no label.",
    )
    parser.add_argument("label", metavar="LABEL", help="The gesture's name, or none.")
    parser.add_argument(
        "recordings", nargs="*", type=Path, metavar="RECORDING", help="Event files or bags."
    )
    add_out(parser, "The model to write.")
    parser.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="label,start_s,end_s of every gesture in the recording. The rest is taught as none.",
    )
    parser.add_argument(
        "--also",
        type=Path,
        metavar="DIR",
        help="More to learn, in DIR/LABEL/: gestures taught before, or mistakes in DIR/none/.",
    )
    parser.set_defaults(usage_error=parser.error)
    add_config(parser)
    add_settings(parser, GestureConfig, ["model"], "gesture_", keeps_plain=True)
    add_event_reading(parser)


def run(args: argparse.Namespace, notes: Notes) -> None:
    if bool(args.labels) == bool(args.recordings):
        args.usage_error("give a label and its recordings, or one recording and --labels")
    label = "" if args.labels else checked_label(args.label)
    graph = load_gesture_graph((setup := setup_from(args, "events")).gesture.model)
    claim_model(args, "teach", PROCESSING, *(args.recordings or [Path(args.label), args.labels]))

    from neuro_perception.cli.teach_input import lessons_of_label_file, lessons_of_recordings
    from neuro_perception.training.spiking import teaching
    from neuro_perception.training.spiking.recorded import labelled_recordings
    from neuro_perception.training.spiking.scoring import outcomes, share_right

    sources = labelled_recordings(args.also) if args.also else {}
    if label:
        sources.setdefault(label, []).extend(args.recordings)
    reader = reader_from(setup, notes)
    lessons = [*lessons_of_recordings(sources, reader)]
    if args.labels:
        known = graph.readout.labels
        lessons += lessons_of_label_file(Path(args.label), args.labels, known, reader)
    counts = collections.Counter(each.recorded.label for each in lessons)
    if not any(len(each.recorded) for each in lessons):
        raise InputError("no recording shows any movement")
    if unrehearsed := set(graph.readout.labels) - {NONE, *GESTURES, *counts}:
        notes.remark(f"{', '.join(sorted(unrehearsed))} may fade: give recordings with --also")
    examples = [example for each in lessons for example in each.paced]
    taught = teaching.teach(graph, examples, old := teaching.rehearsal())
    save_model(Model(taught, PROCESSING, PROCESSING_VERSION, {"taught": dict(counts)}), args.out)
    results = [next(outcomes(taught, [each.recorded])) for each in lessons]
    right = sum(each.is_right for each in results)
    print(f"Wrote {args.out}, which knows {', '.join(taught.readout.labels[1:])}.")
    print(f"It gets {right} of its own {len(lessons)} clips right; try it on new ones.")
    before, after = (share_right(each, old)["(all)"] for each in (graph, taught))
    if before - after > _MOST_LOSS:
        notes.remark(
            f"what it knew has suffered: of simulated clips, {after:.0%} are right where "
            f"{before:.0%} were. The new recordings may look like an old gesture, or like none"
        )
    for lesson, result in zip(lessons, results, strict=True):
        if not result.is_right:
            found = ", ".join(each.label for each in result.found) or "nothing"
            print(f"  {lesson.name} is {lesson.recorded.label}, and gives {found}")
