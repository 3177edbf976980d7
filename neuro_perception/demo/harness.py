"""A vehicle's drivers and the consumers of depth, in one node that talks to the real one."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from numpy.typing import NDArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, PointCloud2
from tf2_msgs.msg import TFMessage

from neuro_perception.messages.camera_info import camera_fields
from neuro_perception.messages.point_cloud import cloud_fields
from neuro_perception.messages.results import header
from neuro_perception.nodes.common.dds import private_environment
from neuro_perception.nodes.common.input_topic import STATIC_QOS
from neuro_perception.nodes.common.publishers import filled
from neuro_perception.nodes.config import node_command
from neuro_perception.runtime.processes import end_with_parent
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.simulation import street

_EXIT_TIMEOUT_S = 20


class NodeProcess:
    """Runs `command` with its output in the file `log_path`, until `stop`."""

    def __init__(
        self,
        log_path: Path,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=log_path.parent,
                env={**os.environ, **(environment or {})},
                preexec_fn=end_with_parent,
            )

    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def stop(self, signal_number: int = signal.SIGINT) -> int:
        """End the process, by force if it does not go, and return its exit status."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(_EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


T = TypeVar("T")


@contextlib.contextmanager
def private_ros() -> Iterator[Path]:
    """Put this process and its children on a loopback domain. Yields a scratch folder."""
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(private_environment(Path(folder)))
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        try:
            yield Path(folder)
        finally:
            rclpy.shutdown()
            os.environ.clear()
            os.environ.update(saved)


class Harness(contextlib.ExitStack):
    """Has a namespace of its own, so that two runs on one domain do not meet."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.namespace = f"/run_{uuid.uuid4().hex[:8]}"
        self.node = Node("harness", namespace=self.namespace)
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor()
        self.callback(self._executor.shutdown)
        self._executor.add_node(self.node)
        self._log_path = folder / f"{self.node.get_namespace()[1:]}.log"
        self._process: NodeProcess | None = None
        self.status: Any = None  # The last DiagnosticStatus,
        self.statuses: dict[str, Any] = {}  # and that of each node.
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def start_node(self, *ros_arguments: str, name: str = "depth_completion") -> NodeProcess:
        remaps = f"__ns:={self.namespace}", "/tf:=tf", "/tf_static:=tf_static"
        arguments = [word for remap in remaps for word in ("-r", remap)]
        return self.start([*node_command(name), "--ros-args", *arguments, *ros_arguments])

    def start(self, command: list[str], environment: dict[str, str] | None = None) -> NodeProcess:
        self._process = NodeProcess(self._log_path, command, environment)
        self.callback(self._process.stop)
        return self._process

    def publish_calibration(self, camera: Camera = street.CAMERA) -> None:
        """Latch the generated street's `CameraInfo` and static transform."""
        info = self.node.create_publisher(CameraInfo, "camera_info", STATIC_QOS)
        info.publish(camera_info_message(camera))
        self.node.create_publisher(TFMessage, "tf_static", STATIC_QOS).publish(tf_message())

    def values(self, node: str = "") -> dict[str, str]:
        """The figures of a node's last report."""
        status = self.statuses.get(node) if node else self.status
        return {pair.key: pair.value for pair in status.values} if status else {}

    def wait_for_subscribed(self, *outputs: str, node: str = "") -> None:
        """Wait until the node has seen subscribers of these outputs."""
        self.wait_for(
            lambda: set(outputs) <= set(self.values(node).get("subscribed", "").split()),
            "the node to see its subscribers",
        )

    def spin_for(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def wait_for(self, condition: Callable[[], T], what: str, timeout_s: float = 60) -> T:
        """Spin until `condition` returns something true, and return that."""
        deadline = time.monotonic() + timeout_s
        while not (result := condition()):
            ended = self._process and self._process.process.poll() is not None
            if ended or time.monotonic() > deadline:
                log = self._process.log() if self._process else ""
                raise TimeoutError(f"gave up waiting for {what}. The node's log:\n{log}")
            self._executor.spin_once(timeout_sec=0.05)
        return result

    def _on_diagnostics(self, msg: Any) -> None:
        for status in msg.status:
            if status.name.startswith(self.namespace[1:]):
                self.status = self.statuses[status.name.rpartition("/")[2]] = status


def cloud_message(sweep: Sweep, stamp_ns: int = 0) -> Any:
    """The sweep as a driver sends it: x, y, z and intensity."""
    values = cloud_fields(np.pad(sweep.points, ((0, 0), (0, 1))))
    values["is_dense"] = False
    values["fields"][3]["name"] = "intensity"
    return filled(PointCloud2(), header(stamp_ns, sweep.frame_id) | values)


def camera_info_message(camera: Camera) -> Any:
    return filled(CameraInfo(), header(0, camera.frame_id) | camera_fields(camera))


def tf_message(stamp_ns: int = 0) -> Any:
    """The pose of the generated street's LiDAR in its camera."""
    pose = {
        "translation": dict(zip("xyz", street.LIDAR_TRANSLATION, strict=True)),
        "rotation": dict(zip("xyzw", street.LIDAR_QUATERNION, strict=True)),
    }
    link = header(stamp_ns, street.CAMERA.frame_id) | {"child_frame_id": street.LIDAR_FRAME}
    return filled(TFMessage(), {"transforms": [link | {"transform": pose}]})


def time_message(stamp_ns: int) -> Any:
    return Time(nanoseconds=stamp_ns).to_msg()


def image_pixels(msg: Any) -> NDArray[Any]:
    dtype = {"32FC1": "<f4", "16UC1": "<u2"}[msg.encoding]
    return np.frombuffer(msg.data, dtype).reshape(msg.height, msg.width)
