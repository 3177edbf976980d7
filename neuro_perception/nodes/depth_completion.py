"""The `depth_completion` node: sweeps and calibration in, dense depth out."""

import sys
import time
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, PointCloud2

from neuro_perception.depth.completer import DepthCompleter
from neuro_perception.depth.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.messages.header import stamp_ns
from neuro_perception.messages.point_cloud import sweep_from_cloud
from neuro_perception.nodes import parameters
from neuro_perception.nodes.calibration import Calibration
from neuro_perception.nodes.config import DepthNodeConfig
from neuro_perception.nodes.diagnosis import explain_empty_image
from neuro_perception.nodes.diagnostics import Diagnostics
from neuro_perception.nodes.input_topic import InputTopic
from neuro_perception.nodes.outputs import DepthOutputs
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard, cause_of
from neuro_perception.nodes.run import run_node
from neuro_perception.nodes.statistics import Statistics
from neuro_perception.nodes.tf_listener import listen_to_tf
from neuro_perception.nodes.waiting_sweeps import WaitingSweeps
from neuro_perception.nodes.worker import NewestJobWorker
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix

GRAPH_PERIOD_S = 0.2
REPORT_PERIOD_S = 1.0
SWEEP_TIMEOUT_S = 2.0
# Deeper than 1, so that a burst reaches the node and is counted instead of vanishing in DDS.
SWEEP_QUEUE = 5


