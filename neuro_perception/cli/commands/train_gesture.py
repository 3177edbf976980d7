"""`neuro-perception train gesture`."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from neuro_perception.cli.event_input import reader_from
from neuro_perception.cli.model_output import claim_model, model_kind
from neuro_perception.cli.options import (
    add_command,
    add_out,
    add_settings,
    settings_from,
)
from neuro_perception.cli.pipeline_flags import add_event_reading
from neuro_perception.cli.pipeline_setup import setup_from
from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import NONE, PROCESSING, load_gesture_graph
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim
from neuro_perception.runtime.model_file import Model, save_model
from neuro_perception.training.spiking.config import DIGIT_SETTINGS, FeedConfig, SpikingConfig

DISTRACTION_CLIPS = 150  # Simulated, for a folder that has no recordings of "none".


def add_parser(networks: Any) -> None:
    parser = add_command(
        networks,
        "gesture",
        run,
        "a spiking network, from the simulator or from labelled recordings",
        "Train a spiking network, and write it in integers. An interrupted run leaves "
        "FILE.unfinished, which --start-from takes.",
    )
    parser.add_argument(
        "input",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="DVS128 Gesture, N-MNIST, or recordings in DIR/LABEL/. Default: the simulator.",
    )
    add_out(parser, "The model to write.")
    parser.add_argument(
        "--start-from",
        metavar="FILE",
        help='A gesture model to go on from; "" for the shipped one.',
    )
    add_clips(parser, 20_000)
    parser.add_argument(
        "--folds", type=int, default=0, metavar="N", help="N-MNIST: cross-validate on Train first."
    )
    parser.add_argument(
        "--score-test", action="store_true", help="Score a data set's test split at the end."
    )
    add_settings(parser, SpikingConfig)
    add_event_reading(parser)


def add_clips(parser: argparse.ArgumentParser, default: int) -> None:
    """Add the flags of the simulator's clips."""
    text = "Gesture clips to simulate. Default: %(default)s."
    parser.add_argument("--clips", type=int, default=default, metavar="N", help=text)
    parser.add_argument("--cache", type=Path, metavar="DIR", help="Keeps the simulated clips.")


def examples_from(
    args: argparse.Namespace, folder: Path | None, config: FeedConfig, notes: Notes
) -> tuple[Any, Any, Any]:
    """Those to train on and those held out, of a folder or the simulator, and their `Variation`."""
    from neuro_perception.training.spiking import recorded, simulated
    from neuro_perception.training.spiking.batches import Variation

    if not 20 <= args.clips <= 10**6:
        raise InputError(f"--clips must be 20 to 1,000,000, not {args.clips}")
    if folder and config.fresh_clips:
        raise InputError("--fresh-clips is for the simulator, not for a folder of recordings")
    reader = reader_from(setup_from(args, "events"), notes)
    if not folder:
        examples = simulated.mixed_examples("train", args.clips, args.cache)
        held_out = simulated.mixed_examples("validation", args.clips // 10, args.cache)
    else:
        read = recorded.dvs128_examples if recorded.is_dvs128(folder) else recorded.folder_examples
        examples, held_out = read(folder, reader)
        if all(each.label != NONE or not len(each) for each in examples):
            examples += simulated.distractions(min(DISTRACTION_CLIPS, args.clips))
    return examples, held_out, Variation(mirrors=not folder)  # A user's may have a mirror twin.


def refuse_feeding(config: FeedConfig, what: str) -> None:
    """Only gesture networks take their batches from workers and from the simulator."""
    if config.workers or config.fresh_clips:
        raise InputError(f"--workers and --fresh-clips are for gestures, not for {what}")


def run(args: argparse.Namespace, notes: Notes) -> None:
    config = settings_from(args, SpikingConfig)
    if args.folds and not 2 <= args.folds <= 20:
        raise InputError(f"--folds must be 2 to 20, not {args.folds}")

    from neuro_perception.training.spiking.digits import is_nmnist_folder

    if args.input and is_nmnist_folder(args.input):
        unset = {name: value for name, value in DIGIT_SETTINGS.items() if name not in args}
        _train_digits(args, dataclasses.replace(config, **unset), notes)
    else:
        _train_gestures(args, config, notes)
    print(f"Wrote {args.out}")


def _train_gestures(args: argparse.Namespace, config: SpikingConfig, notes: Notes) -> None:
    from neuro_perception.runtime.spiking.graph import SpikingGraph
    from neuro_perception.training.spiking import recorded
    from neuro_perception.training.spiking.gestures import train_gestures, unfinished_path
    from neuro_perception.training.spiking.scoring import share_right

    claim_model(args, "train gesture", PROCESSING)
    claim(unfinished_path(args.out), model_kind("train gesture", PROCESSING))
    is_dvs128 = args.input and recorded.is_dvs128(args.input)
    if args.folds or (args.score_test and not is_dvs128):
        raise InputError("--folds is for N-MNIST, and --score-test for it and DVS128 Gesture")
    start = None if args.start_from is None else load_gesture_graph(args.start_from)
    if start and ("reset" in args or "separable" in args):
        raise InputError("--start-from keeps that model's layers: drop --reset and --separable")
    if config.widen and not start:
        raise InputError("--widen needs --start-from")
    examples, held_out, variation = examples_from(args, args.input, config, notes)
    if start and (lost := set(start.readout.labels[1:]) - {each.label for each in examples}):
        notes.remark(f"the new model will not know {', '.join(sorted(lost))}; `teach` keeps them")
    model = train_gestures(examples, held_out, variation, args.out, config, start)
    _show("Held out", model.notes["validation"])
    if args.score_test:
        assert isinstance(model.graph, SpikingGraph)
        test = recorded.dvs128_test_examples(
            args.input, reader_from(setup_from(args, "events"), notes)
        )
        _show("Test", share_right(model.graph, test))


def _train_digits(args: argparse.Namespace, config: SpikingConfig, notes: Notes) -> None:
    from neuro_perception.training.spiking import digits

    claim_model(args, "train gesture", digits.PROCESSING, args.input)
    if args.start_from is not None:
        raise InputError("--start-from is for gestures, not for N-MNIST")
    refuse_feeding(config, "N-MNIST")
    examples, scores = digits.read_digits(args.input / "Train", notes), {}
    test = digits.read_digits(args.input / "Test", notes) if args.score_test else []
    for fold, (train, held_out) in enumerate(digits.folds(examples, args.folds), start=1):
        graph = digits.train_digits(train, config).export(config.weight_bits)
        scores[f"fold {fold}"] = digits.score_digits(graph, held_out).right[-1]
    if scores:
        scores["mean of the folds"] = sum(scores.values()) / len(scores)
    graph = digits.train_digits(examples, config).export(config.weight_bits)
    if test:
        scores["Test"] = digits.score_digits(graph, test).right[-1]
    history = {"settings": dataclasses.asdict(config), "scores": scores}
    save_model(Model(graph, digits.PROCESSING, digits.PROCESSING_VERSION, history), args.out)
    _show("N-MNIST", scores)


def _show(title: str, shares: dict[str, float]) -> None:
    if shares:
        print(f"{title}, share right in integers:")
    for name, share in shares.items():
        print(f"  {name:30}{100 * share:6.1f}%")
