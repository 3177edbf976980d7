"""Averages a fine-tuned depth network with the one it started from, so that it forgets less."""

import torch
from torch import nn

from neuro_perception.depth.completion.stages import CANDIDATES
from neuro_perception.training.network import DepthNetwork, within_codes


def average_into(network: DepthNetwork, start: DepthNetwork, share: float) -> None:
    """`share` is that of `start`."""
    first = start.state_dict()
    with torch.no_grad():
        for name, tensor in network.state_dict().items():
            if tensor.is_floating_point():
                tensor.lerp_(first[name], share)


class SkyAndConfidence(nn.Module):
    """A change to the head that leaves depth as it is. Averaging spoils both of these outputs.

    What is added to every candidate's logit alike changes only the odds of sky.
    """

    def __init__(self, network: DepthNetwork) -> None:
        super().__init__()
        self._tensors, self._input = network.eval().tensors, network.layers[-1].input
        self._weights, self._bias = network.weights["head"].data, network.biases["head"].data
        self.change = nn.Parameter(torch.zeros(2, 4, self._weights.shape[1] + 1))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            inputs = self._tensors(features)[self._input].permute(0, 2, 3, 1)
        return within_codes(nn.functional.linear(inputs, *self._head()))

    def apply_to_network(self) -> None:
        for old, new in zip((self._weights, self._bias), self._head(), strict=True):
            old.copy_(new.detach())

    def _head(self) -> tuple[torch.Tensor, torch.Tensor]:
        sky, confidence = self.change
        rows = torch.cat([*[sky] * CANDIDATES, torch.zeros_like(sky), confidence])
        is_unpruned = (self._weights != 0).all(dim=0)
        return self._weights + rows[:, :-1] * is_unpruned, self._bias + rows[:, -1]
