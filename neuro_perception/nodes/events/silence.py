"""How long an event camera has been silent. A still scene sends nothing to say that time passes."""

import math
import time

from rclpy.clock import ROSClock

from neuro_perception.events.pipeline import REST_US
from neuro_perception.sensors.events import MAX_TIME_US, Events

FLUSH_S = REST_US / 1e6
# A silence is taken for a still scene once it outlasts the recent batches, within these bounds.
_PATIENCE_S = 0.015, 0.15


class Silence:
    """In simulated time it follows /clock, so that a slow player is not taken for a still scene."""

    def __init__(self, clock: ROSClock) -> None:
        self._clock, self._heard_at, self._ticked_at = clock, -math.inf, -math.inf
        self._read_ns, self._since_ns = 0, math.inf
        self._last_us, self._span_s = 0, 0.0

    @property
    def is_simulated(self) -> bool:
        return bool(self._clock.ros_time_is_active)

    def hear(self, events: Events) -> bool:
        """Returns whether there are any."""
        if len(events):
            first_us, self._last_us = int(events["t"][0]), int(events["t"][-1])
            span_s = min((self._last_us - first_us) / 1e6, _PATIENCE_S[1])
            self._span_s = max(0.9 * self._span_s, span_s)
        return len(events) > 0

    def still_until_us(self, has_events: bool) -> int:
        """The events' time up to which the scene has been still. Call this at every pass."""
        patience_s = min(max(1.5 * self._span_s, _PATIENCE_S[0]), _PATIENCE_S[1])
        still_s = min(self.measure_s(has_events) - patience_s, FLUSH_S)
        return self._last_us + round(1e6 * still_s) if still_s > 0 else -MAX_TIME_US

    def measure_s(self, has_events: bool) -> float:
        """After one answer of `FLUSH_S` or more, it is 0 until events."""
        now = time.monotonic()
        if has_events:
            self._heard_at = now
        if self._heard_at == -math.inf:
            return 0.0
        silence_s = self._on_clock_s(has_events, now) if self.is_simulated else now - self._heard_at
        if silence_s >= FLUSH_S:
            self._heard_at = -math.inf
        return silence_s

    def _on_clock_s(self, has_events: bool, now: float) -> float:
        """From the first tick after the events, to the reading before the last look for more."""
        before_ns, self._read_ns = self._read_ns, self._clock.now().nanoseconds
        if has_events:
            self._ticked_at, self._since_ns = now, math.inf
        elif self._read_ns != before_ns:
            self._ticked_at, self._since_ns = now, min(self._since_ns, self._read_ns)
        if now - self._ticked_at >= FLUSH_S:  # The bag has ended.
            return FLUSH_S
        return max(before_ns - self._since_ns, 0) / 1e9
