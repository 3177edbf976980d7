"""Whole frames of real sweeps through the RTL in Verilator: the bits, and the cycles."""

import argparse
import dataclasses
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from neuro_perception import DepthConfig
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.view import View
from neuro_perception.depth.completion.workspace import make_workspace
from neuro_perception.depth.sync.frames import SweepFrame
from neuro_perception.fpga.builds import BUILDS
from neuro_perception.fpga.buses.verilator import VerilatorBus
from neuro_perception.fpga.driver import Accelerator
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.recording import open_recording
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import SHIPPED
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.reference import evaluate
from neuro_perception.training.checkpoint import load_checkpoint
from neuro_perception.training.depthnet.network import DepthNet
from neuro_perception.training.depthnet.quantise import measure_ranges, quantise

WIDTH = 1216
RUNS = {"first": 0, "next": 0, "paused": 30}  # The share of cycles in which memory pauses, in %.
CASES = {  # The model, the image's height and the build.
    "default": ("", 352, "full"),
    "default-int8": ("", 352, "int8"),
    "default-small": ("", 352, "small"),
    "pruned-int8": ("pruned", 352, "int8"),
    "ds": ("depthnet-ds", 256, "full"),
    "ds-int8": ("depthnet-ds", 256, "int8"),
}
Codes = NDArray[Any]


def network_input(graph: Graph, frame: SweepFrame, height: int) -> Codes:
    """For the bottom middle of the camera's image."""
    crop = (frame.camera.width - WIDTH) // 2, frame.camera.height - height, WIDTH, height
    view = View(frame.camera, DepthConfig(crop=crop))
    projection = view.projection(frame.lidar_to_camera)
    work = make_workspace(graph, (height, WIDTH), Processor())
    work.complete(frame.sweep.points, projection, projection.turned_epipole, view.gaps())
    return work.session.inputs[graph.inputs[0]].copy()


def outputs_of(graph: Graph, given: Codes) -> dict[str, Codes]:
    values = evaluate(graph, {graph.inputs[0]: given})
    return {name: values[name] for name in graph.outputs}


def in_eight_bits(inputs: list[Codes]) -> tuple[Graph, list[Codes]]:
    """DepthNet-DS with every tensor in int8, its input too. Only its cycles are of use."""
    network = load_checkpoint(DepthNet("depthnet-ds"), SHIPPED / "depthnet-ds.float.safetensors")
    metres = torch.from_numpy(np.pad(inputs[0], ((1, 1), (1, 1), (0, 0))) / 128).float()
    ranges = measure_ranges(network, [metres[None]])
    graph = quantise(network, ranges, [layer.output for layer in network.layers])
    first, *others = graph.operations  # It copies the two input channels.
    ports = {name: graph.tensors[name] for name in ("depths", first.output)}
    copying = Graph(ports, (first,), graph.inputs, (first.output,))
    copied = [outputs_of(copying, depths)[first.output] for depths in inputs]
    first = dataclasses.replace(
        first,
        weights=63 * np.sign(first.weights).astype(np.int8),
        bias=np.zeros_like(first.bias),
        shift=np.zeros_like(first.shift),
        multiplier=np.full_like(first.multiplier, 2**20 // 63),
    )
    narrow = dataclasses.replace(graph.tensors[first.output], channels=2)
    graph = Graph(graph.tensors | {"depths": narrow}, (first, *others), graph.inputs, graph.outputs)
    return graph, [each[..., first.weights[:, 0, 0].argmax(axis=0)] for each in copied]


def measure(case: str, frames: list[SweepFrame]) -> bool:
    """The two sweeps take turns, so that no run can pass with what the one before left behind."""
    model, height, name = CASES[case]
    graph, build = load_depth_graph(model), BUILDS[name]
    inputs = [network_input(graph, frame, height) for frame in frames]
    if inputs[0].dtype == np.int16 and build.bits == 8:
        graph, inputs = in_eight_bits(inputs)
    sweeps = [(each, outputs_of(graph, each)) for each in inputs]
    bus, all_equal = VerilatorBus(build), True
    session = Accelerator(bus).session(graph, *inputs[0].shape[:2])
    for (run, percent), (given, expected) in zip(RUNS.items(), itertools.cycle(sweeps)):
        session.inputs[graph.inputs[0]][...] = given
        bus.stall(percent)
        session.run()
        equal = all(np.array_equal(got, expected[key]) for key, got in session.outputs.items())
        all_equal &= equal
        counters, program = session.counters, session.program
        ms = counters.cycles / build.mhz / 1e3
        shares = ", ".join(
            f"{key} {value / counters.cycles:.0%}"
            for key, value in list(counters._asdict().items())[1:]
        )
        print(
            f"{case:14}{run:8}{'equal' if equal else 'DIFFERS'}  "
            f"{counters.cycles:10,} cycles {ms:6.2f} ms "
            f"{2 * graph.multiplies(*given.shape[:2]) / ms / 1e6:4.0f} GOPS  {shares}; "
            f"{program.groups} groups, {program.loaded_bytes / 1e6:.1f} MB in, "
            f"{program.stored_bytes / 1e6:.1f} MB out, {program.size / 1e6:.1f} MB held",
            flush=True,
        )
    return all_equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="a KITTI raw folder, or a bag")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    args = parser.parse_args()
    frames = open_recording(args.recording, Choices(), Notes(print)).frames
    chosen = [frame for _, frame in itertools.islice(frames, 2)]
    if len(chosen) < 2:
        parser.error("the recording has fewer than two sweeps")
    results = [measure(case, chosen) for case in args.cases]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
