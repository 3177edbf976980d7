"""One step of magnitude pruning over a million weights, beside sorting and torch's own."""

import numpy as np
import torch
from torch.nn.utils import prune

from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.runtime.packing import SPARSE_BLOCK
from neuro_perception.training.pruning.magnitude import zero_blocks, zero_weights


def by_sorting(weights: np.ndarray, ratio: float) -> None:
    sizes = np.abs(weights)
    weights *= sizes > np.sort(sizes, axis=None)[round(ratio * sizes.size) - 1]


def by_torch(weights: np.ndarray, ratio: float) -> None:
    tensor = torch.from_numpy(weights)
    tensor *= prune.L1Unstructured(ratio).compute_mask(tensor, torch.ones_like(tensor))


def main() -> None:
    torch.set_num_threads(1)
    methods = {
        "weights": zero_weights,
        "blocks": lambda weights, ratio: zero_blocks(weights, ratio, SPARSE_BLOCK),
        "numpy's sort": by_sorting,
        "torch.nn.utils.prune": by_torch,
    }
    given = np.random.default_rng(0).standard_normal((336, 9, 332), np.float32)
    for before, after in ((0, 0.05), (0.45, 0.5), (0.65, 0.7)):
        zero_weights(given, before)
        calls = [lambda cut=cut, to=after: cut(given.copy(), to) for cut in methods.values()]
        times = zip(methods, time_in_turns(calls, 20, "pruning"), strict=True)
        print(
            f"{before:.0%} to {after:.0%}:", ", ".join(f"{n} {t.median:.1f} ms" for n, t in times)
        )


if __name__ == "__main__":
    main()
