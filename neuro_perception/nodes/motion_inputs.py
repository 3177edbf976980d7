"""The optional inputs of `motion`: IMU, odometry, calibration and mountings."""

import math
import time
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Imu

from neuro_perception.errors import InputError
from neuro_perception.events.motion.detector import MotionDetector
from neuro_perception.events.motion.ego import Mountings
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.messages.ego import parse_velocities
from neuro_perception.nodes.common.input_topic import InputTopic
from neuro_perception.nodes.common.tf_listener import listen_to_tf
from neuro_perception.nodes.common.timers import GRAPH_PERIOD_S, every
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard

_SILENCE_S = 0.5
_MAX_SKEW_S = 0.08
_FALLBACK = "the camera's motion is taken from the events"


class MotionInputs:
    """All are polled, as a callback for each reading would cost more than the detector."""

    def __init__(self, node: Node, board: ProblemBoard) -> None:
        self._node, self._board, self._mountings = node, board, Mountings()
        self._topics = {
            name: InputTopic(node, [kind], name, None, depth=50, searches=False)
            for name, kind in (("imu", Imu), ("odom", Odometry))
        }
        self._info = InputTopic(
            node, [CameraInfo], "camera_info", None, depth=1, hears_latched=True, searches=False
        )
        self._published, self.tree = list(self._topics), self._mountings.tree
        self._heard: dict[str, tuple[float, int]] = {}  # When, and with what stamp.
        listen_to_tf(node, self.tree, board, self._mountings.forget, static_only=True)
        every(node, GRAPH_PERIOD_S, self._follow_graph)

    def feed(self, detector: MotionDetector, camera_frame: str) -> None:
        for name in self._published:
            for data, type_name in self._topics[name].take():
                try:
                    reading = parse_velocities(data, type_name)
                    self._heard[name] = time.monotonic(), reading.stamp_ns // 1000
                    if camera_frame:
                        self._mountings.tell(detector.ego, reading, camera_frame)
                except InputError as error:
                    self._warn(name, f"{name} is not used: {error}")

    def report(self, detector: MotionDetector) -> dict[str, str]:
        """Put what is wrong on the board."""
        self._take_calibration(detector)
        values = {}
        for name in self._topics:
            heard_at, stamp_us = self._heard.get(name, (-math.inf, 0))
            is_live = time.monotonic() - heard_at < _SILENCE_S
            values[name] = "live" if is_live else "stopped" if name in self._heard else "absent"
            skew_s = (stamp_us - detector.time_us) / 1e6
            if values[name] == "stopped":
                self._warn(f"{name} time", f"{name} has stopped, so {_FALLBACK}")
            elif is_live and detector.is_awake and abs(skew_s) > _MAX_SKEW_S:
                self._warn(f"{name} time", f"{name}'s stamps are {skew_s:+.2f} s from the events'")
        if detector.ego.doubts_gyro:
            text = f"the gyro disagrees with the image, so {_FALLBACK}: check TF and the flips"
            self._warn("gyro", text)
        return values

    def _take_calibration(self, detector: MotionDetector) -> None:
        for data, _ in self._info.take():
            info: Any = deserialize_message(data, CameraInfo)
            try:
                detector.camera = camera_from_info(info, as_pinhole=True) if info.k[0] else None
            except InputError as error:
                self._warn("camera_info", f"unusable CameraInfo: {error}")
        if detector.has_wrong_camera:
            self._warn("camera_info", "CameraInfo is not of the events' size, and is not used")

    def _follow_graph(self) -> None:
        for topic in (*self._topics.values(), self._info):
            topic.follow_graph()
        self._published = [name for name, each in self._topics.items() if each.has_publisher]

    def _warn(self, source: str, text: str) -> None:
        self._board.mention(source, Problem(Level.WARN, text))