class DepthCompletion:
    """The executor's thread hears input; a worker computes, so the node answers while busy."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._board, self._statistics = ProblemBoard(), Statistics()
        self._calibration = Calibration()
        self._completer: DepthCompleter | None = None
        self._waiting = WaitingSweeps(self._statistics)
        self._header: Any = None  # Of the last sweep.
        self._stamp_age_s = float("nan")

        self._depth_config = parameters.declare_settings(node, DepthConfig)
        self._config = parameters.declare_settings(node, DepthNodeConfig)
        parameters.warn_of_unknown_parameters(node)
        self._configure_or_report(self._depth_config, self._config)
        parameters.on_change(node, self._reconfigure)

        self._worker = NewestJobWorker()
        self._outputs, self._diagnostics = DepthOutputs(node), Diagnostics(node, self._board)
        self._sweeps = InputTopic(node, [PointCloud2], "points", self._on_sweep, depth=SWEEP_QUEUE)
        self._camera_info = InputTopic(
            node, [CameraInfo], "camera_info", self._on_camera_info, depth=1, hears_latched=True
        )
        listen_to_tf(node, self._calibration.tree, self._board, self._dispatch)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time stops with its bag.
        node.create_timer(GRAPH_PERIOD_S, self._follow_graph, clock=steady)
        node.create_timer(REPORT_PERIOD_S, self._report, clock=steady)

    def close(self) -> None:
        self._worker.stop()

    def _configure(self, depth_config: DepthConfig, config: DepthNodeConfig) -> None:
        """Take up all of the settings, or raise and change nothing."""
        completer = DepthCompleter(depth_config)
        self._calibration.configure(config)
        self._completer, self._depth_config, self._config = completer, depth_config, config
        self._board.set("files", None)

    def _configure_or_report(self, depth_config: DepthConfig, config: DepthNodeConfig) -> None:
        """For a node that is not working yet: its faults can be mended one at a time."""
        self._depth_config, self._config = depth_config, config
        try:
            self._configure(depth_config, config)
        except InputError as error:
            self._board.set("files", Problem(Level.ERROR, str(error)))

    def _reconfigure(self, changes: list[Any]) -> None:
        depth_config = parameters.with_parameters(self._depth_config, changes)
        config = parameters.with_parameters(self._config, changes)
        if config.camera_file == self._config.camera_file:
            self._calibration.check_fit(self._depth_config, depth_config)
        configure = self._configure if self._completer else self._configure_or_report
        configure(depth_config, config)

    def _follow_graph(self) -> None:
        self._sweeps.follow_graph()
        if not self._config.camera_file:
            self._camera_info.follow_graph()
        self._dispatch()

    def _on_camera_info(self, msg: Any) -> None:
        self._calibration.set_camera_info(msg)
        self._dispatch()

    def _on_sweep(self, msg: Any) -> None:
        arrival, stamp = time.monotonic(), stamp_ns(msg.header.stamp)
        if self._header and stamp < stamp_ns(self._header.stamp):
            self._reset((stamp_ns(self._header.stamp) - stamp) / 1e9)
        self._header = msg.header
        self._stamp_age_s = (self._node.get_clock().now().nanoseconds - stamp) / 1e9
        self._statistics.add_arrival(arrival)
        self._waiting.add(msg, arrival)
        self._dispatch()

    def _reset(self, step_s: float) -> None:
        self._waiting.clear()
        self._calibration.tree.clear_dynamic()
        self._statistics.count("time_resets")
        text = f"time jumped back {step_s:.3f} s: moving transforms were forgotten"
        self._board.mention("time", Problem(Level.WARN, text))

    def _dispatch(self) -> None:
        """Hand the newest waiting sweep whose calibration is here to the worker."""
        if not self._completer:
            return
        if taken := self._waiting.take(self._calibration.of_sweep, time.monotonic()):
            msg, arrival, found = taken
            if self._worker.submit(partial(self._complete, self._completer, *found, msg, arrival)):
                self._statistics.count("skipped")

    def _complete(
        self, completer: DepthCompleter, camera: Camera, transform: Matrix, msg: Any, arrival: float
    ) -> None:
        """The worker's job."""
        problem = None
        try:
            sweep = sweep_from_cloud(msg)
            if self._outputs.subscribed():
                start = time.monotonic()
                result = completer.complete(sweep.points, camera, transform)
                pipeline_ms = (time.monotonic() - start) * 1000
                self._outputs.publish(
                    result,
                    msg.header.stamp,
                    encoding=self._config.encoding,
                    backend=completer.backend,
                    pipeline_ms=pipeline_ms,
                    skipped=self._statistics.counts["skipped"],
                )
                now = time.monotonic()
                self._statistics.add_result(now, (now - arrival) * 1000, pipeline_ms)
                if not result.returns:
                    problem = explain_empty_image(sweep, camera.frame_id)
        except Exception as error:  # One sweep must never end the node.
            cause = cause_of(error)
            problem = Problem(Level.ERROR, f"no depth from a sweep: {cause}")
            self._statistics.count("unusable")
        self._board.set("sweep", problem)

    def _report(self) -> None:
        now = time.monotonic()
        for source, text in self._missing_inputs(now).items():
            self._board.mention(source, Problem(Level.ERROR, text))
        if self._statistics.falls_behind():
            text = "skipping sweeps to keep up: lower scale, crop, or raise threads"
            self._board.mention("load", Problem(Level.WARN, text))
        subscribed = self._outputs.subscribed()
        values = {
            "backend": self._completer.backend if self._completer else "none",
            **self._statistics.values(now),
            "stamp_age_s": f"{self._stamp_age_s:.3f}",
            "points_topic": self._sweeps.topic,
            "camera_source": self._config.camera_file or self._camera_info.topic,
            "subscribed": " ".join(subscribed),
        }
        when_well = "publishing depth" if subscribed else "idle: no output has a subscriber"
        self._diagnostics.publish(when_well, self._header.frame_id if self._header else "", values)

    def _missing_inputs(self, now: float) -> dict[str, str]:
        missing, last = {}, self._statistics.last_arrival
        if last is None or now - last > SWEEP_TIMEOUT_S:
            since = "" if last is None else f" for {now - last:.0f} s"
            missing["points"] = f"no sweeps{since}: {self._sweeps.why_silent()}"
        if not self._completer:
            return missing
        if self._calibration.awaits_camera_info:
            return missing | {"camera": f"no CameraInfo: {self._camera_info.why_silent()}"}
        try:
            self._calibration.camera()
            if header := self._waiting.overdue(now):
                self._calibration.of_sweep(header)
        except InputError as error:
            missing["camera"] = str(error)
        return missing


def main() -> int:
    return run_node("depth_completion", DepthCompletion)


if __name__ == "__main__":
    sys.exit(main())
