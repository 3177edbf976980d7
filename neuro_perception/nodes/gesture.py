"""The `gesture` node: filtered events in, one message for each gesture out."""

import sys
from functools import partial
from typing import Any, ClassVar

from rclpy.node import Node

from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser
from neuro_perception.events.pipeline import EventResult
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.events.loop import EventLoop, StageNode


class GestureNode(StageNode):
    PREFIX = "gesture"
    HISTORY: ClassVar = {"gesture": 10, "gesture/located": 10, "gesture/detections": 10}

    def __init__(self, node: Node, loop: EventLoop) -> None:
        super().__init__(node, loop)
        self.stages.notes = self.diagnostics
        self._count = 0
        self._start(parameters.declare_settings(node, GestureConfig))

    def hear(self, result: EventResult) -> None:
        for gesture in result.gestures:
            self._count += 1
            self.node.get_logger().info(f"{gesture.label} ({gesture.confidence:.2f})")

    def reconfigure(self, changes: list[Any]) -> None:
        if (config := parameters.with_parameters(self._config, changes)) != self._config:
            self._start(config)

    def figures(self) -> tuple[str, dict[str, str]]:
        vote, arming = self._recogniser.vote, self._recogniser.arming
        return "watching for gestures", {
            **({"armed": str(arming.place is not None).lower()} if arming else {}),
            "backend": self._recogniser.backend,
            "labels": " ".join(vote.session.graph.readout.labels[1:]),
            "gestures": str(self._count),
            "steps": str(vote.steps),
        }

    def _start(self, config: GestureConfig) -> None:
        recogniser = GestureRecogniser(config)
        with self.loop.lock:
            self._config = config
            self.stages.recogniser = self._recogniser = recogniser


def main() -> int:
    return run_node("gesture", partial(EventLoop, [GestureNode]))


if __name__ == "__main__":
    sys.exit(main())
