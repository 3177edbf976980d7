"""From a crop's spikes to one report for each gesture: the network, and a sliding vote."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from neuro_perception.events.gestures.focus import Box, without_path
from neuro_perception.events.gestures.model import PROCESSING_VERSION
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.runtime.cuda.spiking import CudaSpikingSession
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.runtime.spiking.graph import NO_SPIKES, Spikes

VOTE_STEPS = 8
SLEEP_STEPS = 30  # Without a spike, after which the network is put to rest.
_WAKE_SPIKES = 8  # Noise that passes the filter gives fewer.
_RELEASE_STEPS = 25  # For which a gesture must trail before another can be reported.
# Any other gesture, such as a wave or a taught one, may go to and fro. It can then trail for this
# long, while the hand moves on and nothing else wins.
_SINGLE_STROKES, _REPEATING_STEPS = ("swipe_left", "swipe_right", "grab", "circle"), 150
_SURE = 0.99
_PAUSE_STEPS = 6  # A lull this long comes before a gesture's start.
_LONGEST_STEPS = 120  # From a gesture's start to its recognition.


@dataclass(frozen=True)
class Gesture:
    """Times are the events' own, in microseconds. `end_us` is its last movement so far."""

    label: str
    confidence: float
    start_us: int
    end_us: int
    recognised_us: int
    peak_confidence: float = math.nan  # The highest so far.
    box: Box = Box(*[math.nan] * 4)  # noqa: RUF009  What the hand had swept when it was recognised.
    bearing: tuple[float, float, float] = (math.nan,) * 3  # Of the box, in the optical frame.


class Vote:
    """Steps the network through windows. `steps` and `inputs` count what it really ran."""

    def __init__(
        self,
        session: SpikingSession | CudaSpikingSession,
        min_confidence: float,
        thresholds: Mapping[str, float] | None = None,
        admit: Callable[[Gesture], Gesture | None] = lambda gesture: gesture,
        version: int = PROCESSING_VERSION,
    ) -> None:
        """`admit` takes a gesture at its threshold, and gives it as it is reported, or None."""
        self._repeating_steps = _REPEATING_STEPS if version > 1 else 0
        self.session, self._min_confidence = session, min_confidence
        self._thresholds = thresholds or {}
        self._admit = admit
        # A gesture that goes unreported still holds the vote, so that its parts are no others.
        self.is_reported = self._is_judged = False
        self.current: Gesture | None = None
        self.ended: list[Gesture] = []  # With their final `end_us`. The caller empties it.
        self.steps = self.inputs = 0
        self._labels = session.graph.readout.labels
        self._recent = np.zeros((VOTE_STEPS, len(self._labels)), np.int64)
        self._factor = session.graph.readout.scale / VOTE_STEPS
        self._window = self._heard = self._stirred = self._led = self._start = 0
        self._peak, self._is_sure, self.is_asleep = 0.0, False, True

    def step(self, window: int, spikes: Spikes, hurry: bool = False) -> list[Gesture]:
        """Take a window, and any empty ones before it. `hurry` skips every third."""
        if window < self._window - SLEEP_STEPS:  # Time has started again.
            self._sleep()
        found = self.advance(window)
        if (count := without_path(spikes)) >= (_WAKE_SPIKES if self.is_asleep else 1):
            if self.is_asleep:
                self.is_asleep, self._peak, self._start = False, 0.0, window
            # A rise from well under its own height is a new movement too.
            if window - self._stirred > _PAUSE_STEPS or count > 4 * self._peak:
                self._start = window
            self._heard, self._peak = window, max(0.97 * self._peak, count)
            self._stirred = window if count > self._peak / 4 else self._stirred
        if not self.is_asleep:
            found += self._run(window, spikes, hurry)
        return found

    def advance(self, window: int) -> list[Gesture]:
        """Nothing more will come before this window."""
        found: list[Gesture] = []
        while not self.is_asleep and self._window + 1 < window:
            found += self._run(self._window + 1, NO_SPIKES, hurry=False)
        return found

    def _sleep(self) -> None:
        self.session.reset()
        self._recent[:] = 0
        self._end()
        self._is_sure, self.is_asleep = False, True

    def _end(self) -> None:
        if self.current and self.is_reported:
            self.ended.append(self.current)
        self.current = None
        self.is_reported = self._is_judged = False

    def _run(self, window: int, spikes: Spikes, hurry: bool) -> list[Gesture]:
        self._window = window
        if window - self._heard > SLEEP_STEPS:
            self._sleep()
            return []
        if (hurry or self._is_sure) and window % 3 == 2:
            return []
        self._recent[self.steps % VOTE_STEPS] = self.session.step(spikes)
        self.steps, self.inputs = self.steps + 1, self.inputs + len(spikes[0])
        sums = self._recent.sum(axis=0).tolist()
        top = max(sums)
        label = self._labels[winner := sums.index(top)]
        confidence = 1 / sum(math.exp(self._factor * (each - top)) for each in sums)
        now_us, current = (window + 1) * WINDOW_US, self.current
        self._is_sure = current is not None and label == current.label and confidence >= _SURE
        if current and label == current.label:
            self._led = window
            end_us = max((self._stirred + 1) * WINDOW_US, current.end_us)
            peak = max(confidence, current.peak_confidence)
            self.current = replace(current, end_us=end_us, peak_confidence=peak)
        elif current and self._is_over(
            current, bool(winner) and confidence >= self._min_confidence
        ):
            self._start = max(self._start, current.end_us // WINDOW_US)
            self._end()
        threshold = self._thresholds.get(label, self._min_confidence)
        if not self.current and winner and confidence >= min(threshold, self._min_confidence):
            start = max(self._start, window - _LONGEST_STEPS) * WINDOW_US
            self.current = Gesture(label, confidence, start, now_us, now_us, confidence)
            self._led = window
        if self._is_judged or not self.current or self.current.label != label:
            return []
        return self._judge(self.current, confidence, now_us) if confidence >= threshold else []

    def _is_over(self, gesture: Gesture, has_rival: bool) -> bool:
        trailed = self._window - self._led
        has_paused = self._start > self._led or self._window - self._stirred > _PAUSE_STEPS
        may_go_on = gesture.label not in _SINGLE_STROKES and not (has_rival or has_paused)
        return trailed >= max(_RELEASE_STEPS, self._repeating_steps * may_go_on)

    def _judge(self, gesture: Gesture, confidence: float, now_us: int) -> list[Gesture]:
        self._is_judged = True
        found = self._admit(
            replace(gesture, confidence=confidence, recognised_us=now_us, end_us=now_us)
        )
        if not found:
            return []
        self.current, self.is_reported = found, True
        return [found]
