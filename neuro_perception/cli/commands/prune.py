"""`neuro-perception prune`."""

import argparse
import dataclasses
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuro_perception.cli.commands import train_depthnet, train_gesture
from neuro_perception.cli.model_output import claim_model
from neuro_perception.cli.options import (
    SHIPPED_NAMES,
    add_command,
    add_out,
    add_settings,
    add_settings_file,
    model_path,
    settings_from,
)
from neuro_perception.cli.pipeline_flags import add_event_reading
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.stages import PROCESSING
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim, locked
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import Model, checkpoint_path, load_model
from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.spiking.config import FeedConfig

if TYPE_CHECKING:
    from neuro_perception.training.pruning.subject import Subject


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "prune",
        run,
        "make a depth or spiking network smaller and faster",
        "Prune a model to a goal in steps of 5%, with fine-tuning after each. Without "
        "a goal, only study it. Tables and plots go into a folder beside --out, and a second run "
        "goes on from the trials there.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help=f"A model file, or {SHIPPED_NAMES}.")
    add(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="What to fine-tune on, as for `train`. Default: the simulator.",
    )
    add_out(parser, "The model to write.")
    add(
        "--ratio",
        action="append",
        default=[],
        metavar="LAYER=R",
        help="Remove just this share of a layer; 0 spares it. Can be repeated.",
    )
    add("--points-topic", metavar="TOPIC", help="The clouds, if a bag has several.")
    train_gesture.add_clips(parser, 10_000)
    add_settings_file(parser)
    add_settings(parser, PruningConfig)
    add_settings(parser, SweepFileConfig)
    add_event_reading(parser)


def run(args: argparse.Namespace, notes: Notes) -> None:
    config = settings_from(args, PruningConfig)
    path, fixed = model_path(args.model), dict(map(_ratio, args.ratio))
    model, folder = load_model(path), args.out.with_suffix(".pruning")
    inputs = path, checkpoint_path(path), *args.inputs
    claim_model(args, "prune", model.processing, *inputs, floats=isinstance(model.graph, Graph))

    from neuro_perception.training.loop import training_run
    from neuro_perception.training.pruning.pruner import Pruner
    from neuro_perception.training.pruning.report import KINDS

    for name, kind in KINDS.items():
        claim(folder / name, kind, inputs)
    with locked(folder), training_run(config) as run:
        if run.processes > 1:
            raise InputError("prune runs in one process, not under torchrun")
        read = _depth_subject if isinstance(model.graph, Graph) else _spiking_subject
        subject = read(args, model, path, config, notes)
        pruner = Pruner(subject, config, folder, lambda line: print(line, flush=True))
        plan = pruner.plan(fixed)
        print(f"{'layer':24}{'plan':>6}   share removed: {subject.loss_unit}, before fine-tuning")
        for unit, rows in itertools.groupby(pruner.sensitivity, lambda row: row.unit):
            losses = "".join(f"{row.ratio:7.0%}:{row.loss:+7.1f}" for row in rows)
            print(f"{unit:24}{plan.get(unit, 0):6.0%}{losses}")
        print(f"Wrote tables and plots to {folder}", flush=True)
        if config.has_goal or any(plan.values()):
            before, after = pruner.prune(plan, args.out)
            print(f"{'':8}{'weights':>10}{'ms':>10}", *(f"{name:>9}" for name in before.scores))
            for name, row in (("before", before), ("after", after)):
                scores = (f"{value:9.1f}" for value in row.scores.values())
                print(f"{name:8}{row.weights:10,}{row.milliseconds:10.4g}", *scores)
            if config.budget_ms and after.milliseconds > config.budget_ms:
                notes.remark(f"timed again, it is over the budget of {config.budget_ms:g} ms")
            if (gone := 1 - after.weights / before.weights) < config.sparsity - 0.005:
                notes.remark(f"counted again, only {gone:.1%} of the weights are gone")
            print(f"Wrote {args.out}")


def _ratio(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name and 0 <= float(number) < 1:
            return name, float(number)
    except ValueError:
        pass
    raise InputError(f"--ratio takes a layer and a share below 1, as in down1=0.25, not {text!r}")


def _depth_subject(
    args: argparse.Namespace, model: Model, path: Path, config: PruningConfig, notes: Notes
) -> "Subject":
    from neuro_perception.training.pruning.depth import DepthNetSubject, UNetSubject

    load_depth_graph(str(path))
    train_gesture.refuse_feeding(config, "depth")
    if config.batch != FeedConfig.batch:
        raise InputError("--batch is for spiking networks")
    if model.processing == PROCESSING:
        return UNetSubject(model, path, train_depthnet.sweeps_from(args, notes), config)
    if not args.inputs:
        raise InputError("DepthNet is fine-tuned on sweeps or on KITTI: give an INPUT")
    source = train_depthnet.source_from(args, DepthNetSubject.SETTINGS, notes)
    return DepthNetSubject(model, path, source, config)


def _spiking_subject(
    args: argparse.Namespace, model: Model, path: Path, config: PruningConfig, notes: Notes
) -> "Subject":
    from neuro_perception.events.gestures.model import PROCESSING_VERSION, load_gesture_graph
    from neuro_perception.training.pruning.spiking import SpikingSubject
    from neuro_perception.training.spiking import digits

    if len(args.inputs) > 1:
        raise InputError("a spiking network is fine-tuned on one folder")
    folder = args.inputs[0] if args.inputs else None
    if model.processing != digits.PROCESSING:
        graph = load_gesture_graph(str(path))  # For today's crop, whatever the file's version.
        model = dataclasses.replace(model, graph=graph, processing_version=PROCESSING_VERSION)
        examples = train_gesture.examples_from(args, folder, config, notes)
        return SpikingSubject(model, *examples, config)
    train_gesture.refuse_feeding(config, "N-MNIST")
    if not folder:
        raise InputError(f"{path} reads digits: give the N-MNIST folder")
    split = next(digits.folds(digits.read_digits(folder / "Train", notes), 5))
    return SpikingSubject(model, *split, None, config)
