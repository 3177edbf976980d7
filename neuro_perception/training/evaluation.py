"""Scores the float network and its integer graph on the same pixels."""

from collections.abc import Sequence

import torch

from neuro_perception.depth.rings import RingSweep
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor
from neuro_perception.training.examples import Batch, make_example
from neuro_perception.training.network import HEAD, DepthNetwork
from neuro_perception.training.objective import Scores, score
from neuro_perception.training.views import validation_crops


def held_out_images(sweeps: Sequence[RingSweep]) -> dict[str, list[Batch]]:
    """Views of the sweeps with half and with a quarter of their rings as the input."""
    images = {}
    for stride in (2, 4):
        examples = (make_example(*crop) for crop in validation_crops(sweeps, stride))
        if views := [example for example in examples if len(example.truth)]:
            images[f"1 ring in {stride}"] = views
    return images


def score_graph(graph: Graph, images: Sequence[Batch]) -> Scores:
    """On the real kernels."""
    _, rows, columns, _ = images[0].features.shape
    session = CpuSession(graph, rows, columns, Processor())

    def on_kernels(features: torch.Tensor) -> torch.Tensor:
        session.inputs["features"][...] = features[0].numpy()
        session.run()
        return torch.from_numpy(session.outputs["head"])[None] * HEAD.scale

    return score(on_kernels, images)


def compare(
    network: DepthNetwork, graph: Graph, images: Sequence[Batch]
) -> dict[str, dict[str, float]]:
    """Errors of the planar fill, of the float network, and of its graph."""
    return {
        "planar fill": score(None, images)._asdict(),
        "float": score(network.eval(), images)._asdict(),
        "int8": score_graph(graph, images)._asdict(),
    }
