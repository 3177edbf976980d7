"""Every sweep of a recording through the depth pipeline, and a sample of them scored and drawn."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from neuro_perception.depth.alignment.check import FRAMES, AlignmentCheck
from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
from neuro_perception.errors import InputError
from neuro_perception.offload.completer import open_completer
from neuro_perception.recordings.alignment import correction_for
from neuro_perception.recordings.frames import Frame, SparseFrame, SweepFrame
from neuro_perception.recordings.recording import open_recording
from neuro_perception.replay import pictures
from neuro_perception.replay.context import Context
from neuro_perception.replay.depth_scores import DepthScores, sparse_image
from neuro_perception.replay.gallery import Gallery
from neuro_perception.replay.progress import Elapsed
from neuro_perception.replay.stopwatch import Stopwatch
from neuro_perception.replay.truth import open_truth
from neuro_perception.runtime.timing import timing_stages

_PERIOD_NS = 100_000_000  # Of frames that have no stamps.


class DepthPass:
    """Variants that differ only in their gestures share one run."""

    def __init__(self, context: Context, cleanup: contextlib.ExitStack) -> None:
        self._context, job, notes = context, context.job, context.notes
        setup, self._config = job.setup, job.setup.variants[0].depth
        self._recording = open_recording(job.input, setup.choices, notes)
        self._configs = {setup.variants[0].name: self._config}
        self._configs |= {
            each.name: each.depth for each in setup.variants if each.depth != self._config
        }
        self._completers = {
            name: cleanup.enter_context(open_completer(config, setup.link, notes.remark_once))
            for name, config in self._configs.items()
        }
        self._watches = {name: Stopwatch() for name in self._configs}
        self._reading, self.elapsed, self.completed = Stopwatch(), Elapsed(), 0
        names = self._recording.names
        truth = open_truth(job.input, job.truth, names, notes)
        self._scores = DepthScores(self._completers, self._config, truth)
        self._sampled = _spread(len(names), setup.replay.samples)
        self._checked, self._check = _spread(len(names), FRAMES), AlignmentCheck(self._config)
        with context.apart.timed():
            self._mend = correction_for(job.input, setup.choices, self._config, notes)
        self.gallery = Gallery(job.out, setup.replay.samples)
        cleanup.callback(self.gallery.close)
        self.overlay = ""

    def steps(self) -> Iterator[int]:
        """Yields each frame's stamp before it works on it."""
        self._reading.start()
        for index, (name, frame) in enumerate(self._recording.frames):
            self._reading.lap("read")
            try:
                if isinstance(frame, InputError):
                    raise frame
                stamp_ns = frame.sweep.stamp_ns if isinstance(frame, SweepFrame) else 0
                stamp_ns = stamp_ns or (index + 1) * _PERIOD_NS
                yield stamp_ns
                self._take(index, name, frame, stamp_ns)
            except InputError as error:
                self._context.notes.incomplete = True
                self._context.skips.add("sweeps", str(error), name)
            self._reading.start()

    def summary(self) -> dict[str, Any]:
        """For `metrics.json`."""
        variants = {}
        for name, completer in self._completers.items():
            if completer.backend_note:
                self._context.notes.remark(completer.backend_note)
            latency = {"latency_ms": self._reading.summary() | self._watches[name].summary()}
            variants[name] = {"backend": completer.backend, **self._scores.of(name), **latency}
        verdict = self._check.estimate()
        if verdict.frames:
            self.overlay = pictures.data_url(self._check.overlay())
        return {
            "sweeps": len(self._recording.names),
            "completed": self.completed,
            "scored": self._scores.count,
            "scored_against": self._scores.against,
            "calibration": {
                "status": verdict.status,
                "reason": verdict.reason,
                "error_deg": [round(angle, 3) for angle in verdict.error_deg],
            },
            "baseline": self._scores.baseline(),
            "variants": variants,
        }

    def _take(self, index: int, name: str, given: Frame, stamp_ns: int) -> None:
        context, frame = self._context, given
        if self._mend and isinstance(given, SweepFrame):
            pose = self._mend.correction @ given.lidar_to_camera
            frame = dataclasses.replace(given, lidar_to_camera=pose)
        frame_id = context.job.setup.choices.camera_frame or frame.camera.frame_id or "camera"
        frame = dataclasses.replace(
            frame, camera=dataclasses.replace(frame.camera, frame_id=frame_id)
        )
        results = {key: self._complete(key, each, frame) for key, each in self._completers.items()}
        first = next(iter(results.values()))
        if not first.returns:
            context.skips.add("blank images", "no return falls inside the image", name)
        self.elapsed.move_to(stamp_ns)
        self.completed += 1
        context.recorder.depth(first, stamp_ns)
        context.newest_depth.append((stamp_ns, first))
        if isinstance(frame, SweepFrame):
            context.recorder.obstacles(first, stamp_ns, frame, context.notes)
        with context.apart.timed():
            if index in self._checked and isinstance(given, SweepFrame) and given.image is not None:
                self._check.add(
                    given.sweep.points, given.camera, given.lidar_to_camera, given.image
                )
            if index in self._sampled:
                self._examine(name, stamp_ns, frame, results)

    def _complete(self, variant: str, completer: DepthCompleter, frame: Frame) -> DepthImage:
        uses_image = self._configs[variant].guided or self._context.recorder.takes_all
        image, watch = frame.image if uses_image else None, self._watches[variant]
        watch.start()
        with timing_stages(watch.lap):
            if isinstance(frame, SparseFrame):
                result = completer.complete_sparse(frame.depth, frame.camera, image)
            else:
                points = frame.sweep.points
                result = completer.complete(points, frame.camera, frame.lidar_to_camera, image)
        watch.lap("blend")
        watch.total()
        return result

    def _examine(
        self, name: str, stamp_ns: int, frame: Frame, results: dict[str, DepthImage]
    ) -> None:
        variants: dict[str, dict[str, Any]] = {
            variant: {
                "depth": pictures.depth_picture(result.depth),
                "confidence": pictures.confidence_picture(result.confidence),
            }
            for variant, result in results.items()
        }
        try:
            scored = self._scores.add(name, stamp_ns, frame, results)
        except InputError as error:
            self._context.skips.add("scores", str(error), name)
        else:
            for variant, shown in variants.items():
                shown["error"] = pictures.error_picture(scored.depths[variant], scored.truth)
                shown["mae_mm"] = round(scored.mae_mm[variant], 1)
        photo = frame.image
        if photo is not None:
            x, y, width, height = self._config.crop
            photo = photo[y:, x:][: height or None, : width or None]
        shown_input = pictures.input_picture(sparse_image(frame, self._config), photo)
        moment = {"name": name, "input": shown_input, "variants": variants}
        self.gallery.add(self.elapsed.seconds, moment)


def _spread(count: int, most: int) -> set[int]:
    return set(np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist())
