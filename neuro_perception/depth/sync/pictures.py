"""The latest pictures, from which each sweep takes the nearest in time."""

import collections
import itertools

from neuro_perception.sensors.picture import Picture

MAX_GAP_NS = 60_000_000  # A camera at 10 Hz is never further from a sweep, unless it drops one.
MAX_PICTURES = 64
MAX_BYTES = 256 << 20
_HISTORY_NS = 1_000_000_000


class Pictures:
    """Holds a second of pictures, within a limit on their number and size."""

    def __init__(self) -> None:
        self._held: collections.deque[Picture] = collections.deque(maxlen=MAX_PICTURES)

    def add(self, picture: Picture) -> None:
        held = self._held
        if held and picture.stamp_ns < held[-1].stamp_ns - 2 * MAX_GAP_NS:  # A bag has looped.
            held.clear()
        held.append(picture)
        while len(held) > 1 and (
            abs(picture.stamp_ns - held[0].stamp_ns) > _HISTORY_NS
            or sum(each.size for each in held) > MAX_BYTES
        ):
            held.popleft()

    def forget_before(self, stamp_ns: int) -> None:
        """Drop those that no sweep from this stamp on can take. Two stay, to tell the rate."""
        while len(self._held) > 2 and self._held[0].stamp_ns < stamp_ns - MAX_GAP_NS:
            self._held.popleft()

    def has_reached(self, stamp_ns: int) -> bool:
        """Whether no later picture can be nearer to the stamp."""
        stamps = [each.stamp_ns for each in self._held]
        period_ns = min((abs(b - a) for a, b in itertools.pairwise(stamps)), default=0)
        return bool(stamps) and stamps[-1] + period_ns * 2 // 5 >= stamp_ns

    def nearest(self, stamp_ns: int) -> Picture | None:
        """The picture nearest to a stamp, if one is near enough."""
        best = min(self._held, key=lambda each: abs(each.stamp_ns - stamp_ns), default=None)
        return best if best and abs(best.stamp_ns - stamp_ns) <= MAX_GAP_NS else None
