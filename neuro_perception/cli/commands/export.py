"""`neuro-perception export`."""

import argparse
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import SHIPPED_NAMES, add_command, add_out, model_path
from neuro_perception.depth.completion.depthnet.network import has_depthnet_ports
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.stages import network_size
from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim, marked
from neuro_perception.runtime.model_file import load_model
from neuro_perception.runtime.spiking.graph import SpikingGraph
from neuro_perception.sensors.camera import check_image_size

# Protocol buffers have no header, but ours name their first constant among their first nodes.
_KINDS = {
    ".onnx": marked("a file from `export`", rb"\x08[\x07\x08]:.{0,999}?\n(\x09constant0|\x02c0)"),
    ".nir": marked("a file from `export`", rb"\x89HDF.*?step_s"),
}


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "export",
        run,
        "write a network as ONNX or NIR",
        "Write a depth network as ONNX, one step of a spiking network as ONNX with "
        "explicit state, or a whole spiking network as NIR.",
        "",
    )
    parser.add_argument(
        "model",
        nargs="?",
        default="gesture",
        metavar="MODEL",
        help=f"A model file, or {SHIPPED_NAMES}. Default: gesture.",
    )
    add_out(parser, "A *.onnx or *.nir file.")
    parser.add_argument(
        "--float",
        action="store_true",
        help="ONNX in float, for an engine without integer convolutions. It is not bit-exact. A "
        "depth network with 16-bit layers is always written so.",
    )
    parser.add_argument(
        "--size",
        nargs=2,
        type=int,
        default=(1216, 352),
        metavar=("WIDTH", "HEIGHT"),
        help="Of a depth network's image. Default: 1216 352.",
    )


def run(args: argparse.Namespace, notes: Notes) -> None:
    if (suffix := args.out.suffix.lower()) not in _KINDS:
        raise InputError(f"--out must end in .onnx or .nir, unlike {args.out}")
    claim(args.out, _KINDS[suffix], [path := model_path(args.model)])
    if not isinstance(graph := load_model(path).graph, SpikingGraph):
        if suffix == ".nir":
            raise InputError(f"{args.model} is not a spiking network, so it has no NIR form")
        data = _depth_onnx(path, args.size[0], args.size[1], args.float)
    elif suffix == ".onnx":
        from neuro_perception.export.onnx_step import onnx_step

        data = onnx_step(graph, not args.float).SerializeToString()
    else:
        from neuro_perception.export.nir_graph import nir_bytes

        data = nir_bytes(graph)
    write_atomically(args.out, data)
    print(f"Wrote {args.out}")


def _depth_onnx(path: Path, width: int, height: int, in_float: bool) -> bytes:
    from neuro_perception.export.onnx_graph import Form, to_onnx

    check_image_size(width, height)
    graph = load_depth_graph(str(path))
    size = (height, width) if has_depthnet_ports(graph) else network_size(height, width)
    int8 = not in_float and all(kind.dtype == "int8" for kind in graph.tensors.values())
    return to_onnx(graph, *size, Form(int8))
