"""Torch's Muon optimiser, in float32."""

from typing import Any

import torch


class Muon(torch.optim.Muon):
    """Torch orthogonalises in bfloat16, which is ten times slower on a CPU that emulates it."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Nesterov momentum, made orthogonal, with the size that AdamW's updates have."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
                mean.lerp_(weight.grad, 1 - group["momentum"])
                update = _orthogonalised(weight.grad.lerp(mean, group["momentum"]), group)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=0.2 * group["lr"] * max(weight.shape) ** 0.5)


def _orthogonalised(matrix: torch.Tensor, group: dict[str, Any]) -> torch.Tensor:
    """By Newton-Schulz iteration."""
    a, b, c = group["ns_coefficients"]
    is_tall = len(matrix) > matrix.shape[1]
    x: torch.Tensor = (matrix.T if is_tall else matrix) / matrix.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x.T if is_tall else x
