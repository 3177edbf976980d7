"""Decides whether the board serves: leaves it at the first fault, and returns when it is steady."""

import dataclasses
import itertools
import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from neuro_perception.offload.link.config import FallbackConfig
from neuro_perception.offload.link.judge import Case, Judge
from neuro_perception.offload.link.task import Arrays, Board, LinkError, Network, Task

PROBE_PERIOD_S = 0.1
MAX_PROBE_PERIOD_S = 1.0  # After failures, the period doubles up to this.
MIN_PROBES = 3  # In a row, however short the span.
LATE_PROBE_COST_S = 0.5  # Not all of the proof: probes compete with the fall-back for the CPU.
PROBE_TIMEOUT_S = 2.0  # Longer than a deadline: there may be a model to upload and compile.
RELAPSE_SPANS = 2  # A board that fails within this many times steady_s must prove twice as long,
MAX_SPANS = 8  # up to this many.
WRONG = "the board's answer differs from the CPU's"


class BoardState(NamedTuple):
    """Whether the board serves, and why."""

    is_serving: bool
    reason: str


_UNTRIED = BoardState(False, "no depth has been asked for yet")


class Supervisor:
    """Stands between any number of threads and a board, for one network.

    With `waits_for_checks`, a sampled answer is held back until the CPU has confirmed it. With
    `is_trusted`, the board serves from the first task, unproved. `on_change` must not block.
    """

    def __init__(
        self,
        accelerator: Board,
        network: Network,
        config: FallbackConfig,
        *,
        waits_for_checks: bool,
        is_trusted: bool = False,
        on_change: Callable[[BoardState], None] = lambda _: None,
    ) -> None:
        self.accelerator, self.network, self._config = accelerator, network, config
        self._waits_for_checks, self._on_change = waits_for_checks, on_change
        self.state = BoardState(True, "") if is_trusted else _UNTRIED
        self.counts = dict.fromkeys(("board_answers", "checked_answers", "fallbacks"), 0)
        self._judge = Judge(network)
        self._changed = threading.Condition()
        self._expected: tuple[tuple[int, int], range] | None = None
        self._thread: threading.Thread | None = None
        self._probes: list[Case] = []
        self._missed: list[Case] = []  # The last real task that it got wrong: a probe from then on.
        self._unchecked: Case | None = None
        self._until_check, self._spans, self._serving_since = 0, 1, -math.inf
        self._is_closed = False

    def expect(self, size: tuple[int, int], rows: range) -> None:
        """Tell of a task that the board did not do, so that probes are as much work."""
        with self._changed:
            if self.state == _UNTRIED:
                self._announce(False, "the board has yet to prove steady")
            self._expected = size, range(size[0])[rows.start : rows.stop] or range(size[0])
            self._wake()

    def run(self, task: Task) -> Arrays:
        """The board's answer. After `LinkError`, the caller falls back."""
        try:
            answer = self.accelerator.run(task, self._config.deadline_s)
            self._sample(Case(task, answer))
        except LinkError as error:
            self._leave(str(error))
            raise
        with self._changed:
            if not self.state.is_serving:  # It has failed another task meanwhile.
                raise LinkError(self.state.reason)
            self.counts["board_answers"] += 1
        return answer

    def close(self) -> None:
        """Probing ends, and `on_change` is not called again."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _sample(self, case: Case) -> None:
        with self._changed:
            self._until_check -= 1
            if self._until_check > 0:
                return
            self._until_check = self._config.check_every
        inputs = {name: values.copy() for name, values in case.task.inputs.items()}
        case = Case(dataclasses.replace(case.task, inputs=inputs), case.answer)
        if self._waits_for_checks:
            self._check(case)
        else:
            with self._changed:
                self._unchecked = case
                self._wake()

    def _wake(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, name="supervisor", daemon=True)
            self._thread.start()
        self._changed.notify()

    def _check(self, case: Case) -> None:
        right = self._judge.solved(case.task)
        with self._changed:
            self.counts["checked_answers"] += 1
        if not right.agrees_with(case.answer):
            self._missed = [right]
            raise LinkError(WRONG)

    def _leave(self, reason: str) -> None:
        with self._changed:
            if self.state.is_serving:
                served_s = time.monotonic() - self._serving_since
                is_relapse = served_s < RELAPSE_SPANS * self._config.steady_s
                self._spans = min(2 * self._spans, MAX_SPANS) if is_relapse else 1
                self.counts["fallbacks"] += 1
                self._announce(False, reason)
                self._changed.notify()

    def _announce(self, is_serving: bool, reason: str) -> None:
        with self._changed:
            if (state := BoardState(is_serving, reason)) != self.state:
                self.state = state
                if not self._is_closed:
                    self._on_change(state)

    def _watch(self) -> None:
        """The thread: checks samples while the board serves, and probes it while it does not."""

        def has_work() -> bool:
            needs_proof = self._expected is not None and not self.state.is_serving
            return self._is_closed or needs_proof or self._unchecked is not None

        while not self._is_closed:
            with self._changed:
                self._changed.wait_for(has_work)
                case, self._unchecked = self._unchecked, None
            try:
                if case:
                    self._check(case)
                elif not self._is_closed:
                    self._prove()
            except LinkError as error:
                self._leave(str(error))
            except MemoryError:
                self._announce(False, "the CPU lacks the memory to check the board's answers")
                self._pause(MAX_PROBE_PERIOD_S)

    def _prove(self) -> None:
        """Returns once the probes over a span have all been right, and nearly all in time."""
        passed, proved_s, period_s = 0, 0.0, PROBE_PERIOD_S
        deadline_s, numbers = self._config.deadline_s, itertools.count()
        while passed < MIN_PROBES or proved_s < self._spans * self._config.steady_s:
            if not self._pause(period_s):
                return
            try:
                took_s = self._probe(next(numbers))
            except LinkError as error:
                passed, proved_s, period_s = 0, 0.0, min(2 * period_s, MAX_PROBE_PERIOD_S)
                self._announce(False, str(error))
                continue
            period_s = PROBE_PERIOD_S
            if took_s <= deadline_s:
                passed, proved_s = passed + 1, proved_s + period_s + took_s
            else:
                passed, proved_s = 0, max(proved_s - LATE_PROBE_COST_S, 0.0)
                self._announce(
                    False, f"the board answers, but not within {deadline_s * 1e3:.0f} ms"
                )
        with self._changed:
            self._until_check, self._serving_since = 0, time.monotonic()
            self._announce(True, "the board has proved steady")

    def _probe(self, number: int) -> float:
        """The seconds that a right answer took."""
        assert self._expected is not None
        size, rows = self._expected
        if not self._probes or self._probes[0].task.size != size:
            self._probes = list(self._judge.probes(size))
        cases = [case.within(rows) for case in self._probes]
        cases += [case for case in self._missed if case.task.size == size]
        case, start = cases[number % len(cases)], time.monotonic()
        answer = self.accelerator.run(case.task, max(self._config.deadline_s, PROBE_TIMEOUT_S))
        took_s = time.monotonic() - start
        if not case.agrees_with(answer):
            raise LinkError(WRONG)
        return took_s

    def _pause(self, seconds: float) -> bool:
        """Returns whether to go on."""
        with self._changed:
            return not self._changed.wait_for(lambda: self._is_closed, seconds)
