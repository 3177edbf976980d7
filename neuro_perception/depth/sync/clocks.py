"""Notices that stamps jump back, or that a sensor's are on another clock than the LiDAR's."""

import collections

from neuro_perception.sensors.transforms import MAX_FRAMES

JUMP_NS = 500_000_000  # Less is a message out of order.
MAX_SKEW_NS = 500_000_000  # Less is the length of a sweep and the usual delays.
_SWEEPS = 3  # One alone may have met the end of a looped bag.
_BOOT_CLOCK_NS = 10 * 365 * 86_400 * 10**9
_TIME_SCALES = {37: "TAI and UTC", 18: "GPS time and UTC", 19: "TAI and GPS time"}


class Jumps:
    """The last stamp of each source. They may run on different clocks, so each has its own."""

    def __init__(self) -> None:
        self._last_ns: dict[object, int] = {}

    def step_back_ns(self, stamps_ns: dict[object, int]) -> int:
        """How far time has jumped back with these stamps, or 0."""
        step = max((self._last_ns.get(key, ns) - ns for key, ns in stamps_ns.items()), default=0)
        if step > JUMP_NS or len(self._last_ns) > MAX_FRAMES:
            self._last_ns.clear()  # The other sources are about to show the same jump.
        self._last_ns |= stamps_ns
        return step if step > JUMP_NS else 0


class ClockWatch:
    """Compares each sweep's stamp with that of the sensor's message which came just before it."""

    def __init__(self, sensor: str) -> None:
        self.newest_ns: int | None = None
        self._sensor = sensor
        self._is_fresh, self._period_ns = False, 0
        self._offsets: collections.deque[int] = collections.deque(maxlen=_SWEEPS)
        self._stamps = 0, 0

    def hear(self, stamp_ns: int) -> None:
        self._period_ns = 0 if self.newest_ns is None else stamp_ns - self.newest_ns
        self.newest_ns, self._is_fresh = stamp_ns, True

    def compare(self, sweep_ns: int) -> None:
        if self._is_fresh and self.newest_ns is not None:  # A sensor that stops has no offset.
            self._offsets.append(self.newest_ns - sweep_ns)
            self._stamps, self._is_fresh = (self.newest_ns, sweep_ns), False

    def is_due(self, stamp_ns: int) -> bool:
        """Whether it is worth waiting for the sensor to reach a stamp."""
        if self.newest_ns is None:
            return False
        lag_ns = stamp_ns - self.newest_ns
        return min(abs(lag_ns), abs(lag_ns - self._period_ns)) <= MAX_SKEW_NS

    def offset(self, sweep_ns: int) -> str:
        """The offset in words, if there is one."""
        if len(self._offsets) < _SWEEPS or min(map(abs, self._offsets)) <= MAX_SKEW_NS:
            return ""
        seconds = sorted(self._offsets)[_SWEEPS // 2] / 1e9
        if seconds < 0 and self.is_due(sweep_ns):  # It is only slow.
            return ""
        names = f"the {self._sensor}", "the LiDAR"
        return f"clock offset: {offset_in_words(seconds, self._stamps, *names)}"


def offset_in_words(seconds: float, stamps_ns: tuple[int, int], name: str, other: str) -> str:
    """How far one clock is from another, with the likely cause. Each has given one stamp."""
    text = f"{name} is {abs(seconds):.1f} s {'ahead of' if seconds > 0 else 'behind'} {other}"
    earlier, later = sorted(stamps_ns)
    if earlier < _BOOT_CLOCK_NS < later:
        cause = "seem to count from its boot" if earlier else "are 0"
        return f"{text}; {name if seconds < 0 else other}'s stamps {cause}"
    if scales := _TIME_SCALES.get(round(abs(seconds))):
        return f"{text}, as between {scales}"
    return f"{text}, or one of them comes that late" if abs(seconds) < 2 else text
