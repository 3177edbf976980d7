"""A node's problems: kept long enough to be seen on `/diagnostics`, and logged only once."""

import threading
import traceback
from enum import IntEnum
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from neuro_perception.errors import InputError, without_figures
from neuro_perception.messages.results import header, status_fields
from neuro_perception.nodes.common.publishers import filled
from neuro_perception.notes import Notes

_MAX_PROBLEMS = 20  # In one report.


class Level(IntEnum):
    """The levels of `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


class Problem(NamedTuple):
    level: Level
    text: str


def cause_of(error: Exception) -> str:
    """Bad input explains itself. Anything else is a fault of ours, and needs its traceback."""
    is_ours = not isinstance(error, InputError)
    return "".join(traceback.format_exception(error)) if is_ours else str(error)


class Diagnostics(Notes):
    """A remark is a warning and a loss an error, in the next report only. Any thread may add."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node, self._lock = node, threading.Lock()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._held: dict[str, Problem] = {}  # By source.
        self._unreported: dict[str, Problem] = {}  # By text, less the figures.
        self._logged: set[str] = set()

    def remark(self, message: str) -> None:
        self._add(Problem(Level.WARN, message))

    def remark_once(self, message: str) -> None:
        self.remark(message)

    def loss(self, message: str) -> None:
        self._add(Problem(Level.ERROR, message))

    def hold(self, source: str, text: str, level: Level = Level.ERROR) -> None:
        """A problem that lasts until its source gives another, or no text. It is never unseen."""
        with self._lock:
            self._held[source] = Problem(level, text)
        self._add(Problem(level, text))

    def publish(self, when_well: str, hardware_id: str, values: dict[str, str]) -> None:
        """Report the problems, the worst first, or else `when_well`. Only what is new is logged."""
        with self._lock:
            held = {without_figures(each.text): each for each in self._held.values() if each.text}
            kinds, self._unreported = held | self._unreported, {}
        kinds = kinds or {when_well: Problem(Level.OK, when_well)}
        log = self._node.get_logger()
        for level, text in (each for kind, each in kinds.items() if kind not in self._logged):
            if level == Level.ERROR:  # rclpy allows one severity for each line that logs.
                log.error(text)
            elif level == Level.WARN:
                log.warning(text)
            else:
                log.info(text)
        self._logged = set(kinds)
        problems = sorted(kinds.values(), key=lambda problem: -problem.level)
        name = self._node.get_fully_qualified_name().lstrip("/")
        status = status_fields(problems[0].level, name, "; ".join(p.text for p in problems), values)
        report = header(self._node.get_clock().now().nanoseconds, "")
        report["status"] = [status | {"hardware_id": hardware_id}]
        self._publisher.publish(filled(DiagnosticArray(), report))

    def _add(self, problem: Problem) -> None:
        with self._lock:
            has_room = problem.level == Level.ERROR or len(self._unreported) < _MAX_PROBLEMS
            if problem.text and has_room and len(self._unreported) < 2 * _MAX_PROBLEMS:
                self._unreported[without_figures(problem.text)] = problem
