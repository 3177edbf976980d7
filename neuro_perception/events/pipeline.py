"""The event pipeline: a camera's events in; gestures and moving objects out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import TOLERANCE_US
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.gestures.health import HealthCheck, LayerHealth
from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.images import blank_preview, draw_events
from neuro_perception.events.motion.detector import MotionConfig, MovingObject, Sighting
from neuro_perception.events.motion.lens import Pinhole
from neuro_perception.events.motion.stage import MotionInput, MotionStage
from neuro_perception.events.windows import LATE_WINDOWS, WINDOW_US, by_window
from neuro_perception.notes import Notes
from neuro_perception.runtime.timing import end_stage
from neuro_perception.sensors.events import (
    MAX_TIME_US,
    EventBatch,
    Tally,
    check_sensor_size,
    checked_events,
    describe_damage,
)
from neuro_perception.settings import configured

REST_US = 1_000_000  # Of stillness, by when every stage has come to rest.
_STILL_WINDOWS = 70  # Snapshots go on for this long after the last event.


class Recorded(Protocol):
    """A recording of one camera."""

    frame_id: str

    def messages(self, tally: Tally) -> Iterable[EventBatch | MotionInput]: ...


class Snapshot(NamedTuple):
    """The preview, the saliency or the layers' health, at the end of a window."""

    kind: str
    time_us: int
    content: NDArray[np.uint8] | list[LayerHealth]


@dataclass(frozen=True)
class EventResult:
    """What some events revealed. Times are the events' own."""

    gestures: tuple[Gesture, ...]  # Each as soon as it is recognised.
    ended: tuple[Gesture, ...]  # Each again once it is over, with its final `end_us`.
    objects: tuple[MovingObject, ...]  # Each object in each window.
    # The rest is for this package's nodes and replay.
    sightings: tuple[Sighting, ...] = field(repr=False)
    lens: Pinhole | None = field(repr=False, compare=False)
    wake: tuple[tuple[int, bool], ...] = field(repr=False)
    filtered: tuple[EventBatch, ...] = field(repr=False, compare=False)
    snapshots: tuple[Snapshot, ...] = field(repr=False, compare=False)


@dataclass
class Stages:
    """A node that runs alone has only its own. Each may be replaced between two calls."""

    ingest: EventIngest | None = None
    recogniser: GestureRecogniser | None = None
    motion: MotionStage | None = None
    notes: Notes = field(default_factory=Notes)
    tally: Tally = field(default_factory=Tally)


