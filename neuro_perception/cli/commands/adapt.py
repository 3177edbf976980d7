"""`neuro-perception adapt`."""

import argparse
from pathlib import Path
from typing import Any

from neuro_perception.cli.model_output import claim_model
from neuro_perception.cli.options import (
    add_command,
    add_out,
    add_settings,
    add_settings_file,
    settings_from,
)
from neuro_perception.cli.pipeline_flags import add_topic
from neuro_perception.cli.pipeline_setup import is_parameter_file, setup_from
from neuro_perception.depth.completion.stages import PROCESSING
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.training.config import AdaptationConfig


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "adapt",
        run,
        "fine-tune the depth model on your own bag",
        "Fine-tune the depth model on a recording, with no labels: rings or points "
        "are held out. The last sweeps are only scored. The old model stays unless it is beaten.",
    )
    parser.add_argument(
        "input", type=Path, metavar="INPUT", help="a bag, a KITTI folder, or a folder of sweeps"
    )
    add_out(parser, "The model to write.", default="adapted.safetensors")
    add_topic(parser, "points", "The PointCloud2 or Livox topic, if there are several.")
    add_settings(parser, SweepFileConfig)
    add_settings_file(parser, "Or the vehicle's config, for its topic and its model. ")
    add_settings(parser, AdaptationConfig)


def run(args: argparse.Namespace, notes: Notes) -> None:
    if args.settings_file and is_parameter_file(args.settings_file):
        args.config, args.settings_file = args.settings_file, None
        setup = setup_from(args, "depth")
        args.points_topic, args.model = setup.choices.points_topic, setup.depth.model
    config = settings_from(args, AdaptationConfig)
    claim_model(args, "adapt", PROCESSING, args.input, floats=True)
    if args.out.exists() and args.out.resolve() != Path(config.model).expanduser().resolve():
        raise InputError(f"{args.out} exists: go on from it with --model, or give another --out")

    from neuro_perception.training.adaptation import adapt

    files = SweepFileConfig().changed(vars(args))
    result = adapt(
        read_sweeps(args.input, args.points_topic, notes, config=files), args.out, config
    )
    print(f"{'held-out sweeps':20}{'RMSE mm':>9}{'MAE mm':>9}{'off >10%':>10}")
    for name, row in (("before", result.before), (f"after {result.steps} steps", result.after)):
        print(f"{name:20}{row.rmse:9.1f}{row.mae:9.1f}{row.off:9.2f}%")
    which = "the new model" if result.is_better else "the old model, as the new one is no better,"
    print(f"Wrote {which} to {args.out}")
