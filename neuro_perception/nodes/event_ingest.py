"""The `event_ingest` node: a driver's packets or a recording in, filtered events out."""

import sys
from functools import partial
from typing import Any, ClassVar

from rclpy.node import Node

from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.input_topic import AWAITING_BAG
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.config import EventNodeConfig
from neuro_perception.nodes.events.loop import EventLoop, StageNode
from neuro_perception.nodes.events.sources import QUEUE, FileSource, installed_types


class IngestNode(StageNode):
    PREFIX = "events"
    HISTORY: ClassVar = {"events/filtered": QUEUE}

    def __init__(self, node: Node, loop: EventLoop) -> None:
        installed_types()
        super().__init__(node, loop)
        self._config = parameters.declare_settings(node, IngestConfig)
        self.stages.ingest = self._ingest = EventIngest(self._config, self.stages.tally)
        try:
            self._open(loop.config)
        except InputError as error:
            self.diagnostics.hold("file", str(error))

    def reconfigure(self, changes: list[Any]) -> None:
        config = parameters.with_parameters(self._config, changes)
        ingest = self._ingest.reconfigured(config)
        if any(change.name.startswith("file") for change in changes):
            self._open(parameters.with_parameters(self.loop.config, changes))
        with self.loop.lock:
            self._config = config
            self.stages.ingest = self._ingest = ingest

    def figures(self) -> tuple[str, dict[str, str]]:
        loop, topic, noise = self.loop, self.loop.topic, self._ingest.noise_report()
        if not loop.config.file and topic.is_silent:
            if topic.input.awaits_bag():
                self.diagnostics.remark(AWAITING_BAG)
            else:
                self.diagnostics.loss(f"no event packets: {topic.input.why_silent()}")
        values = loop.statistics.report(noise, self.diagnostics) | {
            "longest_batch_ms": f"{1000 * loop.longest_pass_s:.2f}",
            "source": loop.config.file or topic.input.topic,
            "encoding": topic.encoding,
            "sensor_size": "x".join(map(str, self._ingest.sensor_size or ())),
        }
        loop.longest_pass_s = 0.0
        state = "filtering events" if noise and noise.calibrated else "calibrating"
        return loop.file.state if loop.file else state, values

    def _open(self, config: EventNodeConfig) -> None:
        tally = self.stages.tally
        self.loop.file = FileSource(config, self.diagnostics, tally) if config.file else None
        self.diagnostics.hold("file", "")


def main() -> int:
    return run_node("event_ingest", partial(EventLoop, [IngestNode]))


if __name__ == "__main__":
    sys.exit(main())
