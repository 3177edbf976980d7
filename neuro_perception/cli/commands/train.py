"""`neuro-perception train`."""

import argparse
from pathlib import Path
from typing import Any

from neuro_perception.cli.commands import train_depthnet, train_gesture
from neuro_perception.cli.model_output import claim_model
from neuro_perception.cli.options import add_command, settings_from
from neuro_perception.depth.completion.stages import PROCESSING
from neuro_perception.notes import Notes
from neuro_perception.runtime.model_file import checkpoint_path
from neuro_perception.training.config import TrainingConfig


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("train", help="train a network", description="Train a network.")
    networks = parser.add_subparsers(title="networks", metavar="NETWORK", required=True)
    depth = add_command(
        networks,
        "depth",
        run,
        "the depth network, from simulation and LiDAR sweeps",
        "Train the depth network on simulated scenes, and on your sweeps by holding "
        "rings out: no labels, camera or calibration are needed. Writes the int8 model, and its "
        "float weights beside it.",
    )
    depth.add_argument(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="a bag, a KITTI folder, or a folder of sweep files; none for simulation alone",
    )
    train_depthnet.add_training(depth, TrainingConfig)
    train_depthnet.add_parser(networks)
    train_gesture.add_parser(networks)


def run(args: argparse.Namespace, notes: Notes) -> None:
    config = settings_from(args, TrainingConfig)
    claim_model(args, "train depth", PROCESSING, *args.inputs, floats=True)

    from neuro_perception.training.depth import train_depth

    given = train_depthnet.sweeps_from(args, notes)
    if not (model := train_depth(given, args.out, config, args.start_from, args.resume)):
        return
    print(f"{'held-out sweeps':28}{'RMSE mm':>9}{'MAE mm':>9}{'off >10%':>10}")
    for rings, methods in model.notes["validation"].items():
        for method, row in methods.items():
            print(f"{rings:14}{method:14}{row['rmse']:9.1f}{row['mae']:9.1f}{row['off']:9.2f}%")
    print(f"Wrote {args.out} and {checkpoint_path(args.out)}")
