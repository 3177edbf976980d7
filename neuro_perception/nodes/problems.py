"""What is wrong with a node's input: kept long enough to be seen, and logged only once."""

import threading
import traceback
from enum import IntEnum
from typing import NamedTuple

from neuro_perception.errors import InputError, without_figures


class Level(IntEnum):
    """The levels of `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


class Problem(NamedTuple):
    level: Level
    text: str

    @property
    def kind(self) -> str:
        """The text less its figures, which change from sweep to sweep."""
        return without_figures(self.text)


def cause_of(error: Exception) -> str:
    """Bad input explains itself. Anything else is a fault of ours, and needs its traceback."""
    return (
        str(error) if isinstance(error, InputError) else "".join(traceback.format_exception(error))
    )


class ProblemBoard:
    """Safe to call from two threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._standing: dict[str, Problem] = {}
        self._unreported: dict[str, Problem] = {}
        self._reported_kinds: set[str] = set()

    def set(self, source: str, problem: Problem | None) -> None:
        """Replace or clear a source's problem. A cleared one still appears in the next report."""
        with self._lock:
            if problem is None:
                self._standing.pop(source, None)
            else:
                self._standing[source] = self._unreported[source] = problem

    def mention(self, source: str, problem: Problem) -> None:
        """Put a problem into the next report only."""
        with self._lock:
            self._unreported[source] = problem

    def report(self) -> tuple[list[Problem], list[Problem]]:
        """Every problem, the worst first, and those among them that the last report lacked."""
        with self._lock:
            problems = list((self._standing | self._unreported).values())
            self._unreported.clear()
        problems.sort(key=lambda problem: -problem.level)
        new = [problem for problem in problems if problem.kind not in self._reported_kinds]
        self._reported_kinds = {problem.kind for problem in problems}
        return problems, new
