"""A recording's events through the filter, the gesture network and the motion detector."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.gestures.recogniser import GestureRecogniser
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.images import blank_preview, draw_events
from neuro_perception.events.motion.detector import MotionDetector, Sighting
from neuro_perception.events.motion.ranging import DepthSeen
from neuro_perception.events.voxels import WINDOW_US
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.recordings.events.vehicle import BagVehicle
from neuro_perception.replay import gesture_scores, pictures
from neuro_perception.replay.context import Context
from neuro_perception.replay.gallery import Gallery
from neuro_perception.replay.labels import read_labels
from neuro_perception.replay.progress import Elapsed
from neuro_perception.replay.stopwatch import Stopwatch
from neuro_perception.sensors.events import (
    EventBatch,
    Tally,
    describe_damage,
    first_at,
    join_batches,
)

_PREVIEW_US = 50_000
_SETTLING_US = 1_000_000  # After the last event.
_SAME_CLOCK_NS = 10**9
_MAX_BATCH = 1 << 20
MAX_LISTED = 10_000  # Gestures, in `metrics.json` and the report. All are scored and recorded.


@dataclasses.dataclass
class _Recognition:
    recogniser: GestureRecogniser
    found: list[Gesture] = dataclasses.field(default_factory=list)
    listed: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    watch: Stopwatch = dataclasses.field(default_factory=Stopwatch)


class EventPass:
    """Takes events 10 ms at a time, as the nodes do, and never hurries."""

    def __init__(self, context: Context, cleanup: contextlib.ExitStack) -> None:
        self._context, job, notes = context, context.job, context.notes
        setup, topics, first = job.setup, job.setup.topics, job.setup.variants[0]
        self._labels = read_labels(job.labels) if job.labels else None
        self._stream = open_events(job.input, notes, topics.events, setup.sensor_size)
        self._tally = Tally()
        self._ingest = EventIngest(setup.ingest, self._tally)
        self._detector = MotionDetector(setup.motion)
        self._variants = {
            each.name: _Recognition(GestureRecogniser(each.gesture))
            for each in setup.variants
            if each is first or each.gesture != first.gesture
        }
        self._first, self._feed = self._variants[first.name], None
        if is_bag(job.input):
            chosen = self._stream.name, topics.imu, topics.odom, topics.event_camera_info
            self._feed = BagVehicle(
                job.input, self._detector, setup.motion.camera_frame, *chosen, notes=notes
            )
        frame = self._feed.frame if self._feed else setup.motion.camera_frame
        self._frame_id = frame or "event_camera"
        self._watch, self.elapsed = Stopwatch(), Elapsed()
        self._depth: DepthSeen | None = None
        self._in_view, self._ids, self._looming = Sighting(0, []), set[int](), set[int]()
        self._preview, self._preview_us, self._has_news = blank_preview((1, 1)), 0, False
        self.gallery = Gallery(job.out, setup.replay.samples, _PREVIEW_US / 1e6)
        cleanup.callback(self.gallery.close)

    @property
    def completed(self) -> int:
        return self._tally["events_in"]

    def steps(self) -> Iterator[int]:
        """Yields each batch's stamp before it works on it."""
        last_us = None
        self._watch.start()
        for raw in _in_windows(self._stream.batches(self._tally)):
            self._watch.lap("read")
            first_us, last_us = raw.events["t"][[0, -1]].tolist()
            yield 1000 * last_us
            if self.elapsed.first_ns is None:
                self.elapsed.move_to(self._origin_ns(1000 * first_us))
            self.elapsed.move_to(1000 * first_us)
            self.elapsed.move_to(1000 * last_us)
            self._take(raw, last_us)
            self._watch.start()
        if last_us is not None:
            self._sighted(self._detector.advance(last_us + _SETTLING_US))
            for each in self._variants.values():
                self._recognised(each, each.recogniser.advance(last_us + _SETTLING_US))
        if self._feed:
            self._feed.close()

    def summary(self) -> dict[str, Any]:
        """For `metrics.json`."""
        context, tally = self._context, self._tally
        for damage in describe_damage(tally):
            context.notes.loss(damage)
        if tally["shed"]:
            context.skips.add("events", "they came faster than max_rate", count=tally["shed"])
        return {
            "stream": self._stream.name,
            "events": tally["events_in"],
            "kept": tally["events_out"],
            "moving_objects": len(self._ids),
            "looming_objects": len(self._looming),
            "variants": {name: self._summary_of(each) for name, each in self._variants.items()},
        }

    def _origin_ns(self, first_ns: int) -> int:
        """Time counts from a bag's start, as in a player, if the events are on its clock."""
        path = self._context.job.input
        if not is_bag(path):
            return first_ns
        with Bag(path, self._context.notes) as bag:
            start_ns, own_ns = (
                next((record.time_ns for record in bag.records(topics)), first_ns)
                for topics in (bag.topics, [self._stream.name])
            )
        return min(start_ns, first_ns) if abs(own_ns - first_ns) < _SAME_CLOCK_NS else first_ns

    def _summary_of(self, variant: _Recognition) -> dict[str, Any]:
        recogniser, notes = variant.recogniser, self._context.notes
        if recogniser.backend_note:
            notes.remark(recogniser.backend_note)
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
        latency = self._watch.summary() | variant.watch.summary()
        return summary | {"latency_ms": latency, "gestures": variant.listed}

    def _take(self, raw: EventBatch, last_us: int) -> None:
        self._watch.start()
        batch = self._ingest.process(raw)
        self._watch.lap("filter")
        if len(batch.events):
            if self._feed:
                self._feed.until(last_us)
            sightings = self._detector.process(batch)
            self._watch.lap("motion")
            self._sighted(sightings)
            for each in self._variants.values():
                each.watch.start()
                gestures = each.recogniser.process(batch)
                each.watch.lap("gesture")
                self._recognised(each, gestures)
        if self._preview.shape != batch.size[::-1]:
            self._preview = blank_preview(batch.size)
        draw_events(self._preview, batch.events)
        if abs(last_us - self._preview_us) >= _PREVIEW_US:
            self._show(last_us)
            self._preview = blank_preview(batch.size)
            self._preview_us, self._has_news = last_us, False

    def _recognised(self, variant: _Recognition, gestures: list[Gesture]) -> None:
        variant.found += gestures
        for gesture in gestures:
            if len(variant.listed) < MAX_LISTED:
                variant.listed.append(
                    {
                        "label": gesture.label,
                        "confidence": round(gesture.confidence, 3),
                        "recognised_s": gesture.recognised_us / 1e6,
                        "time_s": self.elapsed.of(1000 * gesture.recognised_us),
                    }
                )
            if variant is self._first:
                self._has_news = True
                self._context.recorder.gesture(gesture, self._frame_id)

    def _sighted(self, sightings: list[Sighting]) -> None:
        for sighting in map(self._ranged, sightings):
            self._in_view = sighting
            self._ids.update(each.id for each in sighting.objects)
            looming = {each.id for each in sighting.objects if each.time_to_contact < math.inf}
            self._has_news |= not looming <= self._looming
            self._looming |= looming
            self._context.recorder.sighting(sighting, self._detector.lens(), self._frame_id)

    def _ranged(self, sighting: Sighting) -> Sighting:
        if not (self._feed and self._context.newest_depth):
            return sighting
        [(stamp_ns, image)] = self._context.newest_depth
        if not self._depth or self._depth.time_us != stamp_ns // 1000:
            try:
                pose = self._feed.tree.lookup(self._frame_id, image.camera.frame_id, stamp_ns)
            except InputError as error:
                self._context.notes.remark(f"moving objects have no distance: {error}")
                return sighting
            self._depth = DepthSeen(stamp_ns // 1000, image.camera, lambda: image.depth, pose)
        return self._depth.ranged(sighting, self._detector.lens())

    def _show(self, time_us: int) -> None:
        recorder, saliency = self._context.recorder, self._first.recogniser.saliency_picture()
        recorder.image("events/preview", 1000 * time_us, self._frame_id, self._preview, "mono8")
        if saliency is not None:
            recorder.image("gesture/saliency", 1000 * time_us, self._frame_id, saliency, "mono8")
        if not self.gallery.wants(self.elapsed.seconds, self._has_news):
            return
        with self._context.apart.timed():
            objects = [
                {
                    name: round(value, 2)
                    for name, value in vars(thing).items()
                    if name != "bearing" and math.isfinite(value)
                }
                for thing in self._in_view.objects
            ]
            moment = {
                "events": pictures.data_url(self._preview),
                "saliency": "" if saliency is None else pictures.saliency_picture(saliency),
                "size": self._preview.shape[::-1],
                "objects": objects,
            }
            self.gallery.add(self.elapsed.seconds, moment, self._has_news)


def _in_windows(batches: Iterable[EventBatch]) -> Iterator[EventBatch]:
    """However the recording is cut up, one batch for each window that has events."""
    held: list[EventBatch] = []
    window = count = 0
    for batch in batches:
        events = batch.events
        while len(events):
            first_us = int(events["t"][0])
            if held and (first_us // WINDOW_US != window or count > _MAX_BATCH):
                yield from join_batches(held)
                held, count = [], 0
            window = first_us // WINDOW_US
            end = first_at(events, (window + 1) * WINDOW_US)
            held.append(EventBatch(events[:end], batch.size))
            events, count = events[end:], count + end
    yield from join_batches(held)
