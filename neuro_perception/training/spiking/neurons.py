"""Leaky integrate-and-fire neurons for training. The threshold is 1, and the caller owns state."""

import math
from typing import Any

import torch
from torch import Tensor

FLOOR = -8.0  # Where the integer membrane saturates.
FEEDBACK_GRADIENT = 0.45  # The share let back through recurrent spikes. All of it would explode.


def arctan_slope(over: Tensor) -> Tensor:
    """What stands for a spike's gradient, at so much over the threshold."""
    return torch.reciprocal(1 + (math.pi * over).square())


class _Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, over: Tensor, surrogate: str) -> Tensor:
        ctx.save_for_backward(over)
        ctx.surrogate = surrogate
        return (over >= 0).to(over.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (over,) = ctx.saved_tensors
        if ctx.surrogate == "arctan":
            return gradient * arctan_slope(over), None
        rise = torch.sigmoid(2 * over)  # Wide, so that neurons far from firing still learn.
        return gradient * 2 * rise * (1 - rise), None


def lif_step(
    current: Tensor, membrane: Tensor, leak: Tensor, surrogate: str = "arctan", reset: str = "zero"
) -> tuple[Tensor, Tensor]:
    """The spikes, and the next membrane. No gradient flows through the reset.

    v = leak * membrane + current; spike = v >= 1; v then drops to 0, or by 1.
    """
    charged = torch.addcmul(current, leak, membrane).clamp(FLOOR, -FLOOR)
    spikes: Tensor = _Spike.apply(charged - 1, surrogate)  # type: ignore[no-untyped-call]
    fired = spikes.detach()
    return spikes, charged - fired if reset == "subtract" else charged * (1 - fired)
