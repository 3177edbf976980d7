"""How long an event camera has been silent. A still scene sends nothing to say that time passes."""

import math
import time

from rclpy.clock import ROSClock

FLUSH_S = 1.0  # By when every pipeline has come to rest.


class Silence:
    """In simulated time it follows /clock, so that a slow player is not taken for a still scene."""

    def __init__(self, clock: ROSClock) -> None:
        self._clock, self._heard_at, self._ticked_at = clock, -math.inf, -math.inf
        self._read_ns, self._since_ns = 0, math.inf

    @property
    def is_simulated(self) -> bool:
        return bool(self._clock.ros_time_is_active)

    def measure_s(self, has_events: bool) -> float:
        """Call this at every pass. After one answer of `FLUSH_S` or more, it is 0 until events."""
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