class EventPipeline:
    """The whole recipe, with no clock, thread or topic.

    It works window by window in the events' own time, so packets may be cut in any way.
    """

    def __init__(
        self, width: int = 0, height: int = 0, *, stages: Stages | None = None, **parameters: Any
    ) -> None:
        """Keyword arguments are the event nodes' parameters. `stages` is for this package."""
        if not stages:
            ingest, gesture, motion = configured(
                parameters, IngestConfig, GestureConfig, MotionConfig
            )
            stages = Stages(recogniser=GestureRecogniser(gesture))
            stages.ingest = EventIngest(ingest, stages.tally)
            stages.motion = MotionStage(motion, stages.notes)
        self.stages = stages
        self.snapshot_hz: dict[str, float] = {}  # Of preview, saliency, and layers or health.
        self._size = check_sensor_size((width, height)) if width or height else None
        self._last_us, self._is_finished = -MAX_TIME_US, False
        self._window: int | None = None  # The open one.
        self._heard = 0  # The last that had events.
        self._preview: NDArray[np.uint8] | None = None
        self._health: HealthCheck | None = None
        self._gestures: list[Gesture] = []
        self._sightings: list[Sighting] = []
        self._filtered: list[EventBatch] = []
        self._snapshots: list[Snapshot] = []

    def process(self, events: NDArray[Any]) -> EventResult:
        """Take the next events: a structured array with t (µs), x, y and p, in order of time."""
        if not self._size:
            raise InputError("give EventPipeline the sensor's width and height")
        if self._is_finished:
            raise InputError("this pipeline has finished: make a new one for more events")
        own = checked_events(events, self._size)
        if len(own):
            times = np.maximum(np.maximum.accumulate(own["t"]), self._last_us)
            if (fall_us := int((times - own["t"]).max())) > TOLERANCE_US:
                raise InputError(f"events must be in order of time, but t falls by {fall_us:,} µs")
            if fall_us:
                self.stages.notes.remark("events out of order take the time of the one before")
            own["t"], self._last_us = times, int(times[-1])
        return self.feed(EventBatch(own, self._size))

    def finish(self) -> EventResult:
        """The last result, for what was still under way."""
        self._is_finished = True
        result = self.advance(((self._window or 0) + 1) * WINDOW_US + REST_US)
        notes, tally, motion = self.stages.notes, self.stages.tally, self.stages.motion
        for damage in describe_damage(tally):
            notes.loss(damage)
        if tally["shed"]:
            notes.remark(f"{tally['shed']:,} events were shed, as they came faster than max_rate")
        if motion and motion.has_readings and motion.detector.steps:
            share = 1 - motion.detector.ego.steps_with_gyro / motion.detector.steps
            if share > 0.2:
                notes.remark(f"{share:.0%} of the steps had no IMU or odometry of their time")
        return result

    def run(self, recording: Recorded) -> Iterator[EventResult]:
        """The results of a whole recording, with its IMU and odometry, down to the last one."""
        yield from map(self.feed, self.batches(recording))
        yield self.finish()

    def batches(self, recording: Recorded) -> Iterator[EventBatch]:
        """A recording's events, for `feed`. Its other messages are taken in on the way."""
        if motion := self.stages.motion:
            motion.events_frame = recording.frame_id
        for message in recording.messages(self.stages.tally):
            if isinstance(message, EventBatch):
                yield message
            else:
                self.add(message)

    def add(self, message: MotionInput) -> None:
        """Take a message of the motion stage's other inputs, in the order of arrival."""
        if motion := self.stages.motion:
            motion.turned = self.stages.ingest.config.turned if self.stages.ingest else tuple
            motion.add(message)

    def feed(self, batch: EventBatch, hurry: bool = False) -> EventResult:
        """Take a decoder's events, which this overwrites. With `hurry`, it does less work."""
        ingest = self.stages.ingest
        for window, events in by_window(batch.events):
            self._reach(window, hurry)
            self._heard, part = window, EventBatch(events, batch.size)
            self._take(ingest.process(part, hurry) if ingest else part, hurry)
        return self._result()

    def advance(self, time_us: int) -> EventResult:
        """No event will come before this time: a still scene sends none to say so."""
        if self._window is not None and time_us // WINDOW_US > self._window:
            self._reach(time_us // WINDOW_US, hurry=False)
        return self._result()

    def reconfigure_motion(self, config: MotionConfig) -> None:
        """What was in view ends with the next result."""
        if self.stages.motion:
            self._sightings += self.stages.motion.reconfigure(config)

    def _take(self, filtered: EventBatch, hurry: bool) -> None:
        recogniser, motion = self.stages.recogniser, self.stages.motion
        if "preview" in self.snapshot_hz:
            if self._preview is None or self._preview.shape != filtered.size[::-1]:
                self._preview = blank_preview(filtered.size)
            draw_events(self._preview, filtered.events)
        if self.stages.ingest:
            end_stage("filter")
        if not len(filtered.events):
            return
        self._filtered.append(filtered)
        if recogniser:
            self._gestures += recogniser.process(filtered, hurry)
            end_stage("gesture")
        if motion:
            self._sightings += motion.process(filtered, hurry)
            end_stage("motion")

    def _reach(self, window: int, hurry: bool) -> None:
        """Close every window before that one. An event that is a little late joins the open one."""
        opened, ingest = self._window, self.stages.ingest
        if opened is not None and opened - LATE_WINDOWS <= window <= opened:
            return
        self._window = window
        if ingest and (held := ingest.close_before(window, hurry)):
            self._take(held, hurry)
        if opened is None or window < opened:  # Time has started, or started again.
            return
        for end in range(opened + 1, min(window, self._heard + _STILL_WINDOWS) + 1):
            for kind, hz in self.snapshot_hz.items():
                if int(end * hz * WINDOW_US / 1e6) != int((end - 1) * hz * WINDOW_US / 1e6):
                    self._advance(end, hurry)
                    if (content := self._snapshot(kind)) is not None:
                        self._snapshots.append(Snapshot(kind, end * WINDOW_US, content))
                    end_stage("pictures")
        self._advance(window, hurry)
        end_stage("window")

    def _advance(self, window: int, hurry: bool) -> None:
        if recogniser := self.stages.recogniser:
            self._gestures += recogniser.advance(window * WINDOW_US, hurry)
            end_stage("gesture")
        if motion := self.stages.motion:
            self._sightings += motion.advance(window * WINDOW_US, hurry)
            motion.remark_on_helpers()
            end_stage("motion")

    def _snapshot(self, kind: str) -> NDArray[np.uint8] | list[LayerHealth] | None:
        if kind == "preview":
            picture = self._preview
            self._preview = None if picture is None else blank_preview(picture.shape[::-1])
            return picture
        if not (recogniser := self.stages.recogniser):
            return None
        if kind == "saliency":
            return recogniser.saliency_picture()
        if not self._health or self._health.vote is not recogniser.vote:
            self._health = HealthCheck(recogniser.vote)
        layers = self._health.layers(with_histograms=kind == "layers")
        for layer in (each for each in layers if each.fault):
            text = f"layer {layer.name} is {layer.fault}: the model does not suit these events"
            self.stages.notes.remark(text)
        return layers

    def _with_bearing(self, gesture: Gesture) -> Gesture:
        """The motion stage has the camera's calibration."""
        if not (motion := self.stages.motion):
            return gesture
        return replace(gesture, bearing=motion.detector.bearing(gesture.box.x, gesture.box.y))

    def _result(self) -> EventResult:
        recogniser, motion = self.stages.recogniser, self.stages.motion
        ended = recogniser.vote.ended if recogniser else []
        if recogniser and recogniser.backend_note:
            self.stages.notes.remark(recogniser.backend_note)
        result = EventResult(
            gestures=tuple(map(self._with_bearing, self._gestures)),
            ended=tuple(map(self._with_bearing, ended)),
            objects=tuple(thing for each in self._sightings for thing in each.objects),
            sightings=tuple(self._sightings),
            lens=motion.detector.lens() if motion and self._sightings else None,
            wake=tuple(motion.take_wake_changes() if motion else ()),
            filtered=tuple(self._filtered),
            snapshots=tuple(self._snapshots),
        )
        for collected in (self._gestures, ended, self._sightings, self._filtered, self._snapshots):
            collected.clear()
        return result
