"""Chooses the layers that need 16 bits."""

import bisect
from collections.abc import Collection, Sequence

import numpy as np

from neuro_perception.depth.completion.depthnet.network import OUTPUTS
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor
from neuro_perception.training.depthnet.data import Pair
from neuro_perception.training.depthnet.network import DepthNet
from neuro_perception.training.depthnet.quantise import measure_ranges, quantise
from neuro_perception.training.depthnet.scoring import Method, by_graph, float_input, score

_RANKING_SHARE = 8  # One image in so many is enough to rank the layers.


def mixed_graph(
    network: DepthNet, samples: Sequence[Pair], cost: float, processor: Processor
) -> Graph:
    """As many int8 tensors as raise RMSE and MAE by under `cost`, the least harmful first."""
    ranges = measure_ranges(network, (float_input(sparse) for sparse, _ in samples))
    if not cost:
        return quantise(network, ranges, ())

    def method(narrow: Collection[str]) -> Method:
        return by_graph(quantise(network, ranges, narrow), processor)

    wide = method(())
    limits = {name: (1 + cost) * value for name, value in score(wide, samples).items()}
    few = [(sparse, truth > 0, wide(sparse)) for sparse, truth in samples[::_RANKING_SHARE]]

    def harm(name: str) -> float:
        narrowed = method([name])
        changes = (np.abs(narrowed(sparse) - depth)[known] for sparse, known, depth in few)
        return float(sum(np.nansum(each) for each in changes))

    def is_too_many(count: int) -> bool:
        scores = score(method(order[:count]), samples)
        return any(scores[name] > limits[name] for name in ("rmse", "mae"))

    order = sorted((each.output for each in network.layers if each.output not in OUTPUTS), key=harm)
    count = bisect.bisect_left(range(1, len(order) + 1), True, key=is_too_many)
    return quantise(network, ranges, order[:count])
