"""Every sweep of a recording through the depth pipeline, and a sample of them scored and drawn."""

import contextlib
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from neuro_perception.depth.alignment.advice import warning_of
from neuro_perception.depth.alignment.check import FRAMES, AlignmentCheck
from neuro_perception.depth.pipeline import DepthResult
from neuro_perception.depth.sync.frames import Frame, SweepFrame
from neuro_perception.errors import InputError
from neuro_perception.messages.results import depth_outputs, overlay_output
from neuro_perception.recordings.alignment import correction_for
from neuro_perception.recordings.recording import open_recording
from neuro_perception.replay import pictures
from neuro_perception.replay.depth_scores import DepthScores, Scored, sparse_image
from neuro_perception.replay.pictures import Gallery
from neuro_perception.replay.progress import Elapsed, Stopwatch
from neuro_perception.replay.recorder import Context
from neuro_perception.replay.truth import open_truth
from neuro_perception.runtime.timing import timing_stages

_MOST_DRAWINGS = 2  # That wait for the worker, each with its frame.


class DepthPass:
    """Variants that differ only in their gestures share one run."""

    def __init__(self, context: Context, cleanup: contextlib.ExitStack) -> None:
        self._context, job, notes = context, context.job, context.notes
        setup, self._config = job.setup, job.setup.depth
        self._recording = open_recording(job.input, setup.choices, notes)
        self._pipelines = {
            each.name: cleanup.enter_context(setup.depth_pipeline(notes, each.depth))
            for each in setup.variants
            if each is setup.variants[0] or each.depth != self._config
        }
        self._first = self._pipelines[setup.variants[0].name]
        self._completers = {name: each.completers[0] for name, each in self._pipelines.items()}
        self._watches = {name: Stopwatch() for name in self._pipelines}
        self._reading, self.elapsed, self.completed = Stopwatch(), Elapsed(), 0
        names = self._recording.names
        truth = open_truth(job.input, job.truth, names, notes)
        self._worker = cleanup.enter_context(ThreadPoolExecutor(1))
        self._drawings: deque[Future[None]] = deque()
        self._scores = DepthScores(self._completers, self._config, truth, self._worker)
        self._sampled = _spread(len(names), setup.replay.samples)
        # The report's verdict is on the whole recording, and the pipeline's on its last frames.
        # Of a short one, these are the frames that the `calibration` command takes.
        self._checked = {math.ceil(n * max(len(names) / FRAMES, 1)) for n in range(FRAMES)}
        self._check = AlignmentCheck(self._config)
        with context.apart.timed():
            if found := correction_for(job.input, setup.choices, self._config, notes):
                self._first.fixed_correction = found.correction
        self.gallery = Gallery(job.out, setup.replay.samples)
        cleanup.callback(self.gallery.close)
        self.overlay = ""

    def steps(self) -> Iterator[int]:
        """Yields each frame's stamp before it works on it; if strict, the time that it is ready."""
        is_strict = self._context.job.setup.choices.is_strict
        self._reading.start()
        for index, (name, frame) in enumerate(self._first.frames(self._recording)):
            self._reading.lap("read")
            self._reading.close()
            try:
                if isinstance(frame, InputError):
                    raise frame
                yield self._first.sync.ready_ns if is_strict else frame.stamp_ns
                self._take(index, name, frame)
            except InputError as error:
                self._context.notes.incomplete = True
                self._context.skips.add("sweeps", str(error), name)
            self._reading.start()

    def summary(self) -> dict[str, Any]:
        """For `metrics.json`. After it, the gallery is whole."""
        self._finish_drawings(0)
        variants = {}
        for name, completer in self._completers.items():
            if completer.backend_note:
                self._context.notes.remark(completer.backend_note)
            latency = {"latency_ms": self._reading.summary() | self._watches[name].summary()}
            variants[name] = {"backend": completer.backend, **self._scores.of(name), **latency}
        verdict = self._check.estimate()
        if verdict.frames:
            self.overlay = pictures.data_url(self._check.overlay())
        verdict = self._first.sensible(verdict) or verdict
        if warning := warning_of(verdict):
            self._context.notes.remark(warning)
        return {
            "sweeps": len(self._recording.names),
            "completed": self.completed,
            "scored": self._scores.count,
            "scored_against": self._scores.against,
            "calibration": {
                "status": verdict.status,
                "reason": verdict.reason,
                "error_deg": verdict.known_error_deg,
                "cause": verdict.cause,
                "remedy": verdict.remedy,
            },
            "baseline": self._scores.baseline(),
            "variants": variants,
        }

    def _take(self, index: int, name: str, frame: Frame) -> None:
        context, setup, recorder = self._context, self._context.job.setup, self._context.recorder
        results = {variant: self._complete(variant, frame) for variant in self._pipelines}
        first = next(iter(results.values()))
        if first.problem:
            context.skips.add("blank images", first.problem, name)
        self.elapsed.move_to(frame.stamp_ns)
        self.completed += 1
        recorder.write(depth_outputs(first, recorder.wanted, setup.encoding, 0, context.notes))
        for listener in context.depth_listeners:
            listener(first)
        is_correcting = setup.choices.is_strict and setup.choices.rig.correct_alignment
        with context.apart.timed():
            is_wanted = is_correcting or "depth/overlay" in recorder.wanted
            if is_wanted and frame.check and (checked := frame.check()):
                recorder.write([overlay_output(frame, checked)])
            if index in self._checked and isinstance(frame, SweepFrame) and frame.image is not None:
                self._check.add(
                    frame.sweep.with_intensity(), frame.camera, frame.lidar_to_camera, frame.image
                )
            if index in self._sampled:
                self._examine(name, frame, results)

    def _complete(self, variant: str, frame: Frame) -> DepthResult:
        watch = self._watches[variant]
        with_colours = "depth/points" in self._context.recorder.wanted
        watch.start()
        with timing_stages(watch.lap):
            result = self._pipelines[variant].complete(frame, with_colours)
        watch.lap("blend")
        watch.close(with_total=True)
        return result

    def _examine(self, name: str, frame: Frame, results: dict[str, DepthResult]) -> None:
        scored = obstacles = None
        try:
            scored = self._scores.add(name, frame.stamp_ns, frame, results)
        except InputError as error:
            self._context.skips.add("scores", str(error), name)
        with contextlib.suppress(InputError):  # Where obstacles are recorded, the cause is named.
            obstacles = next(iter(results.values())).obstacles()
        photo, time_s = frame.image, self.elapsed.seconds
        if photo is not None:
            x, y, width, height = self._config.crop
            photo = photo[y:, x:][: height or None, : width or None]
        sparse = sparse_image(frame, self._config)

        def draw() -> None:
            shown_input = pictures.input_picture(sparse, photo)
            moment = {"name": name, "input": shown_input, "variants": _drawn(results, scored)}
            if obstacles is not None:
                moment["obstacles"] = pictures.obstacle_picture(obstacles)
            self.gallery.add(time_s, moment)

        self._finish_drawings(_MOST_DRAWINGS)
        self._drawings.append(self._worker.submit(draw))

    def _finish_drawings(self, left: int) -> None:
        while len(self._drawings) > left:
            self._drawings.popleft().result()


def _drawn(results: dict[str, DepthResult], scored: Scored | None) -> dict[str, dict[str, Any]]:
    variants: dict[str, dict[str, Any]] = {}
    for variant, result in results.items():
        variants[variant] = {
            "depth": pictures.depth_picture(result.depth),
            "confidence": pictures.confidence_picture(result.confidence),
        }
        if scored:
            error = pictures.error_picture(scored.depths[variant], scored.truth)
            variants[variant] |= {"error": error, "mae_mm": round(scored.mae_mm[variant], 1)}
    return variants


def _spread(count: int, most: int) -> set[int]:
    return set(np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist())
