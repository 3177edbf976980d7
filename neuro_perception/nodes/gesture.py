"""The `gesture` node: filtered events in, one message for each gesture out."""

import sys
import time
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker

from neuro_perception.events.gestures.health import HealthCheck, LayerHealth
from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.generated import generated
from neuro_perception.nodes.common.outputs import HISTORY, header_at, image_message, time_at
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.markers import gesture_marker
from neuro_perception.nodes.problems import Level, Problem
from neuro_perception.nodes.sense import Alone, Sense
from neuro_perception.sensors.events import EventBatch

SALIENCY_PERIOD_S = 1 / 15


class GestureSense(Sense):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._start(parameters.declare_settings(node, GestureConfig))
        self._count, self._shown_at = 0, 0.0
        if kind := generated(node, "Gesture", "gesture"):
            self.publishers["gesture"] = node.create_publisher(kind, "gesture", 10)
        for name, kind in (("marker", Marker), ("saliency", Image), ("layers", DiagnosticArray)):
            self.publishers[name] = node.create_publisher(kind, f"gesture/{name}", HISTORY)

    def process(self, batch: EventBatch, hurry: bool) -> None:
        self._publish(self._recogniser.process(batch, hurry))
        self._show_saliency(int(batch.events["t"][-1]))

    def advance(self, time_us: int) -> None:
        self._publish(self._recogniser.advance(time_us))
        self._show_saliency(time_us)

    def reconfigure(self, changes: list[Any]) -> None:
        if (config := parameters.with_parameters(self._config, changes)) != self._config:
            self._start(config)

    def figures(self) -> tuple[str, dict[str, str]]:
        layers, vote = self._health.layers(), self._recogniser.vote
        for layer in layers:
            if layer.fault:
                text = f"layer {layer.name} is {layer.fault}: the model does not suit these events"
                self.board.mention(layer.name, Problem(Level.WARN, text))
        if note := self._recogniser.backend_note:
            self.board.mention("backend", Problem(Level.WARN, note))
        if self.is_wanted("layers"):
            self.publishers["layers"].publish(self._layer_report(layers))
        return "watching for gestures", {
            "backend": self._recogniser.backend,
            "labels": " ".join(vote.session.graph.readout.labels[1:]),
            "gestures": str(self._count),
            "steps": str(vote.steps),
        }

    def _start(self, config: GestureConfig) -> None:
        recogniser = GestureRecogniser(config)
        with self.lock:
            self._config, self._recogniser = config, recogniser
            self._health = HealthCheck(recogniser.vote)

    def _publish(self, gestures: list[Gesture]) -> None:
        for gesture in gestures:
            self._count += 1
            header = header_at(gesture.recognised_us, self.frame_id)
            if publisher := self.publishers.get("gesture"):
                times = {"start": time_at(gesture.start_us), "end": time_at(gesture.end_us)}
                fields = {"label": gesture.label, "confidence": gesture.confidence, **times}
                publisher.publish(publisher.msg_type(header=header, **fields))
            self.publishers["marker"].publish(gesture_marker(header, gesture))
            self.node.get_logger().info(f"{gesture.label} ({gesture.confidence:.2f})")

    def _show_saliency(self, time_us: int) -> None:
        if time.monotonic() - self._shown_at < SALIENCY_PERIOD_S:
            return
        self._shown_at = time.monotonic()
        picture = self._recogniser.saliency_picture() if self.is_wanted("saliency") else None
        if picture is not None:
            message = image_message(header_at(time_us, self.frame_id), picture, "mono8")
            self.publishers["saliency"].publish(message)

    def _layer_report(self, layers: list[LayerHealth]) -> Any:
        report = DiagnosticArray()
        report.header.stamp = self.node.get_clock().now().to_msg()
        for index, layer in enumerate(layers):
            histogram = " ".join(map(str, self._health.histogram(index)))
            values = {"firing_rate": f"{layer.firing_rate:.4f}", "membranes": histogram}
            report.status.append(
                DiagnosticStatus(
                    level=bytes([Level.WARN if layer.fault else Level.OK]),
                    name=layer.name,
                    message=layer.fault,
                    values=[KeyValue(key=key, value=value) for key, value in values.items()],
                )
            )
        return report


def main() -> int:
    return run_node("gesture", partial(Alone, GestureSense))


if __name__ == "__main__":
    sys.exit(main())
