"""The `motion` node: filtered events in, moving and looming objects out."""

import sys
import time
from functools import partial
from typing import Any, ClassVar

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Imu

from neuro_perception.errors import InputError
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.events.motion.stage import DEPTH_LAG_US, MotionStage
from neuro_perception.messages.inputs import motion_input
from neuro_perception.messages.results import wake_output
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.input_topic import InputTopic, listen_to_tf
from neuro_perception.nodes.common.run import GRAPH_PERIOD_S, every, run_node
from neuro_perception.nodes.events.depth_feed import DepthFeed
from neuro_perception.nodes.events.loop import EventLoop, StageNode
from neuro_perception.sensors.odometry import Velocities

_SILENCE_S = 0.5
_MAX_SKEW_S = 0.08
_AFTER_STAMP = 12  # Bytes of a serialised message.


class MotionNode(StageNode):
    """Its inputs are polled, as a callback for each reading would cost more than the detector."""

    PREFIX = "motion"
    HISTORY: ClassVar = {"motion/objects": 10, "motion/detections": 10}

    def __init__(self, node: Node, loop: EventLoop) -> None:
        super().__init__(node, loop)
        config = parameters.declare_settings(node, MotionConfig)
        self.stages.motion = self._stage = MotionStage(config, self.diagnostics, is_strict=True)
        self.publishers.publish([wake_output(0, False)])
        self._topics = {
            "imu": InputTopic(node, [Imu], "imu", None, depth=50, searches=False),
            "odom": InputTopic(node, [Odometry], "odom", None, depth=50, searches=False),
            "camera_info": InputTopic(
                node, [CameraInfo], "camera_info", None, depth=1, hears_latched=True, searches=False
            ),
        }
        self._published = list(self._topics)
        self._heard: dict[str, tuple[float, int]] = {}  # When, and with what stamp.
        self._camera_info = b""
        listen_to_tf(node, self._stage.add, static_only=True)
        self._depth = DepthFeed(node, self._stage, loop.lock)
        every(node, GRAPH_PERIOD_S, self._follow_graph)

    def listen(self) -> None:
        stage = self._stage
        stage.events_frame = self.loop.frame_id
        stage.depth_lag_us = DEPTH_LAG_US if self.node.get_clock().ros_time_is_active else 0
        self._depth.pass_on()
        for name in self._published:
            for message in self._topics[name].take():
                if name == "camera_info":
                    if message.data[_AFTER_STAMP:] == self._camera_info:
                        continue
                    self._camera_info = message.data[_AFTER_STAMP:]
                try:
                    self.loop.pipeline.add(found := motion_input(message))
                    if isinstance(found, Velocities):
                        self._heard[name] = time.monotonic(), found.stamp_ns // 1000
                except InputError as error:
                    self.diagnostics.remark(f"{name} is not used: {error}")

    def reconfigure(self, changes: list[Any]) -> None:
        config = parameters.with_parameters(self._stage.config, changes)
        if config != self._stage.config:
            with self.loop.lock:
                self.loop.pipeline.reconfigure_motion(config)

    def figures(self) -> tuple[str, dict[str, str]]:
        self._stage.remark_on_helpers()
        return "watching for motion", {
            "ego_motion": self._stage.detector.ego.source,
            **{name: self._state_of(name) for name in ("imu", "odom")},
            "distance": self._depth.state,
            "objects": str(len(self._stage.in_view.objects)),
            "steps": str(self._stage.detector.steps),
        }

    def _state_of(self, name: str) -> str:
        if name not in self._heard:
            return "absent"
        (heard_at, stamp_us), detector = self._heard[name], self._stage.detector
        if time.monotonic() - heard_at >= _SILENCE_S:
            text = f"{name} has stopped, so the camera's motion is taken from the events"
            self.diagnostics.remark(text)
            return "stopped"
        if detector.is_awake and abs(skew_s := (stamp_us - detector.time_us) / 1e6) > _MAX_SKEW_S:
            self.diagnostics.remark(f"{name}'s stamps are {skew_s:+.2f} s from the events'")
        return "live"

    def _follow_graph(self) -> None:
        for topic in self._topics.values():
            topic.follow_graph()
        self._published = [name for name, each in self._topics.items() if each.has_publisher]
        self._depth.follow(bool({*self.publishers.subscribed()} - {"motion/wake"}))


def main() -> int:
    return run_node("motion", partial(EventLoop, [MotionNode]))


if __name__ == "__main__":
    sys.exit(main())
