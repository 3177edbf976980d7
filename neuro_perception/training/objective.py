"""The blend in torch, at the truth pixels only, and the loss and scores on it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch.nn import functional

from neuro_perception.depth.completion.reference.blend import (
    CODES_PER_OCTAVE,
    CODES_PER_UNIT_FACTOR,
    SKY_POWER,
)
from neuro_perception.depth.completion.stages import CANDIDATES
from neuro_perception.training.examples import Batch

TOLERANCE = 0.1  # Confidence is the chance of a relative error below this.
_STREET_M = 12.0
_SKY_LOG_ODDS = 1.2  # A pixel is left empty when these are the odds of sky against a surface.


class Scores(NamedTuple):
    """Means over images, in millimetres and percent."""

    rmse: float
    mae: float
    off: float


def predict(head: torch.Tensor, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Depth and confidence, as `depth.reference.blend` computes them from whole codes."""
    _, rows, columns, channels = head.shape
    image, y, x = batch.pixels.T
    half_y = torch.stack([y // 2, ((y + 1) // 2).clamp(max=2 * rows - 1)])[:, None]
    half_x = torch.stack([x // 2, ((x + 1) // 2).clamp(max=2 * columns - 1)])[None]
    cell = (image * rows + half_y // 2) * columns + half_x // 2
    index = (4 * cell + 2 * (half_y % 2) + half_x % 2).flatten()
    by_half_pixel = head.reshape(-1, channels // 4, 4).transpose(1, 2).reshape(-1, channels // 4)
    corners = by_half_pixel.index_select(0, index).reshape(4, len(y), -1).float()
    logits, factor, odds = torch.split(corners, [CANDIDATES, 1, 1], dim=-1)
    powers, odds = _power_of_two(logits), _power_of_two(odds[..., 0])
    factor = 1 + factor[..., 0] * (CODES_PER_OCTAVE / CODES_PER_UNIT_FACTOR)
    depth = (powers * batch.candidates).sum(-1) * factor / powers.sum(-1)
    return depth.mean(0), (odds / (1 + odds)).mean(0)


def loss(
    head: torch.Tensor, batch: Batch, rmse_weight: float, has_sky: bool = True
) -> torch.Tensor:
    """Each image's MAE and RMSE, a relative error for near things, confidence, and the sky."""
    depth, confidence = predict(head, batch)
    error, image = (depth - batch.truth).abs(), batch.pixels[:, 0]
    relative = error / batch.truth

    def by_image(values: torch.Tensor) -> torch.Tensor:
        return values.new_zeros(len(head)).index_add(0, image, values) / image.bincount()

    # A room's errors are centimetres, and would count for nothing beside a street's.
    weight = (_STREET_M / by_image(batch.truth)).clamp(1, 3)
    metres = by_image(error) + rmse_weight * (by_image(error.square()) + 1e-6).sqrt()
    right = (relative < TOLERANCE).float()
    return (
        (weight * metres).mean()
        + 4 * (depth / batch.truth).log().abs().mean()
        + functional.binary_cross_entropy(confidence.nan_to_num(), right)
        + (_sky_loss(head, batch) if has_sky else 0)
    )


def _sky_loss(head: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The blend ignores the sum of the candidates' powers, which so tells the odds of sky."""
    surfaces = batch.pixels[::3]  # Few are in doubt, and they cost as much as the depth's loss.
    image, y, x = torch.cat([surfaces, batch.sky]).T
    quarters = head.reshape(*head.shape[:-1], -1, 4)
    logits = quarters[image, y // 4, x // 4, :CANDIDATES, y & 2 | x >> 1 & 1]
    log_odds = 2 * (_power_of_two(logits.float()).sum(-1) / SKY_POWER).log() - _SKY_LOG_ODDS
    on_surface = functional.softplus(-log_odds[: len(surfaces)]).sum() * 3
    in_sky = functional.softplus(log_odds[len(surfaces) :]).sum()
    return (on_surface + in_sky) / len(batch.pixels)


def score(
    network: Callable[[torch.Tensor], torch.Tensor] | None, images: Sequence[Batch]
) -> Scores:
    """A network's errors, or with None those of planar interpolation."""
    rows = []
    with torch.no_grad():
        for one in images:
            depth = predict(network(one.features), one)[0] if network else one.candidates[:, 0]
            error = (depth - one.truth).abs()
            off = (error > TOLERANCE * one.truth).float().mean()
            rows.append([1e3 * error.square().mean().sqrt(), 1e3 * error.mean(), 100 * off])
    return Scores(*torch.tensor(rows).mean(0).tolist())


def _power_of_two(x: torch.Tensor) -> torch.Tensor:
    whole = x.detach().floor()
    return whole.exp2() * (x + (1 - whole))
