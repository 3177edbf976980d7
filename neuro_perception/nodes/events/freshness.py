"""Sheds events that have waited too long, so that a slow processor still answers in time."""

from neuro_perception.sensors.events import EventBatch, Tally, thinned

# Events a second. Below this the windows cost more than their events, so shedding gains nothing.
FLOOR_RATE = 600_000
_LEAST_SHARE = 0.1


class Freshness:
    """Thins a dense packet from half of `max_delay_s` on, and skips it from the whole.

    Times are seconds on a monotonic clock. A `max_delay_s` of 0 keeps everything.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally, self.max_delay_s = tally, 0.0
        self._is_dense = False  # The last packet that was decoded.

    def skips(self, delay_s: float) -> bool:
        """Whether to leave a packet undecoded, as a flood's decoding alone can be too much."""
        is_skipped = self._is_dense and 0 < self.max_delay_s < delay_s
        self._tally["late_packets"] += is_skipped
        return is_skipped

    def kept(self, batch: EventBatch, delay_s: float) -> EventBatch:
        events = batch.events
        span_us = int(events["t"][-1] - events["t"][0]) if len(events) else 0
        floor = FLOOR_RATE * max(span_us, 1000) // 10**6
        self._is_dense = len(events) > floor
        share = max(2 - 2 * delay_s / self.max_delay_s, _LEAST_SHARE) if self.max_delay_s else 1
        if (shed := len(events) - max(round(share * len(events)), floor)) <= 0:
            return batch
        self._tally["late_events"] += shed
        self._tally["events_in"] += shed  # The filter counts only those that reach it.
        return EventBatch(thinned(events, len(events) - shed), batch.size)


def arrival_times(count: int, since: float, until: float) -> list[float]:
    """Spread evenly between two looks at the queue: not every DDS says when a message came."""
    return [since + (until - since) * (index + 1) / count for index in range(count)]
