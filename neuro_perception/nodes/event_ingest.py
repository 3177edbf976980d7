"""The `event_ingest` node: a driver's packets or a recording in, filtered events out."""

import sys
import threading
import time
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from neuro_perception.errors import InputError
from neuro_perception.events.config import IngestConfig
from neuro_perception.events.ingest import EventIngest
from neuro_perception.nodes import parameters
from neuro_perception.nodes.config import EventNodeConfig
from neuro_perception.nodes.diagnostics import Diagnostics
from neuro_perception.nodes.event_outputs import EventOutputs
from neuro_perception.nodes.event_sources import FileSource, TopicSource
from neuro_perception.nodes.event_statistics import EventStatistics
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard, cause_of
from neuro_perception.nodes.run import run_node
from neuro_perception.sensors.events import join_batches

GRAPH_PERIOD_S = 0.5
REPORT_PERIOD_S = 1.0


class EventIngestNode:
    """A worker takes, filters and publishes events. The executor's thread only keeps house."""

    def __init__(self, node: Node) -> None:
        self._node, self._board, self._statistics = node, ProblemBoard(), EventStatistics()
        self._config = parameters.declare_settings(node, EventNodeConfig)
        self._ingest_config = parameters.declare_settings(node, IngestConfig)
        parameters.warn_of_unknown_parameters(node)
        self._ingest = EventIngest(self._ingest_config, self._statistics.tally)
        self._outputs, self._diagnostics = EventOutputs(node), Diagnostics(node, self._board)
        self._topic = TopicSource(node, self._board, self._statistics.tally)
        self._file: FileSource | None = None
        try:
            self._open(self._config)
        except InputError as error:
            self._board.set("file", Problem(Level.ERROR, str(error)))
        node.add_on_set_parameters_callback(self._on_parameters)

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time stops with its bag.
        node.create_timer(GRAPH_PERIOD_S, self._topic.input.follow_graph, clock=steady)
        node.create_timer(REPORT_PERIOD_S, self._report, clock=steady)
        self._stopping = False
        self._worker = threading.Thread(target=self._work, name="worker", daemon=True)
        self._worker.start()

    def close(self) -> None:
        self._stopping = True
        self._worker.join()

    def _open(self, config: EventNodeConfig) -> None:
        self._file = (
            FileSource(config, self._board, self._statistics.tally) if config.file else None
        )
        self._board.set("file", None)

    def _on_parameters(self, changes: list[Any]) -> Any:
        try:
            config = parameters.with_parameters(self._config, changes)
            ingest_config = parameters.with_parameters(self._ingest_config, changes)
            ingest = self._ingest.reconfigured(ingest_config)
            if any(change.name.startswith("file") for change in changes):
                self._open(config)
        except Exception as error:  # A parameter must never end the node.
            return SetParametersResult(successful=False, reason=str(error))
        self._config, self._ingest_config, self._ingest = config, ingest_config, ingest
        return SetParametersResult(successful=True)

    def _work(self) -> None:
        while not self._stopping:
            start, file = time.monotonic(), self._file
            try:
                self._pass_events_on(file)
            except Exception as error:  # Nor must one batch.
                cause = cause_of(error)
                self._board.mention("batch", Problem(Level.ERROR, f"events were dropped: {cause}"))
            busy_s = time.monotonic() - start
            self._statistics.add_pass(busy_s)
            is_hurried = file and file.is_flat_out and self._outputs.subscribed()
            time.sleep(0 if is_hurried else max(self._config.batch_period_s - busy_s, 0))

    def _pass_events_on(self, file: FileSource | None) -> None:
        if not self._config.file:
            batches = list(self._topic.batches())
        elif file and self._outputs.subscribed():
            batches = list(file.batches(self._node.get_clock().now().nanoseconds // 1000))
        else:
            return
        frame_id = self._config.frame_id or self._topic.frame_id or "event_camera"
        for batch in join_batches(batches):
            self._outputs.publish(self._ingest.process(batch), frame_id)
        self._outputs.show_preview(frame_id, self._config.preview_hz)

    def _report(self) -> None:
        if not self._config.file and (silence := self._topic.silence()):
            self._board.mention("input", silence)
        noise = self._ingest.noise_report()
        values, troubles = self._statistics.report(noise)
        for index, text in enumerate(troubles):
            self._board.mention(f"data {index}", Problem(Level.WARN, text))
        values |= {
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
