"""The two recipes that train DepthNet in float."""

from pathlib import Path

import torch
from torch.nn import functional

from neuro_perception.depth.completion.depthnet.network import (
    TOLERANCE,
    confidence_from,
    depth_from,
)
from neuro_perception.training.depthnet.config import DepthNetConfig
from neuro_perception.training.depthnet.data import Batch, Source, make_batch
from neuro_perception.training.depthnet.network import DepthNet
from neuro_perception.training.loop import Run, trapezium

_CONFIDENCE_WEIGHT = 0.05  # It shares no weights with the depth, only the limit on the gradient.


def fit(
    run: Run,
    network: DepthNet,
    source: Source,
    config: DepthNetConfig,
    checkpoint: Path | None = None,
    resume: bool = False,
) -> int:
    """Train, and return the steps taken. The network ends on the CPU."""
    steps = config.steps or config.epochs * -(-source.frames // (config.batch * run.processes))
    is_published = config.recipe == "published"

    def loss_at(step: int) -> torch.Tensor:
        rng, first = run.random(step), (step * run.processes + run.rank) * config.batch
        pairs = [source.pair(first + index, rng) for index in range(config.batch)]
        batch = Batch(*(each.to(run.device) for each in make_batch(pairs, config.crop, rng)))
        with run.mixed_precision():
            residual, spread = network(batch.depths)
        return loss(residual, spread, batch, is_published)

    def halved(step: int) -> float:
        return 0.5 ** (step * config.epochs // steps)

    network.to(run.device)
    rate, rate_at = config.learning_rate, halved if is_published else trapezium(steps)
    optimisers: list[torch.optim.Optimizer]
    if is_published:
        optimisers = [torch.optim.Adam(network.parameters(), rate)]
    else:
        optimisers = _short_optimisers(network, rate)
    taken = run.fit(network, optimisers, loss_at, steps, rate_at, checkpoint, resume)
    network.cpu()
    return taken


def loss(residual: torch.Tensor, spread: torch.Tensor, batch: Batch, squared: bool) -> torch.Tensor:
    """Over the pixels with truth: MSE, or MAE plus half RMSE; and the error of the confidence."""
    fill = batch.depths[:, 1:-1, 1:-1, 0]
    known = ((batch.truth > 0) & (fill > 0)).nonzero(as_tuple=True)
    truth, fill, residual = batch.truth[known], fill[known], residual[known]
    error, count = fill + residual - truth, max(len(truth), 1)
    mse = error.square().sum() / count
    confidence = confidence_from(depth_from(fill, residual.detach()), spread[known])
    right = (error.abs() < TOLERANCE * truth).float()
    # A diverged network gives NaN, which the loop reports and this function would refuse.
    doubt = functional.binary_cross_entropy(confidence.nan_to_num(0.5), right, reduction="sum")
    main = mse if squared else error.abs().sum() / count + 0.5 * (mse + 1e-6).sqrt()
    return main + _CONFIDENCE_WEIGHT * doubt / count


def _short_optimisers(network: DepthNet, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the weights that mix many channels, and Adam for the rest."""
    mixing = [weight for weight in network.weights.values() if weight.dim() == 2]
    others = [each for each in network.parameters() if all(each is not w for w in mixing)]
    return [
        torch.optim.Muon(mixing, rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(others, rate, (0.9, 0.98), fused=True),
    ]
