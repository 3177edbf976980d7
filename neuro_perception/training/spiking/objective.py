"""What a gesture network is scored on while it learns."""

import torch
from torch import Tensor
from torch.nn import functional

_TELLING = 4  # The best, or worst, steps of a clip, which decide what is reported.


def votes(logits: Tensor, steps: int) -> Tensor:
    """The mean of the last `steps` logits, at each step from which there are so many."""
    return functional.avg_pool1d(logits.transpose(1, 2), steps, 1).transpose(1, 2)


def sustained_loss(vote: Tensor, due: Tensor, steps: int) -> Tensor:
    """A gesture has to win in so many of the steps in which it is due, whichever they are."""
    log_p = functional.log_softmax(vote, dim=2)
    best = log_p.masked_fill(~due, -1e4).topk(steps, dim=1).values.mean(dim=1)
    return -(best * (due.sum(dim=1) >= steps)).sum() / len(vote)


def streaming_loss(
    vote: Tensor, allowed: Tensor, due: Tensor, early: bool, miss_weight: float = 1.0
) -> Tensor:
    """Wrong answers cost at every step and most at the worst; a gesture has to win at some step.

    With `early`, it also has to win from the moment that it is unmistakable.
    """
    log_p = functional.log_softmax(vote, dim=2)
    harmless = allowed.clone()
    harmless[..., 0] = True
    wrong = -log_p.masked_fill(~harmless, -1e4).logsumexp(dim=2)
    loss = wrong.mean() + 0.5 * wrong.topk(_TELLING, dim=1).values.mean()
    loss = loss + 0.3 * miss_weight * sustained_loss(vote, due, _TELLING)
    if early:
        certain = due & ~allowed[..., :1]
        mean = (log_p * certain).sum(dim=1) / certain.sum(dim=1).clamp(min=8)
        loss = loss - 0.4 * miss_weight * mean.sum() / len(vote)
    return loss


def final_loss(logits: Tensor, labels: Tensor, early: bool) -> Tensor:
    """For clips of one label: the mean logit at the last step, or with `early` at every step."""
    means = (
        logits.cumsum(dim=1) / torch.arange(1, logits.shape[1] + 1, device=logits.device)[:, None]
    )
    scored = means[:, logits.shape[1] // 6 :] if early else means[:, -1:]
    targets = labels[:, None].expand(-1, scored.shape[1])
    return functional.cross_entropy(scored.transpose(1, 2), targets, label_smoothing=0.05)
