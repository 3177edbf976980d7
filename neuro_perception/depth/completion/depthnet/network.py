"""Runs a DepthNet graph on its input."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.depthnet.inputs import INPUT
from neuro_perception.depth.completion.stages import Image
from neuro_perception.runtime.graph import Graph, Session

PROCESSING = "depth-residual"
PROCESSING_VERSION = 1
INPUTS, OUTPUTS = ("depths",), ("residual", "spread")


def has_depthnet_ports(graph: Graph) -> bool:
    """Whether `run_depthnet` can feed this graph and read it."""
    return (
        (graph.inputs, graph.outputs) == (INPUTS, OUTPUTS)
        and graph.tensors["depths"] == INPUT
        and all(graph.shape(name, 2, 2) == (2, 2, 1) for name in OUTPUTS)
    )


def run_depthnet(
    graph: Graph,
    session: Session,
    codes: NDArray[np.int16],
    rows: range | None = None,
) -> tuple[Image, Image]:
    """Depth and confidence, NaN where there is no fill. Rows that are not asked for are stale."""
    session.inputs["depths"][...] = codes
    session.run(rows)

    def metres(name: str) -> Image:
        kind, values = graph.tensors[name], session.outputs[name][..., 0].astype(np.float32)
        return (values - np.float32(kind.zero_point)) * np.float32(kind.scale)

    fill = codes[..., 0].astype(np.float32) * np.float32(INPUT.scale)
    depth = depth_from(np.where(fill > 0, fill, np.float32("nan")), metres("residual"))
    return depth, confidence_from(depth, metres("spread"))


TOLERANCE = 0.1
_LEAST_ODDS = 0.002  # No pixel is certain.


def depth_from(fill: Any, residual: Any) -> Any:
    """Their sum, which a wild residual cannot take to the camera or behind it."""
    return (fill + residual).clip(min=fill / 16)


def confidence_from(depth: Any, spread: Any) -> Any:
    """The chance of an error below 10%. `spread` is the error in metres that has even odds."""
    ratio = spread / (TOLERANCE * depth)
    return 1 / (1 + _LEAST_ODDS + ratio * ratio)
