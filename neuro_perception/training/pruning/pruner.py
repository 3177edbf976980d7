"""Studies a network, chooses a plan for the goal, and cuts its way there."""

import bisect
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.runtime.passes import weight_count
from neuro_perception.training.pruning import report
from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.pruning.search import front, search
from neuro_perception.training.pruning.sensitivity import (
    Sensitivity,
    cheapest_first,
    measure_sensitivity,
    plans_along,
    stages,
)
from neuro_perception.training.pruning.subject import Subject
from neuro_perception.training.pruning.surgery import Plan, Surgeon
from neuro_perception.training.pruning.trials import Trials


class Figures(NamedTuple):
    """Of an integer network."""

    weights: int
    milliseconds: float
    scores: dict[str, float]


class Pruner:
    """Its tables, plots and trials go into `folder`. `say` is told of each step."""

    def __init__(
        self, subject: Subject, config: PruningConfig, folder: Path, say: Callable[[str], None]
    ) -> None:
        self._subject, self._config, self._folder, self._say = subject, config, folder, say
        self._surgeon = Surgeon(subject, config)
        self._trials = Trials(subject, self._surgeon, config, folder / "trials.json")
        self._fixed: Plan = {}
        self.sensitivity: list[Sensitivity] = []
        self._cuts: list[tuple[str, float]] = []

    def plan(self, fixed: Plan) -> Plan:
        """Write the study, and return the plan for the goal. Units in `fixed` get that ratio."""
        subject, surgeon, config, trials = self._subject, self._surgeon, self._config, self._trials
        fixed = {name: self._nearest_ratio(name, ratio) for name, ratio in fixed.items()}
        if trials.reused:
            self._say(f"Going on from {trials.reused} trials in {self._folder}")
        self.sensitivity = measure_sensitivity(surgeon, trials)
        report.write_sensitivity(self.sensitivity, subject.loss_unit, self._folder)
        by_time = config.method != "weights" and not config.sparsity
        self._cuts = cheapest_first(surgeon, self.sensitivity, by_time * trials({}).milliseconds)
        self._cuts.sort(key=lambda cut: cut[0] not in fixed)  # An allowed loss may stop the rest.
        self._fixed = fixed
        plans = plans_along([cut for cut in self._cuts if cut[0] not in fixed], fixed)
        chosen = self._first_to_meet_goal(plans)
        if not config.generations:
            return chosen
        tried = search(surgeon, trials, plans, config, fixed)
        tried.append(({unit: chosen.get(unit, 0.0) for unit in surgeon.ratios}, trials(chosen)))
        report.write_front(tried, surgeon, subject.loss_unit, self._folder)
        # The front is in the order of time, which says nothing of sparsity.
        best = sorted(tried, key=lambda pair: pair[1].loss) if config.sparsity else front(tried)
        return self._first_to_meet_goal([plan for plan, _ in best])

    def _first_to_meet_goal(self, plans: list[Plan]) -> Plan:
        surgeon, config, trials = self._surgeon, self._config, self._trials
        if config.sparsity:
            if found := [plan for plan in plans if surgeon.sparsity(plan) >= config.sparsity]:
                return found[0]
            most = max(map(surgeon.sparsity, plans))
            raise InputError(f"at most {most:.1%} of the weights can go by {config.method}")
        if config.budget_ms:
            if (least := trials(plans[-1]).milliseconds) > config.budget_ms:
                raise InputError(f"the deepest cut by {config.method} still takes {least:.3g} ms")
            index = bisect.bisect_left(
                plans, True, key=lambda plan: trials(plan).milliseconds <= config.budget_ms
            )
            return plans[index]
        return plans[-1] if config.max_loss else self._fixed

    def prune(self, goal: Plan, out: Path) -> tuple[Figures, Figures]:
        """Write the pruned model, and return the figures before and after."""
        subject, config = self._subject, self._config
        scores = subject.scores(subject.model.graph, quick=False)
        network, reached, stage = subject.network, {}, 0
        for stage, plan in enumerate(stages(self._surgeon, self._cuts, goal), start=1):
            smaller = self._surgeon.cut(network, plan)
            subject.tune(smaller, config.stage_steps, stage)
            line = f"{self._surgeon.sparsity(plan):6.1%} of the weights removed"
            if config.max_loss:
                loss = self._loss(subject.rough_graph(smaller), scores)
                self._say(f"{line}: {loss:+.2f} {subject.loss_unit}")
                if loss > config.max_loss:
                    break
            else:
                self._say(line)
            network, reached = smaller, dict(plan)
        if unmet := [name for name, ratio in self._fixed.items() if reached.get(name, 0) < ratio]:
            raise InputError(f"the ratio for {unmet[0]} loses more than is allowed")
        if not reached:
            cause = "the first cut loses too much" if config.max_loss else "it meets the goal"
            raise InputError(f"the model is left as it is: {cause}")
        tuned = self._surgeon.cut(network, reached)
        subject.tune(tuned, config.steps, stage + 1)
        graph = subject.graph(tuned)
        if config.max_loss and self._loss(graph, scores) > config.max_loss:
            tuned, graph = network, subject.rough_graph(network)  # That one was within the goal.
        before = self._figures(subject.model.graph, scores)
        after = self._figures(graph, subject.scores(graph, quick=False))
        record = {
            "settings": dataclasses.asdict(config),
            "ratios": reached,
            "before": before._asdict(),
            "after": after._asdict(),
        }
        notes = {**subject.model.notes, "pruned": [*subject.model.notes.get("pruned", []), record]}
        subject.save(dataclasses.replace(subject.model, graph=graph, notes=notes), tuned, out)
        return before, after

    def _loss(self, graph: Any, before: dict[str, float]) -> float:
        return self._subject.loss(self._subject.scores(graph, quick=False), before)

    def _figures(self, graph: Any, scores: dict[str, float]) -> Figures:
        return Figures(weight_count(graph), self._trials.milliseconds(graph), scores)

    def _nearest_ratio(self, unit: str, ratio: float) -> float:
        if unit not in (units := self._surgeon.ratios):
            raise InputError(f"{unit!r} cannot be pruned; these can: {', '.join(units)}")
        nearest = min(units[unit], key=lambda allowed: abs(allowed - ratio))
        if ratio and not nearest:
            raise InputError(f"the least that {unit} can lose is {units[unit][1]:.2f}, not {ratio}")
        return nearest
