"""The `viewer` node. It opens RViz once the first depth has shown it where to look."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import LaserScan, PointCloud2

from neuro_perception.errors import InputError
from neuro_perception.messages.point_cloud import sweep_from_cloud
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.input_topic import is_off, listen_to_tf
from neuro_perception.nodes.common.run import every, run_node
from neuro_perception.nodes.config import ViewerConfig
from neuro_perception.nodes.rviz_view import RvizView, rviz_path
from neuro_perception.runtime.processes import end_with_parent
from neuro_perception.sensors.transforms import HISTORY_NS, Transforms, TransformTree

_PERIOD_S = 0.2
_TF_WAIT_S = 2.0  # After the first depth.
_EXIT_TIMEOUT_S = 5.0


class Viewer:
    """It ends when RViz does."""

    def __init__(self, node: Node) -> None:
        self._node, self._program = node, rviz_path()
        self._config = config = parameters.declare_settings(node, ViewerConfig)
        self._view = RvizView(config.view, self._topic_of)
        if config.view not in (self._view.name, "all"):
            text = f"the sense of the view {config.view} is off, so this is {self._view.name}"
            node.get_logger().warning(text)
        self._view.fixed_frame = config.fixed_frame or self._view.fixed_frame
        self._tree, self._folder = TransformTree(), tempfile.TemporaryDirectory()
        self._cloud: Any = None
        self._level_frame = ""  # That of the obstacles, which has z up.
        self._rviz: subprocess.Popen[bytes] | None = None
        self._open_at = time.monotonic()
        if self._view.has_scene:
            node.get_logger().info(f"RViz opens with the first depth, or in {config.wait_s:g} s")
            self._open_at += config.wait_s
            listen_to_tf(node, self._hear_tf)
            node.create_subscription(PointCloud2, "depth/points", self._hear_cloud, 1)
            node.create_subscription(LaserScan, "depth/scan", self._hear_scan, 1)
        every(node, _PERIOD_S, self._tick)

    @property
    def has_failed(self) -> bool:
        return bool(self._rviz and self._rviz.returncode not in (0, -signal.SIGTERM))

    def close(self) -> None:
        if self._rviz:
            self._rviz.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._rviz.wait(_EXIT_TIMEOUT_S)
            self._rviz.kill()
            self._rviz.wait()
        self._folder.cleanup()

    def _topic_of(self, name: str) -> str:
        return "" if is_off(self._node, name) else str(self._node.resolve_topic_name(name))

    def _hear_tf(self, transforms: Transforms) -> None:
        with contextlib.suppress(InputError):  # The depth node names what is unusable.
            self._tree.add_all(transforms)

    def _hear_cloud(self, msg: Any) -> None:
        self._cloud = msg if msg.width else self._cloud
        self._open_at = min(self._open_at, time.monotonic() + _TF_WAIT_S)

    def _hear_scan(self, msg: Any) -> None:
        self._level_frame = msg.header.frame_id

    def _tick(self) -> None:
        if self._rviz:
            if self._rviz.poll() is not None:
                os.kill(os.getpid(), signal.SIGTERM)
            return
        is_due = time.monotonic() >= self._open_at
        if self._fit(self._view.fixed_frame):
            self._open()
        elif is_due:
            if self._level_frame and not self._config.fixed_frame:
                self._view.fixed_frame = self._level_frame
            if self._cloud and not self._fit(frame := self._view.fixed_frame):
                camera = self._cloud.header.frame_id
                text = f"RViz cannot draw the dense cloud, as TF does not link {camera} to {frame}"
                self._node.get_logger().warning(text)
            self._open()

    def _fit(self, fixed_frame: str) -> bool:
        """Whether there is a cloud, and TF leads to it."""
        if not self._cloud:
            return False
        cloud = sweep_from_cloud(self._cloud)
        try:
            pose = self._tree.lookup(fixed_frame, cloud.frame_id, cloud.stamp_ns, HISTORY_NS)
        except InputError:
            return False
        self._view.aim(cloud.frame_id, pose, cloud.points)
        if any(field.name == "rgb" for field in self._cloud.fields):
            self._view.use_camera_colours()
        return True

    def _open(self) -> None:
        for subscription in list(self._node.subscriptions):  # They make the depth node work.
            if subscription.topic_name != "/clock":
                self._node.destroy_subscription(subscription)
        view = self._view.write(Path(self._folder.name))
        # The same arguments give RViz our namespace, TF topics and clock.
        command = [self._program, "-d", str(view), *sys.argv[1:]]
        self._rviz = subprocess.Popen(command, preexec_fn=end_with_parent)


def main() -> int:
    return run_node("viewer", Viewer)


if __name__ == "__main__":
    sys.exit(main())
