"""Keeps pruned weights at zero while the others learn."""

from collections.abc import Iterable

import torch


class Zeros:
    """The weights that are exactly zero now. A tensor of nothing but zeros is only untrained."""

    def __init__(self, parameters: Iterable[torch.Tensor]) -> None:
        masks = ((each, each.detach() != 0) for each in parameters if each.dim() > 1)
        self._masks = [(each, mask) for each, mask in masks if mask.any() and not mask.all()]

    def drop_gradients(self) -> None:
        """Call before the optimiser's step."""
        for weights, mask in self._masks:
            if weights.grad is not None:
                weights.grad.mul_(mask)

    def restore(self) -> None:
        """Call after it: Muon moves weights that have no gradient."""
        for weights, mask in self._masks:
            weights.data.mul_(mask)
