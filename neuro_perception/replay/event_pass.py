"""A recording's events through the filter, the gesture network and the motion detector."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from neuro_perception.depth.pipeline import DepthResult
from neuro_perception.errors import InputError
from neuro_perception.events.gestures.recogniser import GestureRecogniser
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.motion.detector import MovingObject, Sighting
from neuro_perception.events.motion.stage import DEPTH_LAG_US
from neuro_perception.events.pipeline import EventPipeline, EventResult, Snapshot, Stages
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.messages.image import as_published
from neuro_perception.messages.results import EventOutputs, snapshot_rates, wake_output
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.replay import gesture_scores, pictures
from neuro_perception.replay.labels import read_labels, start_ns
from neuro_perception.replay.object_scores import ObjectScores, read_boxes
from neuro_perception.replay.pictures import Gallery
from neuro_perception.replay.progress import Elapsed, Stopwatch
from neuro_perception.replay.recorder import Context
from neuro_perception.runtime.timing import timing_stages
from neuro_perception.sensors.events import EventBatch

_AFTER_ALL_NS = 1 << 63  # The last objects may need depth from after the last event.
_COAST_S = 0.2  # An object is still shown for a moment after its last event.
_SHOWN = "events/preview", "gesture/saliency"
MAX_LISTED = 10_000  # Gestures, in `metrics.json` and the report. All are scored and recorded.


@dataclasses.dataclass
class _Recognition:
    pipeline: EventPipeline
    found: list[Gesture] = dataclasses.field(default_factory=list)
    listed: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    watch: Stopwatch = dataclasses.field(default_factory=Stopwatch)


class EventPass:
    """It never hurries. Variants after the first only recognise gestures in its filtered events."""

    def __init__(self, context: Context, cleanup: contextlib.ExitStack) -> None:
        self._context, job, notes = context, context.job, context.notes
        setup, (first, *others) = job.setup, job.setup.variants
        self._labels = read_labels(job.labels) if job.labels else None
        self._boxes = read_boxes(job.boxes) if job.boxes else None
        self._object_scores: ObjectScores | None = None
        self._recording = setup.event_recording(job.input, notes, motion=True)
        self._stream = self._recording.stream
        self._first = _Recognition(setup.event_pipeline(notes, gestures=True, motion=True))
        self._variants = {first.name: self._first}
        for each in (each for each in others if each.gesture != first.gesture):
            stages = Stages(recogniser=GestureRecogniser(each.gesture), notes=notes)
            self._variants[each.name] = _Recognition(EventPipeline(stages=stages))
        pipeline = self._first.pipeline
        pipeline.snapshot_hz = snapshot_rates({*_SHOWN, *context.recorder.wanted}, setup.preview_hz)
        assert pipeline.stages.motion is not None
        self._motion, self._tally = pipeline.stages.motion, pipeline.stages.tally
        # With no hurry, a window's depth may be that of the next.
        self._motion.depth_lag_us = DEPTH_LAG_US if setup.choices.is_strict else 1 - WINDOW_US
        if is_bag(job.input):
            context.depth_listeners.append(self._hear_depth)
        self._outputs, self.elapsed = EventOutputs(), Elapsed()
        self._in_view: tuple[MovingObject, ...] = ()
        self._ids, self._looming = set[int](), set[int]()
        self._saliency: Any = None
        self._has_news = False
        self.gallery = Gallery(job.out, setup.replay.samples, 0.5 / setup.preview_hz)
        cleanup.callback(self.gallery.close)

    @property
    def completed(self) -> int:
        return self._tally["events_in"]

    def steps(self) -> Iterator[int]:
        """Yields each batch's stamp before it works on it; if strict, the time that it came."""
        pipeline, watch = self._first.pipeline, self._first.watch
        is_strict = self._context.job.setup.choices.is_strict
        watch.start()
        for batch in (each for each in pipeline.batches(self._recording) if len(each.events)):
            watch.lap("read")
            first_us, last_us = batch.events["t"][[0, -1]].tolist()
            yield batch.arrival_ns if is_strict else 1000 * (last_us + WINDOW_US)
            if self.elapsed.first_ns is None:
                job, notes = self._context.job, self._context.notes
                origin_ns = start_ns(job.input, self._stream.name, 1000 * first_us, notes)
                self.elapsed.move_to(origin_ns)
                if self._boxes:
                    self._object_scores = ObjectScores(self._boxes, origin_ns / 1e9)
                self._context.recorder.write([wake_output(1000 * first_us, False)])
            self.elapsed.move_to(1000 * first_us)
            self.elapsed.move_to(1000 * last_us)
            self._take(self._fed(self._first, batch))
            watch.start()
        yield _AFTER_ALL_NS
        self._take(pipeline.finish())
        for each in list(self._variants.values())[1:]:
            self._recognised(each, each.pipeline.finish())

    def summary(self) -> dict[str, Any]:
        """For `metrics.json`."""
        context, tally = self._context, self._tally
        if tally["shed"]:
            context.skips.add("events", "they came faster than max_rate", count=tally["shed"])
        scores, last_s = (
            self._object_scores,
            (self.elapsed.first_ns or 0) / 1e9 + self.elapsed.seconds,
        )
        if scores and scores.last_s > last_s + _COAST_S:
            context.notes.remark("some boxes lie after the last event: are their times in seconds?")
        return {
            "stream": self._stream.name,
            "events": tally["events_in"],
            "kept": tally["events_out"],
            "moving_objects": len(self._ids),
            "looming_objects": len(self._looming),
            **({"objects": scores.summary()} if scores else {}),
            "variants": {name: self._summary_of(each) for name, each in self._variants.items()},
        }

    def _summary_of(self, variant: _Recognition) -> dict[str, Any]:
        recogniser, notes = variant.pipeline.stages.recogniser, self._context.notes
        assert recogniser is not None
        summary: dict[str, Any] = {"backend": recogniser.backend, "found": len(variant.found)}
        if self._labels is not None:
            known = recogniser.vote.session.graph.readout.labels
            first_s = (self.elapsed.first_ns or 0) / 1e9
            labels = gesture_scores.spelt_as(
                gesture_scores.on_event_clock(self._labels, first_s), known
            )
            if unknown := sorted({label.name for label in labels} - set(known)):
                notes.remark(f"the gesture model does not know {', '.join(unknown[:10])}")
            if any(label.start_s > first_s + self.elapsed.seconds for label in labels):
                notes.remark("some labels start after the last event: are their times in seconds?")
            summary |= gesture_scores.score_gestures(variant.found, labels, self.elapsed.seconds)
        latency = self._first.watch.summary() | variant.watch.summary()
        return summary | {"latency_ms": latency, "gestures": variant.listed}

    def _fed(self, variant: _Recognition, batch: EventBatch) -> EventResult:
        variant.watch.start()
        with timing_stages(variant.watch.lap):
            return variant.pipeline.feed(batch)

    def _take(self, result: EventResult) -> None:
        recorder, frames = self._context.recorder, (self._recording.frame_id, self._motion.frame)
        recorder.write(self._outputs.of(result, recorder.wanted, *frames))
        self._recognised(self._first, result)
        for each in list(self._variants.values())[1:]:
            for batch in result.filtered:
                self._recognised(each, self._fed(each, batch))
        if self._object_scores:
            self._object_scores.add(result.sightings)
        self._has_news |= bool(result.gestures)
        seen: list[Sighting | Snapshot] = [*result.sightings, *reversed(result.snapshots)]
        for item in sorted(seen, key=lambda item: item.time_us):
            if isinstance(item, Sighting):
                self._sighted(item.objects)
            elif item.kind == "saliency":
                self._saliency = item.content
            elif item.kind == "preview":
                self._show(item.time_us, item.content)

    def _recognised(self, variant: _Recognition, result: EventResult) -> None:
        variant.found += result.gestures
        variant.listed += [
            {
                "label": gesture.label,
                "confidence": round(gesture.confidence, 3),
                "recognised_s": gesture.recognised_us / 1e6,
                "time_s": self.elapsed.of(1000 * gesture.recognised_us),
            }
            for gesture in result.gestures[: MAX_LISTED - len(variant.listed)]
        ]

    def _sighted(self, objects: tuple[MovingObject, ...]) -> None:
        self._in_view = objects
        self._ids.update(each.id for each in objects)
        looming = {each.id for each in objects if each.time_to_contact < math.inf}
        self._has_news |= not looming <= self._looming
        self._looming |= looming

    def _hear_depth(self, result: DepthResult) -> None:
        read = partial(as_published, result.depth, self._context.job.setup.encoding)
        try:
            self._motion.add_depth(result.stamp_ns, result.camera, read)
        except InputError as error:
            self._context.notes.remark(f"moving objects have no distance: {error}")

    def _show(self, time_us: int, preview: Any) -> None:
        time_s = min(self.elapsed.of(1000 * time_us), self.elapsed.seconds)
        if not self.gallery.wants(time_s, self._has_news) or preview.min() == preview.max():
            return
        with self._context.apart.timed():
            objects = [
                {
                    name: round(value, 2)
                    for name, value in vars(thing).items()
                    if name not in ("bearing", "time_us") and math.isfinite(value)
                }
                for thing in self._in_view
            ]
            saliency = self._saliency
            moment = {
                "events": pictures.data_url(preview),
                "saliency": "" if saliency is None else pictures.saliency_picture(saliency),
                "size": preview.shape[::-1],
                "objects": objects,
            }
            self.gallery.add(time_s, moment, self._has_news)
            self._has_news = False
