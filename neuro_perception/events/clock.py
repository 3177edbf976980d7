"""A sensor's clock in ROS time."""

DRIFT = 200e-6  # The fastest that two crystals part.
LEAP_US = 1_000_000
LAG_US = 20_000
PATIENCE_US = 1_000_000


class SensorClock:
    """Follows the packets that came quickest: a delay only ever makes a stamp later."""

    def __init__(self) -> None:
        self._offset_us: float | None = None
        self._stamp_us = self._wrap_us = 0
        self._lagging: tuple[int, int] | None = None  # Since when, and the least offset since.

    def allow_for_wraps(self, wrap_us: int) -> None:
        """The next sensor time has lost count of its wraps, but its clock has run on."""
        self._wrap_us = wrap_us

    def offset_us(self, sensor_us: int, stamp_us: int) -> int:
        """What to add to the sensor's times, given one more of them and its packet's stamp."""
        seen, elapsed = stamp_us - sensor_us, stamp_us - self._stamp_us
        self._stamp_us, wrap_us, self._wrap_us = stamp_us, self._wrap_us, 0
        if self._offset_us is not None:
            if wrap_us:
                self._offset_us += wrap_us * round((seen - self._offset_us) / wrap_us)
            if not elapsed:  # A stamp that stands still says nothing.
                return round(self._offset_us)
        # The sensor has restarted, or is in a bag that has looped.
        if self._offset_us is None or abs(seen - self._offset_us) > LEAP_US:
            self._offset_us = seen
        self._offset_us = min(self._offset_us + DRIFT * max(elapsed, 0), seen)
        if seen - self._offset_us <= LAG_US:
            self._lagging = None
        else:  # A backlog passes. A step of either clock does not.
            since, least = self._lagging or (stamp_us, seen)
            self._lagging = since, min(least, seen)
            if abs(stamp_us - since) > PATIENCE_US:
                self._offset_us, self._lagging = min(least, seen), None
        return round(self._offset_us)
