"""`neuro-perception export`."""

import argparse
from pathlib import Path
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.gestures.model import SHIPPED_MODEL
from neuro_perception.runtime.model_file import load_model
from neuro_perception.runtime.spiking.graph import SpikingGraph


def add_parser(subparsers: Any) -> None:
    """Register the command."""
    parser = subparsers.add_parser(
        "export",
        help="write a spiking network as ONNX or NIR",
        description="Write one step of a spiking network as ONNX with explicit state, or the whole "
        "network as NIR.",
    )
    parser.add_argument(
        "model", nargs="?", type=Path, metavar="MODEL", help="Default: the shipped gesture model."
    )
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="*.onnx or *.nir")
    parser.add_argument(
        "--float",
        action="store_true",
        help="ONNX in float, for an engine without integer convolutions. It is not bit-exact.",
    )
    parser.set_defaults(run=_export)


def _export(args: argparse.Namespace) -> None:
    if (suffix := args.out.suffix.lower()) not in (".onnx", ".nir"):
        raise InputError(f"--out must end in .onnx or .nir, unlike {args.out}")
    if not isinstance(graph := load_model(args.model or SHIPPED_MODEL).graph, SpikingGraph):
        raise InputError(f"{args.model} is not a spiking network")
    if suffix == ".onnx":
        from neuro_perception.export.onnx_step import onnx_step

        write_atomically(args.out, onnx_step(graph, not args.float).SerializeToString())
    else:
        from neuro_perception.export.nir_graph import nir_bytes

        write_atomically(args.out, nir_bytes(graph))
    print(f"Wrote {args.out}")
