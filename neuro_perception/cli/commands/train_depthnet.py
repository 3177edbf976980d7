"""`neuro-perception train depthnet`."""

import argparse
import itertools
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
from neuro_perception.depth.completion.depthnet.network import PROCESSING
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import checkpoint_path
from neuro_perception.settings import Settings
from neuro_perception.training.depthnet.config import DepthNetConfig


def add_parser(networks: Any) -> None:
    parser = add_command(
        networks,
        "depthnet",
        run,
        "DepthNet or DepthNet-DS, the published yardsticks",
        "Train DepthNet (arXiv 2007.02438) on KITTI's depth-completion set, or on "
        "sweeps by holding rings out, then quantise and score it. Writes the integer model, and "
        "its float weights beside it.",
    )
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="the folder that holds KITTI's train and val; or bags, KITTI drives and folders of "
        "sweeps",
    )
    add_training(parser, DepthNetConfig)


def add_training(parser: argparse.ArgumentParser, settings_class: type[Settings]) -> None:
    """The flags of any training on sweeps."""
    add = parser.add_argument
    add_out(parser, "The model to write.")
    add("--points-topic", metavar="TOPIC", help="the clouds, if a bag has several")
    add("--start-from", type=Path, metavar="FILE", help="a *.float.safetensors to go on from")
    add("--resume", action="store_true", help="go on with the interrupted run that had this --out")
    add_settings(parser, SweepFileConfig)
    add_settings_file(parser)
    add_settings(parser, settings_class)


def sweeps_from(args: argparse.Namespace, notes: Notes) -> Any:
    """Those of all inputs, or None without an input."""
    files = SweepFileConfig().changed(vars(args))
    sweeps = (read_sweeps(path, args.points_topic, notes, config=files) for path in args.inputs)
    return itertools.chain.from_iterable(sweeps) if args.inputs else None


def source_from(args: argparse.Namespace, config: DepthNetConfig, notes: Notes) -> Any:
    """The `Source` that the inputs make."""
    from neuro_perception.training.depthnet import data

    if not any(map(data.is_kitti_completion, args.inputs)):
        return data.SweepSource(sweeps_from(args, notes), config)
    if len(args.inputs) > 1:
        raise InputError("KITTI's depth-completion set cannot be mixed with other input")
    return data.KittiSource(args.inputs[0], config.seed)


def run(args: argparse.Namespace, notes: Notes) -> None:
    config = settings_from(args, DepthNetConfig)
    claim_model(args, "train depthnet", PROCESSING, *args.inputs, floats=True)

    from neuro_perception.training.depthnet.train import train_depthnet

    source = source_from(args, config, notes)
    if not (model := train_depthnet(source, args.out, config, args.start_from, args.resume)):
        return
    print(f"{'held out':10}{'RMSE mm':>10}{'MAE mm':>10}{'iRMSE 1/km':>12}{'iMAE 1/km':>12}")
    for method, row in model.notes["validation"].items():
        print(f"{method:10}{row['rmse']:10.1f}{row['mae']:10.1f}", end="")
        print(f"{row['irmse']:12.2f}{row['imae']:12.2f}")
    assert isinstance(model.graph, Graph)
    types = [tensor.dtype for tensor in model.graph.tensors.values()]
    print(f"{types.count('int8')} of {len(types)} tensors are int8, and the others int16")
    print(f"Wrote {args.out} and {checkpoint_path(args.out)}")
