"""What `gesture` and `motion` share: they take filtered events, from a topic or by hand."""

import abc
import threading
from collections.abc import Sequence
from typing import Any

from rclpy.node import Node

from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.diagnostics import Diagnostics
from neuro_perception.nodes.common.timers import GRAPH_PERIOD_S, REPORT_PERIOD_S, every
from neuro_perception.nodes.config import WorkerConfig
from neuro_perception.nodes.events.silence import FLUSH_S, Silence
from neuro_perception.nodes.events.sources import TopicSource
from neuro_perception.nodes.events.worker import EventWorker
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard, cause_of
from neuro_perception.sensors.events import (
    DAMAGE,
    EventBatch,
    Tally,
    describe_damage,
    join_batches,
)

# A silence is taken for a still scene once it outlasts the recent batches, within these bounds.
_PATIENCE_S = 0.015, 0.15


class Sense(abc.ABC):
    """A pipeline and its topics. The lock keeps the executor's thread and the worker apart."""

    def __init__(self, node: Node) -> None:
        self.node, self.board, self.frame_id = node, ProblemBoard(), ""
        self.lock, self.publishers = threading.Lock(), dict[str, Any]()
        self._diagnostics = Diagnostics(node, self.board)
        self._last_us, self._span_s, self._silence = 0, 0.0, Silence(node.get_clock())
        every(node, REPORT_PERIOD_S, self._report)

    def take(self, batches: Sequence[EventBatch], frame_id: str, is_behind: bool) -> None:
        """Call this at every pass, with events or without."""
        batches = [batch for batch in batches if len(batch.events)]
        silence_s = self._silence.measure_s(bool(batches))
        hurry = is_behind and not self._silence.is_simulated  # So a bag always gives the same.
        try:
            with self.lock:
                self.frame_id = frame_id
                self.listen()
                for batch in batches:
                    self._last_us = int(batch.events["t"][-1])
                    span_s = (self._last_us - int(batch.events["t"][0])) / 1e6
                    self._span_s = max(0.9 * self._span_s, min(span_s, _PATIENCE_S[1]))
                    self.process(batch, hurry)
                patience_s = min(max(1.5 * self._span_s, _PATIENCE_S[0]), _PATIENCE_S[1])
                if silence_s > patience_s:
                    self.advance(self._last_us + round(1e6 * min(silence_s - patience_s, FLUSH_S)))
        except Exception as error:  # It must not stop the other nodes of its process.
            self.board.mention(
                "batch", Problem(Level.ERROR, f"events were dropped: {cause_of(error)}")
            )

    def is_wanted(self, name: str) -> bool:
        """A message is built only if it has a subscriber."""
        return name in self.publishers and self.publishers[name].get_subscription_count() > 0

    def listen(self) -> None:  # noqa: B027
        """Take any other inputs."""

    @abc.abstractmethod
    def process(self, batch: EventBatch, hurry: bool) -> None: ...

    @abc.abstractmethod
    def advance(self, time_us: int) -> None: ...

    @abc.abstractmethod
    def reconfigure(self, changes: list[Any]) -> None:
        """Take up changed parameters, or raise and change nothing."""

    @abc.abstractmethod
    def figures(self) -> tuple[str, dict[str, str]]:
        """The state and the values for `/diagnostics`."""

    def _report(self) -> None:
        with self.lock:
            state, values = self.figures()
        values["subscribed"] = " ".join(name for name in self.publishers if self.is_wanted(name))
        self._diagnostics.publish(state, self.frame_id, values)


class Alone:
    """Runs a sense in a process of its own, on the `events/filtered` topic."""

    def __init__(self, kind: type[Sense], node: Node) -> None:
        config = parameters.declare_settings(node, WorkerConfig)
        self._sense, self._tally = kind(node), Tally(dict.fromkeys(DAMAGE, 0))
        parameters.warn_of_unknown_parameters(node)
        self._source = TopicSource(node, self._sense.board, self._tally, "events/filtered")
        self._reported = Tally()
        every(node, GRAPH_PERIOD_S, self._keep_house)
        self._worker = EventWorker(config, self._sense.board, self._work)
        self.close = self._worker.close
        parameters.on_change(node, self._reconfigure)

    def _work(self, is_behind: bool) -> bool:
        batches = join_batches(list(self._source.batches()))
        self._sense.take(batches, self._source.frame_id, is_behind)
        return False

    def _reconfigure(self, changes: list[Any]) -> None:
        config = parameters.with_parameters(self._worker.config, changes)
        self._sense.reconfigure(changes)
        self._worker.config = config

    def _keep_house(self) -> None:
        self._source.input.follow_graph()
        # A still scene sends nothing, so only a missing publisher is a fault.
        board = self._sense.board
        if not self._source.input.has_publisher:
            board.mention("input", Problem(Level.ERROR, self._source.input.why_silent()))
        counts = Tally({key: self._tally[key] for key in DAMAGE})
        for index, text in enumerate(describe_damage(counts - self._reported)):
            board.mention(f"data {index}", Problem(Level.WARN, text))
        self._reported = counts
