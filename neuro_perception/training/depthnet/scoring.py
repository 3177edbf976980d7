"""KITTI's four measures, for the fill, the float network and the integer graph."""

from collections.abc import Callable, Iterable

import numpy as np
import torch

from neuro_perception.depth.completion.cpu_stages import nearest_codes
from neuro_perception.depth.completion.depthnet.network import (
    INPUT,
    depth_from,
    make_inputs,
    run_depthnet,
)
from neuro_perception.depth.completion.stages import Image
from neuro_perception.errors import InputError
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor
from neuro_perception.training.depthnet.data import Pair
from neuro_perception.training.depthnet.network import DepthNet

Method = Callable[[Image], Image]
MEASURES = "rmse", "mae", "irmse", "imae"  # In mm and 1/km.


def score(method: Method, pairs: Iterable[Pair]) -> dict[str, float]:
    """Means over images. Truth that the fill does not reach is given the median return."""
    rows = []
    for sparse, truth in pairs:
        if not (truth.any() and sparse.any()):
            continue
        depth, known = method(sparse)[truth > 0], truth[truth > 0].astype(np.float64)
        depth = np.where(depth > 0, depth, np.median(sparse[sparse > 0]))
        errors = 1e3 * np.abs([depth - known, 1 / depth - 1 / known])
        rows.append(np.c_[np.sqrt(np.mean(errors**2, axis=1)), errors.mean(axis=1)].ravel())
    if not rows:
        raise InputError("no image to score on has both returns and truth")
    return dict(zip(MEASURES, np.mean(rows, axis=0).tolist(), strict=True))


def by_fill(sparse: Image) -> Image:
    """The nearest return's depth."""
    return make_inputs(sparse)[..., 0] * np.float32(INPUT.scale)


def float_input(sparse: Image) -> torch.Tensor:
    """A whole image as the float network takes it."""
    codes = np.pad(make_inputs(sparse), ((1, 1), (1, 1), (0, 0)))
    return torch.from_numpy(codes[None] * np.float32(INPUT.scale))


def by_network(network: DepthNet) -> Method:
    """The float network's depth."""

    def method(sparse: Image) -> Image:
        depths = float_input(sparse)
        with torch.no_grad():
            fill, (residual, _) = depths[:, 1:-1, 1:-1, 0], network(depths)
        depth: Image = (depth_from(fill, residual) * (fill > 0))[0].numpy()
        return depth

    return method


def by_graph(graph: Graph, processor: Processor) -> Method:
    """The integer graph's depth, on the real kernels."""
    sessions: dict[tuple[int, ...], CpuSession] = {}

    def method(sparse: Image) -> Image:
        if sparse.shape not in sessions:
            sessions.clear()
            sessions[sparse.shape] = CpuSession(graph, len(sparse), sparse.shape[1], processor)
        return run_depthnet(graph, sessions[sparse.shape], nearest_codes(sparse, processor))[0]

    return method
