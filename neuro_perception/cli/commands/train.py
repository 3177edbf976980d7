"""`neuro-perception train`."""

import argparse
import itertools
from pathlib import Path
from typing import Any

from neuro_perception.cli.commands import train_depthnet, train_gesture
from neuro_perception.cli.options import (
    EXIT_STATUSES,
    INCOMPLETE,
    add_settings,
    add_settings_file,
    check_model_output,
    settings_from,
)
from neuro_perception.cli.warnings import warn
from neuro_perception.recordings.notes import Notes
from neuro_perception.training.config import TrainingConfig


def add_parser(subparsers: Any) -> None:
    """Register the command."""
    parser = subparsers.add_parser("train", help="train a network", description="Train a network.")
    networks = parser.add_subparsers(title="networks", metavar="NETWORK", required=True)
    depth = networks.add_parser(
        "depth",
        help="the depth network, from simulation and LiDAR sweeps",
        description="Train the depth network on simulated scenes, and on your sweeps by holding "
        "rings out: no labels, camera or calibration are needed. Writes the int8 model, and its "
        "float weights beside it.",
        epilog=EXIT_STATUSES,
    )
    depth.add_argument(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="a bag, a KITTI folder, or a folder of .bin, .npy or .npz sweeps; "
        "none for simulation alone",
    )
    depth.add_argument("--out", required=True, type=Path, metavar="FILE", help="the model to write")
    depth.add_argument("--points-topic", metavar="TOPIC", help="the clouds, if a bag has several")
    depth.add_argument(
        "--start-from",
        type=Path,
        metavar="FILE",
        help="float weights (*.float.safetensors) to go on from, instead of random ones",
    )
    depth.add_argument(
        "--resume", action="store_true", help="go on with the interrupted run that had this --out"
    )
    add_settings_file(depth)
    add_settings(depth, TrainingConfig)
    depth.set_defaults(run=_train_depth)
    train_depthnet.add_parser(networks)
    train_gesture.add_parser(networks)


def _train_depth(args: argparse.Namespace) -> int:
    config, notes = settings_from(args, TrainingConfig), Notes(warn)
    check_model_output(args.out)

    from neuro_perception.recordings.sweeps import read_sweeps
    from neuro_perception.training.checkpoint import checkpoint_path
    from neuro_perception.training.depth import train_depth

    sweeps = (read_sweeps(path, args.points_topic, notes) for path in args.inputs)
    given = itertools.chain.from_iterable(sweeps) if args.inputs else None
    if not (model := train_depth(given, args.out, config, args.start_from, args.resume)):
        return 0
    print(f"{'held-out sweeps':28}{'RMSE mm':>9}{'MAE mm':>9}{'off >10%':>10}")
    for rings, methods in model.notes["validation"].items():
        for method, row in methods.items():
            print(f"{rings:14}{method:14}{row['rmse']:9.1f}{row['mae']:9.1f}{row['off']:9.2f}%")
    print(f"Wrote {args.out} and {checkpoint_path(args.out)}")
    return INCOMPLETE if notes.incomplete else 0
