"""The gesture stage: filtered events in, gestures out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.commanding import Arming, check_known, parse_thresholds
from neuro_perception.events.gestures.focus import MOST_EVENTS, Focus
from neuro_perception.events.gestures.model import checked_label, load_gesture_model
from neuro_perception.events.gestures.vote import Gesture, Vote
from neuro_perception.events.windows import WINDOW_US, Window, Windows
from neuro_perception.runtime.cuda.device import GpuError
from neuro_perception.runtime.cuda.spiking import CudaSpikingSession
from neuro_perception.runtime.native import INSTRUCTION_SETS, Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.sensors.events import EventBatch, Size
from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class GestureConfig(Settings):
    """Each field is a ROS parameter of the same name."""

    model: str = setting("", "Gesture model file, or pruned; empty for the default.")
    backend: str = setting(
        "auto",
        "Kernels to run; auto is the CPU's fastest.",
        choices=("auto", "cpu", "cuda", *INSTRUCTION_SETS),
    )
    min_confidence: float = setting(
        0.8, "A gesture is reported once its vote reaches this.", limits=(0.5, 1.0)
    )
    thresholds: str = setting(
        "", "In place of min_confidence for some labels, as in wave=0.95, grab=off."
    )
    arming_gesture: str = setting(
        "", "If set, other gestures count only for a while after this one, and only near it."
    )
    armed_s: float = setting(
        5.0, "How long the node stays armed after the last gesture.", limits=(0.5, 3600.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        thresholds = parse_thresholds(self.thresholds)
        if self.arming_gesture and thresholds.get(checked_label(self.arming_gesture)) == math.inf:
            raise InputError(f"thresholds turns the arming gesture {self.arming_gesture} off")


class GestureRecogniser:
    """Follows event time, so its results do not depend on how the stream is cut into batches."""

    def __init__(self, config: GestureConfig) -> None:
        graph, version = load_gesture_model(config.model)
        on_gpu = config.backend == "cuda"
        # A step on the CPU is about as short as a round trip to a GPU, so `auto` stays there.
        self._processor = Processor(config.backend)
        try:
            self._gpu = CudaSpikingSession(graph) if on_gpu else None
        except GpuError as error:
            raise InputError(f"cannot run the cuda back end: {error}") from error
        session = self._gpu or SpikingSession(graph, self._processor)
        thresholds, labels = parse_thresholds(config.thresholds), graph.readout.labels[1:]
        check_known("thresholds", [*thresholds], labels)
        self.arming: Arming | None = None
        if config.arming_gesture:
            check_known("arming_gesture", [label := checked_label(config.arming_gesture)], labels)
            self.arming = Arming(label, config.armed_s)
        self.vote = Vote(session, config.min_confidence, thresholds, self._admit, version)
        self.focus: Focus | None = None
        self.size: Size | None = None
        self._windows = Windows(MOST_EVENTS if version > 1 else math.inf)

    @property
    def backend(self) -> str:
        """The kernels in use."""
        return "cuda" if self._gpu and not self._gpu.failure else self._processor.name

    @property
    def backend_note(self) -> str:
        """Why the GPU is no longer in use, or empty."""
        return self._gpu.failure if self._gpu else ""

    def saliency_picture(self) -> NDArray[np.uint8] | None:
        """Where the network looks, for people. None before the first events."""
        if not self.focus:
            return None
        cells = np.sqrt(self.focus.saliency()) * (not self.vote.is_asleep)
        picture: NDArray[np.uint8] = (255 * cells / max(cells.max(), 3)).astype(np.uint8)
        return picture

    def process(self, batch: EventBatch, hurry: bool = False) -> list[Gesture]:
        """The gestures that these events reveal. With `hurry`, the network takes fewer steps."""
        found = []
        if batch.size != self.size:
            found = self._step(self._windows.flush(), hurry)
            self.size, self.focus = batch.size, Focus(batch.size)
            if self.arming:
                self.arming.place = None
        return found + self._step(self._windows.add(batch.events), hurry)

    def advance(self, time_us: int, hurry: bool = False) -> list[Gesture]:
        """No event will come before this time: a still scene sends none to say so."""
        found = self._step(self._windows.close_before(time_us // WINDOW_US), hurry)
        found += self.vote.advance(time_us // WINDOW_US)
        self._follow_arming(time_us // WINDOW_US)
        return found

    def _step(self, windows: Iterable[Window], hurry: bool) -> list[Gesture]:
        found: list[Gesture] = []
        for number, events, stride in windows:
            assert self.focus is not None
            found += self.vote.advance(number)
            self._follow_arming(number)
            found += self.vote.step(number, self.focus.step(number, events, stride), hurry)
        return found

    def _follow_arming(self, window: int) -> None:
        if self.arming and self.focus:
            last = self.vote.current if self.vote.is_reported else None
            self.arming.move_to(window * WINDOW_US, last.end_us if last else None)
            self.focus.confine(self.arming.place)

    def _admit(self, gesture: Gesture) -> Gesture | None:
        assert self.focus is not None
        box = self.focus.swept(gesture.start_us // WINDOW_US)
        if self.arming and not self.arming.admits(gesture.label, box, gesture.recognised_us):
            return None
        return replace(gesture, box=box)
