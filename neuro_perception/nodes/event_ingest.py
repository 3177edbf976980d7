"""The `event_ingest` node: a driver's packets or a recording in, filtered events out."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rclpy.node import Node

from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.diagnostics import Diagnostics
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.common.timers import GRAPH_PERIOD_S, REPORT_PERIOD_S, every
from neuro_perception.nodes.config import EventNodeConfig
from neuro_perception.nodes.event_outputs import EventOutputs
from neuro_perception.nodes.events.sources import FileSource, TopicSource
from neuro_perception.nodes.events.statistics import EventStatistics
from neuro_perception.nodes.events.worker import EventWorker
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard
from neuro_perception.nodes.sense import Sense
from neuro_perception.sensors.events import EventBatch, in_portions

_PORTION = 1 << 15  # Events. A backlog is filtered in parts that stay in the cache.


class EventIngestNode:
    """A worker takes, filters and publishes events. The executor's thread only keeps house.

    `senses` are nodes in the same process, which are handed the filtered events themselves.
    """

    def __init__(self, node: Node, senses: Sequence[Sense] = ()) -> None:
        self._senses = senses
        self._node, self._board, self._statistics = node, ProblemBoard(), EventStatistics()
        self._config = parameters.declare_settings(node, EventNodeConfig)
        self._ingest_config = parameters.declare_settings(node, IngestConfig)
        parameters.warn_of_unknown_parameters(node, *(sense.node for sense in senses))
        self._ingest = EventIngest(self._ingest_config, self._statistics.tally)
        self._outputs, self._diagnostics = EventOutputs(node), Diagnostics(node, self._board)
        self._topic = TopicSource(node, self._board, self._statistics.tally)
        self._file: FileSource | None = None
        try:
            self._open(self._config)
        except InputError as error:
            self._board.set("file", Problem(Level.ERROR, str(error)))
        parameters.on_change(node, self._reconfigure)

        every(node, GRAPH_PERIOD_S, self._topic.input.follow_graph)
        every(node, REPORT_PERIOD_S, self._report)
        self._worker = EventWorker(self._config, self._board, self._pass_events_on)
        self.close = self._worker.close

    def _open(self, config: EventNodeConfig) -> None:
        self._file = (
            FileSource(config, self._board, self._statistics.tally) if config.file else None
        )
        self._board.set("file", None)

    def _reconfigure(self, changes: list[Any]) -> None:
        config = parameters.with_parameters(self._config, changes)
        ingest_config = parameters.with_parameters(self._ingest_config, changes)
        ingest = self._ingest.reconfigured(ingest_config)
        if any(change.name.startswith("file") for change in changes):
            self._open(config)
        self._config, self._ingest_config, self._ingest = config, ingest_config, ingest
        self._worker.config = config

    def _pass_events_on(self, is_behind: bool) -> bool:
        file, is_wanted = self._file, self._senses or self._outputs.subscribed()
        clock = self._node.get_clock()
        batches: Iterable[EventBatch] = ()
        if not self._config.file:
            batches = self._topic.batches()
        elif file and is_wanted:
            batches = file.batches(clock.now().nanoseconds // 1000)
        hurry = is_behind and not (self._config.file or clock.ros_time_is_active)
        filtered = [self._ingest.process(each, hurry) for each in in_portions(batches, _PORTION)]
        frame_id = self._config.frame_id or self._topic.frame_id or "event_camera"
        is_flat_out = bool(file and file.is_flat_out and is_wanted)
        for sense in self._senses:
            sense.take(filtered, frame_id, is_behind and not is_flat_out)
        for batch in filtered:
            self._outputs.publish(batch, frame_id)
        self._outputs.show_preview(frame_id, self._config.preview_hz)
        return is_flat_out

    def _report(self) -> None:
        if not self._config.file and (silence := self._topic.silence()):
            self._board.mention("input", silence)
        noise = self._ingest.noise_report()
        values, troubles = self._statistics.report(noise)
        for index, text in enumerate(troubles):
            self._board.mention(f"data {index}", Problem(Level.WARN, text))
        values |= {
            "longest_batch_ms": f"{1000 * self._worker.take_longest_pass_s():.2f}",
            "source": self._config.file or self._topic.input.topic,
            "encoding": self._topic.encoding,
            "sensor_size": "x".join(map(str, self._ingest.sensor_size or ())),
            "subscribed": " ".join(self._outputs.subscribed()),
        }
        state = "filtering events" if noise and noise.calibrated else "calibrating"
        self._diagnostics.publish(
            self._file.state if self._file else state, self._topic.frame_id, values
        )


def main() -> int:
    return run_node("event_ingest", EventIngestNode)


if __name__ == "__main__":
    sys.exit(main())
