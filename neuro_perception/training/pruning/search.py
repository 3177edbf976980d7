"""A genetic search (NSGA-II) for the plans with the least loss for their time."""

from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.config import Config
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.pm import PM
from pymoo.operators.repair.rounding import RoundingRepair
from tqdm import trange

from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.pruning.surgery import Plan, Surgeon
from neuro_perception.training.pruning.trials import Trial, Trials

Tried = list[tuple[Plan, Trial]]


def search(
    surgeon: Surgeon, trials: Trials, seeds: list[Plan], config: PruningConfig, fixed: Plan
) -> Tried:
    """Every plan that was tried. A rerun breeds the same ones, and so finds them in `trials`."""
    Config.warnings["not_compiled"] = False
    units = {name: ratios for name, ratios in surgeon.ratios.items() if name not in fixed}
    if not units:
        return [(fixed, trials(fixed))]
    picks = np.linspace(0, len(seeds) - 1, config.population).round().astype(int)
    first = [[units[name].index(seeds[i].get(name, 0)) for name in units] for i in np.unique(picks)]
    algorithm = NSGA2(
        config.population,
        sampling=np.array(first),
        crossover=UniformCrossover(),
        mutation=PM(prob=1.0, eta=1.0, vtype=float, repair=RoundingRepair()),
    )
    highest = np.array([len(ratios) - 1 for ratios in units.values()])
    problem = Problem(n_var=len(units), n_obj=2, xl=0, xu=highest, vtype=int)
    algorithm.setup(problem, termination=("n_gen", config.generations + 2), seed=config.seed)
    tried: Tried = []

    def judge(genes: Any) -> Trial:
        plan = {name: units[name][int(gene)] for name, gene in zip(units, genes, strict=True)}
        plan |= fixed
        tried.append((plan, trials(plan)))
        return tried[-1][1]

    for _ in trange(
        config.generations + 1, desc="searching", disable=None
    ):  # The first is the seeds.
        if (children := algorithm.ask()) is None:  # It can breed nothing new.
            break
        children.set("F", np.array([judge(genes) for genes in children.get("X")]))
        algorithm.tell(infills=children)
    return tried


def front(tried: Tried) -> Tried:
    """The plans that no other beats in both loss and time, slowest first."""
    best: Tried = []
    for plan, trial in sorted(tried, key=lambda pair: pair[1][::-1]):
        if not best or trial.loss < best[-1][1].loss:
            best.append((plan, trial))
    return best[::-1]
