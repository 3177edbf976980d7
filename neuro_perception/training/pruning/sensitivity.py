"""What each unit's pruning costs and saves by itself, and the order of cuts that follows."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from neuro_perception.training.pruning.surgery import Plan, Surgeon
from neuro_perception.training.pruning.trials import Trials

STAGE = 0.05  # Of all weights, between two rounds of fine-tuning.
_LEVELS = 4  # Measured for each unit. The others are interpolated.
_LEAST_LOSS = 0.5  # At a ratio of 1. It breaks ties among cuts that measure as harmless.
_MENDABLE = 10  # Fine-tuning mends small losses better than large ones, which count squared.


class Sensitivity(NamedTuple):
    """One unit cut by one ratio."""

    unit: str
    ratio: float
    sparsity: float
    loss: float
    milliseconds: float


def measure_sensitivity(surgeon: Surgeon, trials: Trials) -> list[Sensitivity]:
    """By unit, then by ratio."""
    cuts = [
        (unit, ratios[index])
        for unit, ratios in surgeon.ratios.items()
        for index in np.unique(np.linspace(0, len(ratios) - 1, _LEVELS + 1).round().astype(int))[1:]
    ]
    return [
        Sensitivity(unit, ratio, surgeon.sparsity({unit: ratio}), *trials({unit: ratio}))
        for unit, ratio in tqdm(cuts, "sensitivity", disable=None)
    ]


def cheapest_first(
    surgeon: Surgeon, rows: list[Sensitivity], whole_ms: float | None
) -> list[tuple[str, float]]:
    """Every cut, by loss for each weight saved; or with `whole_ms`, for each millisecond."""
    cuts = []
    for unit, ratios in surgeon.ratios.items():
        own = [row for row in rows if row.unit == unit]
        losses = np.maximum.accumulate([0, *(row.loss for row in own)])
        losses = np.interp(ratios, [0, *(row.ratio for row in own)], losses)
        losses += np.square(losses) / _MENDABLE + _LEAST_LOSS * np.square(ratios)
        # The deepest cut is timed best, and the saving is close to proportional.
        saving = (
            max(whole_ms - own[-1].milliseconds, whole_ms / 500) if whole_ms else own[-1].sparsity
        )
        prices = np.maximum.accumulate(np.diff(losses) / np.diff(ratios) * own[-1].ratio / saving)
        cuts += [(price, ratio, unit) for price, ratio in zip(prices, ratios[1:], strict=True)]
    return [(unit, ratio) for _, ratio, unit in sorted(cuts)]


def plans_along(cuts: list[tuple[str, float]], start: Plan) -> list[Plan]:
    """`start`, then the plan after each cut."""
    return list(
        itertools.accumulate(cuts, lambda plan, cut: {**plan, cut[0]: cut[1]}, initial=start)
    )


def stages(surgeon: Surgeon, cuts: list[tuple[str, float]], goal: Plan) -> Iterator[Plan]:
    """Plans on the way to `goal`, each 5% on, or more where a single cut is larger."""
    plans = plans_along([cut for cut in cuts if cut[1] <= goal.get(cut[0], 0)], {})[1:]
    reached = 0.0
    for plan, following in zip(plans, [*plans[1:], None], strict=False):
        if following is None or surgeon.sparsity(following) > reached + STAGE + 1e-9:
            reached = surgeon.sparsity(plan)
            yield plan
