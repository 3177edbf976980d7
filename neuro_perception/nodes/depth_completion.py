"""The `depth_completion` node: sweeps and calibration in, dense depth out."""

import contextlib
import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from rclpy.node import Node

from neuro_perception.depth.alignment.advice import warning_of
from neuro_perception.depth.alignment.verdict import AXES
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.view import View
from neuro_perception.depth.config import DepthSettings, ObstacleConfig, SyncConfig
from neuro_perception.depth.pipeline import DepthPipeline
from neuro_perception.depth.sync.frames import Frame, SweepFrame
from neuro_perception.errors import InputError
from neuro_perception.messages.results import TOPICS, depth_outputs, overlay_output
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.diagnostics import Diagnostics, Level, cause_of
from neuro_perception.nodes.common.publishers import HISTORY, Publishers, short_names
from neuro_perception.nodes.common.run import REPORT_PERIOD_S, every, run_node
from neuro_perception.nodes.config import DepthNodeConfig
from neuro_perception.nodes.depth.inputs import DepthInputs
from neuro_perception.nodes.depth.statistics import Statistics
from neuro_perception.runtime.ordered_pool import OrderedPool, Turn

_PREPARE_PERIOD_S = 0.05


class DepthCompletion:
    """The executor's thread feeds the pipeline. A worker completes, and another checks."""

    NODE_CONFIG: type[DepthNodeConfig] = DepthNodeConfig
    DEPTH_CONFIG: type[DepthConfig] = DepthConfig
    BACKLOG = 1  # Sweeps that may wait for the worker. With 1, it always takes the newest.

    def __init__(self, node: Node) -> None:
        self._node = node
        self._diagnostics, self._statistics = Diagnostics(node), Statistics()
        self._worker, self._checker = OrderedPool(backlog=self.BACKLOG), OrderedPool(backlog=3)
        self._lane, self._deskewed_by = 0, ""  # Of the last sweep.
        self._config = parameters.declare_settings(node, self.NODE_CONFIG)
        settings = DepthSettings(
            parameters.declare_settings(node, self.DEPTH_CONFIG),
            parameters.declare_settings(node, SyncConfig),
            parameters.declare_settings(node, ObstacleConfig),
            is_strict=True,
        )
        self._pipeline = DepthPipeline(settings, self._diagnostics, ())
        self._configure_or_report(self._config, settings)
        self._publishers = Publishers(
            node, "depth", dict.fromkeys(TOPICS, max(HISTORY, self.BACKLOG))
        )
        self._inputs = DepthInputs(node, self._pipeline, self._statistics, self._submit)
        parameters.warn_of_unknown_parameters(node)
        parameters.on_change(node, self._reconfigure)
        every(node, REPORT_PERIOD_S, self._report)
        self._preparing = every(node, _PREPARE_PERIOD_S, self._prepare)

    def close(self) -> None:
        self._worker.stop()
        self._checker.stop()

    def _configure(self, config: DepthNodeConfig, settings: DepthSettings) -> None:
        """Take up all of the settings, or raise and change nothing."""
        self._take_up(config, settings, [DepthCompleter(settings.depth)])

    def _take_up(
        self, config: DepthNodeConfig, settings: DepthSettings, completers: Sequence[DepthCompleter]
    ) -> None:
        self._pipeline.sync.add(config.given(), 0)
        self._config, self._pipeline.sync.settings = config, settings
        self._pipeline.completers, self._worker.width = completers, len(completers)
        self._diagnostics.hold("files", "")

    def _configure_or_report(self, config: DepthNodeConfig, settings: DepthSettings) -> None:
        """For a node that is not working yet: its faults can be mended one at a time."""
        self._config, self._pipeline.sync.settings = config, settings
        try:
            self._configure(config, settings)
        except InputError as error:
            self._diagnostics.hold("files", str(error))

    def _reconfigure(self, changes: list[Any]) -> None:
        old, camera = self._pipeline.sync.settings, None
        config = parameters.with_parameters(self._config, changes)
        depth = parameters.with_parameters(old.depth, changes)
        sync = parameters.with_parameters(old.sync, changes)
        obstacles = parameters.with_parameters(old.obstacles, changes)
        with contextlib.suppress(InputError):
            camera = self._pipeline.sync.camera()
        is_new_view = (depth.crop, depth.scale) != (old.depth.crop, old.depth.scale)
        if camera and is_new_view and config.camera_file == self._config.camera_file:
            View(camera, depth)  # Refuses a crop that does not fit.
        configure = self._configure if self._pipeline.completers else self._configure_or_report
        configure(config, DepthSettings(depth, sync, obstacles, is_strict=True))

    def _prepare(self) -> None:
        """Plans the kernels once the camera is known, unless a sweep comes first."""
        with contextlib.suppress(InputError):  # The report names it.
            if self._statistics.last_arrival is None:
                if not (camera := self._pipeline.sync.camera()):
                    return
                for completer in self._pipeline.completers:
                    completer.prepare(camera)
        self._preparing.cancel()

    def _submit(self, frame: Frame | InputError, arrival: float) -> None:
        if not self._pipeline.completers:  # Its report says why.
            self._statistics.count("unusable")
        elif isinstance(frame, InputError):
            self._fail(frame)
        elif isinstance(frame, SweepFrame):
            self._deskewed_by = frame.deskewed_by or ""
            if self._worker.submit(partial(self._work, frame, arrival)):
                self._statistics.count("skipped")
            if frame.check:
                self._checker.submit(partial(self._check, frame))

    def _work(self, frame: Frame, arrival: float, turn: Turn) -> None:
        try:
            problem = ""
            if wanted := self._subscribed():
                with turn.overlapped():
                    result = self._pipeline.complete(frame, "depth/points" in wanted, turn.number)
                self._lane, problem = turn.number, result.problem
                skipped, encoding = self._statistics.counts["skipped"], self._config.encoding
                outputs = depth_outputs(result, wanted, encoding, skipped, self._diagnostics)
                self._publishers.publish(outputs)
                now = time.monotonic()
                self._statistics.add_result(now, (now - arrival) * 1000, result.pipeline_ms)
            self._diagnostics.hold("sweep", problem, Level.WARN)
        except Exception as error:  # One sweep must never end the node.
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._statistics.count("unusable")
        self._diagnostics.hold("sweep", f"no depth from a sweep: {cause_of(error)}")

    def _check(self, frame: Frame, _: Turn) -> None:
        try:
            if checked := frame.check and frame.check():
                self._publishers.publish([overlay_output(frame, checked)])
        except Exception as error:  # One frame must never end the thread.
            self._diagnostics.remark(f"no calibration check from an image: {cause_of(error)}")

    def _subscribed(self) -> list[str]:
        """The topics that need depth."""
        return [topic for topic in self._publishers.subscribed() if topic != "depth/overlay"]

    def _report(self) -> None:
        completers, subscribed = self._pipeline.completers, self._subscribed()
        completer = completers[self._lane % len(completers)] if completers else None
        if self._statistics.falls_behind():
            self._diagnostics.remark(
                "skipping sweeps to keep up: lower scale, crop, or raise threads"
            )
        if completer and completer.has_fallen_back:
            self._diagnostics.remark(completer.backend_note)
        values = {
            "backend": completer.backend if completer else "none",
            "backend_note": completer.backend_note if completer else "",
            **self._statistics.values(time.monotonic()),
            **self._inputs.report(),
            "deskewed_by": self._deskewed_by,
            **self._alignment(),
            "subscribed": short_names(subscribed),
            **self._own_values(),
        }
        values["camera_source"] = self._config.camera_file or values["camera_source"]
        when_well = "publishing depth" if subscribed else "idle: no output has a subscriber"
        self._diagnostics.publish(when_well, self._inputs.lidar_frame, values)

    def _alignment(self) -> dict[str, str]:
        """Warn of a misalignment, and return the values for the diagnostics."""
        monitor, verdict = self._pipeline.monitor, self._pipeline.verdict
        status = verdict.status if verdict else "unknown"
        if monitor and verdict and verdict.cause == "rotation":
            is_correcting = self._pipeline.sync.settings.sync.correct_alignment
            is_corrected = is_correcting and monitor.latest_correction is verdict.correction
            advice = "the projection is corrected" if is_corrected else "calibrate them again"
            text = f"the LiDAR and the camera are misaligned, {verdict.reason}: {advice}"
            self._diagnostics.remark(text)
        elif warning := warning_of(verdict):
            self._diagnostics.remark(warning)
        errors = (verdict and verdict.known_error_deg) or [float("nan")] * 3
        return {
            "alignment": status,
            "alignment_reason": verdict.reason if verdict else "cannot tell: no frame checked yet",
            **{f"{axis}_error_deg": f"{e:.2f}" for axis, e in zip(AXES, errors, strict=True)},
        }

    def _own_values(self) -> dict[str, str]:
        """What a subclass adds to the diagnostics."""
        return {}


def main() -> int:
    return run_node("depth_completion", DepthCompletion)


if __name__ == "__main__":
    sys.exit(main())
