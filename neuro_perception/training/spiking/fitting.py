"""The optimiser and its schedule, shared by every spiking recipe."""

from collections.abc import Callable

import torch
from torch import Tensor
from tqdm import trange

from neuro_perception.runtime.processes import reuse_large_blocks
from neuro_perception.training.loop import Zeros, has_bfloat16, torch_device
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.network import SpikingNetwork

_MOMENTUM = 0.9
_WARM_UP = 30
_DECAY = 0.1


def fit(
    network: SpikingNetwork,
    config: SpikingConfig,
    batch_loss: Callable[[], Tensor],
    after_step: Callable[[int], None] = lambda step: None,
) -> None:
    """The rate falls in a straight line through the float steps and the quantised ones.

    The network is on the config's device meanwhile, and ends on the CPU.
    """
    network.to(device := torch_device(config.device))
    is_mixed = has_bfloat16(device)
    reuse_large_blocks()
    torch.backends.cudnn.benchmark = True
    torch.set_num_threads(config.threads)
    torch.set_flush_denormal(True)  # Fading gradients would be slow.
    # Muon for the hidden weights learns in fewer steps than Adam, which keeps the rest.
    hidden = [layer.synapses.rows for layer in network.layers]
    others = [p for p in network.parameters() if all(p is not rows for rows in hidden)]
    adam = torch.optim.Adam([p for p in others if p.requires_grad])
    momenta = [torch.zeros_like(rows) for rows in hidden]
    sizes = [float(rows.detach().norm()) / min(rows.shape) ** 0.5 for rows in hidden]
    zeros = Zeros(hidden if network.keeps_zeros else ())
    total = config.steps + config.quantised_steps
    for step in trange(total, desc="training", disable=None):
        network.bits = config.weight_bits if step >= config.steps else None
        rate = config.learning_rate * min((step + 1) / _WARM_UP, 1) * (1 - step / total)
        network.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, is_mixed and not network.bits):
            loss = batch_loss()
        loss.backward()  # type: ignore[no-untyped-call]
        zeros.drop_gradients()
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            adam.param_groups[0]["lr"] = rate
            adam.step()
            for rows, momentum, size in zip(hidden, momenta, sizes, strict=True):
                assert rows.grad is not None
                ahead = rows.grad.lerp(momentum.lerp_(rows.grad, 1 - _MOMENTUM), _MOMENTUM)
                update = _orthogonal(ahead.bfloat16() if is_mixed else ahead)
                rows.data.mul_(1 - _DECAY * rate).sub_(update, alpha=2 * rate * size)
            zeros.restore()
        after_step(step + 1)
    network.bits = None
    network.cpu()
    torch.set_flush_denormal(False)


def _orthogonal(matrix: Tensor) -> Tensor:
    """About the nearest matrix whose singular values are all 1, by Newton and Schulz."""
    result: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = result @ result.T
        result = 3.4445 * result + (2.0315 * gram @ gram - 4.775 * gram) @ result
    return result
