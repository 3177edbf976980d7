"""The depth node's topics into its pipeline, on the executor's thread."""

import time
from collections import deque
from collections.abc import Callable, Mapping

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from neuro_perception.depth.pipeline import DepthPipeline
from neuro_perception.depth.sync.frames import Frame
from neuro_perception.depth.sync.synchroniser import DepthInput
from neuro_perception.errors import InputError
from neuro_perception.messages.inputs import Message, depth_input, read_sweep
from neuro_perception.messages.picture import picture_topics
from neuro_perception.messages.point_cloud import LIVOX_TYPES
from neuro_perception.nodes.common.input_topic import AWAITING_BAG, InputTopic, listen_to_tf
from neuro_perception.nodes.common.publishers import message_class
from neuro_perception.nodes.common.run import WaitClock, every
from neuro_perception.nodes.depth.statistics import Statistics

SWEEP_TIMEOUT_S = 2.0
# Deeper than 1, so that a burst reaches the node and is counted instead of vanishing in DDS.
SWEEP_QUEUE = 5
# Both hold 0.2 s at the highest rates: a sweep's stamp may be over 0.1 s old when it comes.
IMAGE_QUEUE, ODOMETRY_QUEUE = 12, 200
_SEARCH_PERIOD_S = 0.2
_POLL_S = 0.002
_MISSED_AFTER_SWEEPS = 30


class DepthInputs:
    """Pictures and odometry wait in DDS until a sweep asks: a callback for each would cost more.

    `on_frame` gets each sweep's frame or error, and the monotonic time at which the sweep came.
    """

    def __init__(
        self,
        node: Node,
        pipeline: DepthPipeline,
        statistics: Statistics,
        on_frame: Callable[[Frame | InputError, float], None],
    ) -> None:
        self._node, self._pipeline, self._sync = node, pipeline, pipeline.sync
        self._statistics, self._on_frame = statistics, on_frame
        self._clock = WaitClock(node.get_clock())
        self._arrivals: deque[float] = deque()
        self._camera_fault = ""
        self.lidar_frame, self._stamp_age_s = "", float("nan")

        def beside_camera(types: Mapping[str, str]) -> list[str]:
            camera = self._info.topic, self._sync.settings.depth.image
            return picture_topics(types, *camera, is_only_camera=False)[:1]

        livox = list(filter(None, map(message_class, LIVOX_TYPES)))
        self._sweeps = InputTopic(
            node, [PointCloud2], "points", self._on_sweep, depth=SWEEP_QUEUE, raw_types=livox
        )
        self._info = InputTopic(
            node, [CameraInfo], "camera_info", self._on_camera_info, depth=1, hears_latched=True
        )
        self._images = InputTopic(
            node, [Image, CompressedImage], "image", None, depth=IMAGE_QUEUE, narrow=beside_camera
        )
        self._odometry = InputTopic(node, [Odometry], "odom", None, depth=ODOMETRY_QUEUE)
        self._unheard_for = {self._images: 0, self._odometry: 0}  # In sweeps, until one is heard.
        listen_to_tf(node, self.add)
        every(node, _SEARCH_PERIOD_S, self._search)
        self._poll = every(node, _POLL_S, self._dispatch)
        self._poll.cancel()

    def add(self, message: DepthInput) -> None:
        self._sync.add(message, self._clock.now_ns())
        self._dispatch()

    def report(self) -> dict[str, str]:
        """Note what is missing, and return the values for the diagnostics."""
        notes, last = self._pipeline.notes, self._statistics.last_arrival
        for name, source in (("images", self._images), ("odometry", self._odometry)):
            source.follow_graph()  # Less often than the others, since they may never come.
            if self._unheard_for.get(source, 0) >= _MISSED_AFTER_SWEEPS:
                notes.remark(f"no {name}: {source.why_silent()}")
        if is_waiting := last is None and self._sweeps.awaits_bag():
            notes.remark(AWAITING_BAG)
        elif last is None or time.monotonic() - last > SWEEP_TIMEOUT_S:
            since = "" if last is None else f" for {time.monotonic() - last:.0f} s"
            notes.loss(f"no sweeps{since}: {self._sweeps.why_silent()}")
        if self._pipeline.completers and not is_waiting and (fault := self._calibration_fault()):
            notes.loss(fault)
        return {
            "time_resets": str(self._sync.time_resets),
            "stamp_age_s": f"{self._stamp_age_s:.3f}",
            "points_topic": self._sweeps.topic,
            "lidar_frame": self._sync.lidar_frame or self.lidar_frame,
            "camera_source": self._info.topic,
            "image_topic": self._images.topic,
            "odom_topic": self._odometry.topic,
        }

    def _calibration_fault(self) -> str:
        try:
            if self._sync.camera():
                return self._sync.hindrance(self._clock.now_ns())
        except InputError as error:
            return str(error)
        return self._camera_fault or f"no CameraInfo: {self._info.why_silent()}"

    def _search(self) -> None:
        self._sweeps.follow_graph()
        if not self._sync.given.camera:
            self._info.follow_graph()
        self._dispatch()

    def _on_camera_info(self, message: Message) -> None:
        try:
            self.add(depth_input(message))
        except InputError as error:
            self._camera_fault = f"unusable CameraInfo: {error}"
            if not self._sync.given.camera:
                self._pipeline.notes.remark(self._camera_fault)

    def _on_sweep(self, message: Message) -> None:
        arrival = time.monotonic()
        self._statistics.add_arrival(arrival)
        if not isinstance(sweep := read_sweep(message), InputError):
            self.lidar_frame = sweep.frame_id
            self._stamp_age_s = (self._node.get_clock().now().nanoseconds - sweep.stamp_ns) / 1e9
        now_ns = self._clock.now_ns()
        self._take_others(now_ns)
        for source in self._unheard_for:
            self._unheard_for[source] += source.is_chosen
        self._sync.add(sweep, now_ns)
        self._arrivals += [arrival] * (self._sync.pending - len(self._arrivals))
        self._hand_on(now_ns)

    def _dispatch(self) -> None:
        now_ns = self._clock.now_ns()
        if self._sync.pending:
            self._take_others(now_ns)
            self._hand_on(now_ns)

    def _hand_on(self, now_ns: int) -> None:
        for frame in self._pipeline.take(now_ns):
            self._on_frame(frame, self._arrivals.popleft())
        if not self._sync.awaits_pairing:
            self._poll.cancel()
        elif self._poll.is_canceled():
            self._poll.reset()

    def _take_others(self, now_ns: int) -> None:
        for source in (self._images, self._odometry):
            for message in source.take():
                self._unheard_for.pop(source, None)
                try:
                    self._sync.add(depth_input(message), now_ns)
                except InputError as error:
                    self._pipeline.notes.remark(f"ignored a message on {source.topic}: {error}")
