"""The `depth_completion` node: sweeps and calibration in, dense depth out."""

import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, PointCloud2

from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.obstacles.config import ObstacleConfig
from neuro_perception.depth.obstacles.finder import Obstacles, find_obstacles, returns_in_view
from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.depth.sync.deskew import Deskewer
from neuro_perception.depth.sync.registration import registered
from neuro_perception.depth.sync.synchroniser import Pairing
from neuro_perception.errors import InputError
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.nodes.alignment import AlignmentWatch
from neuro_perception.nodes.calibration import Calibration
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.diagnostics import Diagnostics
from neuro_perception.nodes.common.input_topic import InputTopic
from neuro_perception.nodes.common.outputs import HISTORY
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.common.tf_listener import listen_to_tf
from neuro_perception.nodes.common.timers import REPORT_PERIOD_S, every
from neuro_perception.nodes.companions import Companions
from neuro_perception.nodes.config import DepthNodeConfig
from neuro_perception.nodes.depth.statistics import Statistics
from neuro_perception.nodes.depth_outputs import DepthOutputs
from neuro_perception.nodes.empty_image import explain_empty_image
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard, cause_of
from neuro_perception.nodes.sweep_messages import SweepMessage, livox_types, sweep_message
from neuro_perception.nodes.waiting_sweeps import WaitingSweeps
from neuro_perception.runtime.ordered_pool import OrderedPool, Turn
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Pixels
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

GRAPH_PERIOD_S = 0.2
SWEEP_TIMEOUT_S = 2.0
# Deeper than 1, so that a burst reaches the node and is counted instead of vanishing in DDS.
SWEEP_QUEUE = 5


class NodeSettings(NamedTuple):
    node: DepthNodeConfig
    depth: DepthConfig
    rig: SyncConfig
    obstacles: ObstacleConfig


