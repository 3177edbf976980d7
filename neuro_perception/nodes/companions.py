"""The pictures and the odometry that the depth node hears beside its sweeps."""

import time
from collections.abc import Callable, Mapping

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.depth.sync.synchroniser import Pairing, Synchroniser
from neuro_perception.errors import InputError
from neuro_perception.messages.ego import parse_pose
from neuro_perception.messages.picture import parse_picture, picture_topics
from neuro_perception.nodes.common.input_topic import InputTopic
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard
from neuro_perception.sensors.sweep import Sweep

# Both hold 0.2 s at the highest rates: a sweep's stamp may be over 0.1 s old when it comes.
IMAGE_QUEUE, ODOMETRY_QUEUE = 12, 200
_POLL_S = 0.002
_PATIENCE_SWEEPS = 30


class Companions:
    """Their messages wait in DDS until a sweep asks: a callback for each would cost far more."""

    def __init__(
        self, node: Node, board: ProblemBoard, camera: Callable[[], tuple[str, str]]
    ) -> None:
        """`camera` gives the topic of `CameraInfo`, and the geometry that depth is drawn in."""

        def beside_camera(types: Mapping[str, str]) -> list[str]:
            return picture_topics(types, *camera(), is_only_camera=False)[:1]

        self.images = InputTopic(
            node, [Image, CompressedImage], "image", None, depth=IMAGE_QUEUE, narrow=beside_camera
        )
        self.odometry = InputTopic(node, [Odometry], "odom", None, depth=ODOMETRY_QUEUE)
        self._board, self._synchroniser = board, Synchroniser()
        self._unheard_for = {self.images: 0, self.odometry: 0}  # In sweeps, until one is heard.

    def follow_graph(self) -> None:
        for name, source in (("images", self.images), ("odometry", self.odometry)):
            source.follow_graph()
            if self._unheard_for.get(source, 0) >= _PATIENCE_SWEEPS:
                self._board.mention(name, Problem(Level.WARN, f"no {name}: {source.why_silent()}"))

    def moment(self, sweep: Sweep, config: SyncConfig, deadline: float) -> Pairing:
        """For the worker's thread. Waits until `deadline` at most, and only for a live sensor."""
        self._take()
        for source in self._unheard_for:
            self._unheard_for[source] += source.is_chosen
        self._synchroniser.add_sweep(sweep)
        while time.monotonic() < deadline and self._synchroniser.awaits(sweep, config):
            time.sleep(_POLL_S)
            self._take()
        return self._synchroniser.moment(sweep, config)

    def _take(self) -> None:
        for source in (self.images, self.odometry):
            for data, type_name in source.take():
                self._unheard_for.pop(source, None)
                try:
                    if source is self.images:
                        self._synchroniser.add_picture(parse_picture(data, type_name, source.topic))
                    else:
                        self._synchroniser.add_pose(parse_pose(data))
                except InputError as error:
                    text = f"ignored a message on {source.topic}: {error}"
                    self._board.mention(source.topic, Problem(Level.WARN, text))
