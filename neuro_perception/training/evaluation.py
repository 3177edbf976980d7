"""Scores the float network and its integer graph on the same pixels."""

from collections.abc import Sequence

import torch

from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor
from neuro_perception.training.examples import Batch
from neuro_perception.training.network import HEAD, DepthNetwork
from neuro_perception.training.objective import score


def compare(
    network: DepthNetwork, graph: Graph, images: Sequence[Batch]
) -> dict[str, dict[str, float]]:
    """Errors of the planar fill, of the float network, and of the graph on the real kernels."""
    _, rows, columns, _ = images[0].features.shape
    session = CpuSession(graph, rows, columns, Processor())

    def on_kernels(features: torch.Tensor) -> torch.Tensor:
        session.inputs["features"][...] = features[0].numpy()
        session.run()
        return torch.from_numpy(session.outputs["head"])[None] * HEAD.scale

    return {
        "planar fill": score(None, images)._asdict(),
        "float": score(network.eval(), images)._asdict(),
        "int8": score(on_kernels, images)._asdict(),
    }