class DepthCompletion:
    """The executor's thread hears input; a worker computes, so the node answers while busy."""

    NODE_CONFIG: type[DepthNodeConfig] = DepthNodeConfig
    DEPTH_CONFIG: type[DepthConfig] = DepthConfig
    BACKLOG = 1  # Sweeps that may wait for the worker. With 1, it always takes the newest.

    def __init__(self, node: Node) -> None:
        self._node = node
        self._board, self._statistics = ProblemBoard(), Statistics()
        self._calibration = Calibration()
        self._completers: Sequence[DepthCompleter] = ()  # One for each sweep under way.
        self._completer: DepthCompleter | None = None  # That of the last sweep.
        self._worker = OrderedPool(backlog=self.BACKLOG)
        self._waiting = WaitingSweeps(self._statistics, takes_all=self.BACKLOG > 1)
        self._header: Any = None  # Of the last sweep.
        self._stamp_age_s = float("nan")
        self._deskewer, self._deskewed_by = Deskewer(), ""

        self._settings = NodeSettings(
            parameters.declare_settings(node, self.NODE_CONFIG),
            parameters.declare_settings(node, self.DEPTH_CONFIG),
            parameters.declare_settings(node, SyncConfig),
            parameters.declare_settings(node, ObstacleConfig),
        )
        parameters.warn_of_unknown_parameters(node)
        self._configure_or_report(self._settings)
        parameters.on_change(node, self._reconfigure)

        self._outputs = DepthOutputs(node, max(HISTORY, self.BACKLOG))
        self._diagnostics = Diagnostics(node, self._board)
        self._sweeps = InputTopic(
            node,
            [PointCloud2],
            "points",
            self._on_sweep,
            depth=SWEEP_QUEUE,
            raw_types=livox_types(),
        )
        self._camera_info = InputTopic(
            node, [CameraInfo], "camera_info", self._on_camera_info, depth=1, hears_latched=True
        )
        self._companions = Companions(
            node, self._board, lambda: (self._camera_info.topic, self._settings.depth.image)
        )
        self._alignment = AlignmentWatch(node, self._board)
        listen_to_tf(node, self._calibration.tree, self._board, self._dispatch)
        every(node, GRAPH_PERIOD_S, self._follow_graph)
        every(node, REPORT_PERIOD_S, self._report)

    def close(self) -> None:
        self._worker.stop()
        self._alignment.close()

    def _configure(self, settings: NodeSettings) -> None:
        """Take up all of the settings, or raise and change nothing."""
        self._take_up(settings, [DepthCompleter(settings.depth)])

    def _take_up(self, settings: NodeSettings, completers: Sequence[DepthCompleter]) -> None:
        self._calibration.configure(settings.node)
        self._completers, self._completer, self._settings = completers, completers[0], settings
        self._worker.width = len(completers)
        self._board.set("files", None)

    def _configure_or_report(self, settings: NodeSettings) -> None:
        """For a node that is not working yet: its faults can be mended one at a time."""
        self._settings = settings
        try:
            self._configure(settings)
        except InputError as error:
            self._board.set("files", Problem(Level.ERROR, str(error)))

    def _reconfigure(self, changes: list[Any]) -> None:
        old = self._settings
        new = NodeSettings._make(parameters.with_parameters(each, changes) for each in old)
        if new.node.camera_file == old.node.camera_file:
            self._calibration.check_fit(old.depth, new.depth)
        configure = self._configure if self._completer else self._configure_or_report
        configure(new)

    def _follow_graph(self) -> None:
        self._sweeps.follow_graph()
        if not self._settings.node.camera_file:
            self._camera_info.follow_graph()
        self._dispatch()

    def _on_camera_info(self, msg: Any) -> None:
        self._calibration.set_camera_info(msg)
        self._dispatch()

    def _on_sweep(self, msg: Any) -> None:
        try:
            arrival, msg = time.monotonic(), sweep_message(msg)
        except InputError as error:
            self._board.mention("sweep", Problem(Level.ERROR, f"no depth from a sweep: {error}"))
            return
        stamp = stamp_ns(msg.header.stamp)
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
        """Hand waiting sweeps whose calibration is here to the worker."""
        if not self._completer:
            return
        while taken := self._waiting.take(self._calibration.of_sweep, time.monotonic()):
            msg, arrival, found = taken
            job = partial(self._work, self._completers, self._settings, *found, msg, arrival)
            if self._worker.submit(job):
                self._statistics.count("skipped")

    def _work(
        self,
        completers: Sequence[DepthCompleter],
        settings: NodeSettings,
        camera: Camera,
        transform: Matrix,
        msg: SweepMessage,
        arrival: float,
        turn: Turn,
    ) -> None:
        """The worker's job."""
        completer, problem = completers[turn.number % len(completers)], None
        try:
            deadline = arrival + settings.node.max_wait_s
            moment = self._companions.moment(msg.read(), settings.rig, deadline)
            sweep, transform = self._aligned(moment, settings, camera, transform)
            if subscribed := self._outputs.subscribed():
                uses_image = settings.depth.guided or "points" in subscribed
                image = self._image(moment, camera, settings) if uses_image else None
                with turn.overlapped():
                    start = time.monotonic()
                    result = completer.complete(sweep.points, camera, transform, image)
                    pipeline_ms = (time.monotonic() - start) * 1000
                self._completer = completer
                self._outputs.publish(
                    result,
                    sweep.stamp_ns,
                    encoding=settings.node.encoding,
                    backend=completer.backend,
                    pipeline_ms=pipeline_ms,
                    skipped=self._statistics.counts["skipped"],
                    find_obstacles=partial(self._obstacles, result, sweep, transform, settings),
                )
                now = time.monotonic()
                self._statistics.add_result(now, (now - arrival) * 1000, pipeline_ms)
                if not result.returns:
                    problem = explain_empty_image(moment.sweep, camera.frame_id)
        except Exception as error:  # One sweep must never end the node.
            cause = cause_of(error)
            problem = Problem(Level.ERROR, f"no depth from a sweep: {cause}")
            self._statistics.count("unusable")
        self._board.set("sweep", problem)

    def _aligned(
        self, moment: Pairing, settings: NodeSettings, camera: Camera, transform: Matrix
    ) -> tuple[Sweep, Matrix]:
        """The sweep after deskewing, and the transform after any correction."""
        tree, period_s = self._calibration.tree, settings.node.alignment_period_s
        sweep = self._deskewer.apply(moment, settings.rig, tree, camera.frame_id, transform)
        self._deskewed_by = moment.deskewed_by or ""
        for source, text in moment.problems.items():
            self._board.mention(source, Problem(Level.WARN, text))
        mended = self._alignment.offer(
            sweep, moment.picture, camera, transform, settings.depth, period_s
        )
        return sweep, mended if settings.rig.correct_alignment else transform

    def _obstacles(
        self, result: DepthImage, sweep: Sweep, transform: Matrix, settings: NodeSettings
    ) -> tuple[str, Obstacles] | None:
        frame, pose = settings.obstacles.obstacle_frame, np.linalg.inv(transform)
        try:
            if frame:
                pose = self._calibration.tree.lookup(frame, sweep.frame_id, sweep.stamp_ns) @ pose
        except InputError as error:
            self._board.mention("obstacles", Problem(Level.ERROR, f"no obstacles: {error}"))
            return None
        returns = returns_in_view(sweep.points, transform, result.camera, settings.depth.min_depth)
        return frame or sweep.frame_id, find_obstacles(result, returns, pose, settings.obstacles)

    def _image(self, moment: Pairing, camera: Camera, settings: NodeSettings) -> Pixels | None:
        try:
            return (
                registered(moment.picture, camera, settings.depth.image) if moment.picture else None
            )
        except InputError as error:
            text = f"going on without the image on {self._companions.images.topic}: {error}"
            self._board.mention("image", Problem(Level.WARN, text))
            return None

    def _report(self) -> None:
        now = time.monotonic()
        self._companions.follow_graph()  # Less often than the others, since they may never come.
        for source, text in self._missing_inputs(now).items():
            self._board.mention(source, Problem(Level.ERROR, text))
        if self._statistics.falls_behind():
            text = "skipping sweeps to keep up: lower scale, crop, or raise threads"
            self._board.mention("load", Problem(Level.WARN, text))
        note = self._completer.backend_note if self._completer else ""
        if self._completer and self._completer.has_fallen_back:
            self._board.mention("backend", Problem(Level.WARN, note))
        subscribed = self._outputs.subscribed()
        values = {
            "backend": self._completer.backend if self._completer else "none",
            "backend_note": note,
            **self._statistics.values(now),
            "stamp_age_s": f"{self._stamp_age_s:.3f}",
            "points_topic": self._sweeps.topic,
            "camera_source": self._settings.node.camera_file or self._camera_info.topic,
            "image_topic": self._companions.images.topic,
            "odom_topic": self._companions.odometry.topic,
            "deskewed_by": self._deskewed_by,
            **self._alignment.report(self._settings.rig.correct_alignment),
            "subscribed": " ".join(subscribed),
            **self._own_values(),
        }
        when_well = "publishing depth" if subscribed else "idle: no output has a subscriber"
        self._diagnostics.publish(when_well, self._header.frame_id if self._header else "", values)

    def _own_values(self) -> dict[str, str]:
        """What a subclass adds to the diagnostics."""
        return {}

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
