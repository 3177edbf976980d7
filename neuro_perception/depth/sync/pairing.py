"""Finds the picture and the odometry that go with each sweep."""

import collections
import contextlib
import itertools
from dataclasses import dataclass

from neuro_perception.depth.config import SyncConfig
from neuro_perception.depth.sync.clocks import ClockWatch
from neuro_perception.depth.sync.trajectory import Stretch, Trajectory
from neuro_perception.errors import InputError
from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import PointTimes, Sweep
from neuro_perception.sensors.transforms import Matrix

MAX_GAP_NS = 60_000_000  # A camera at 10 Hz is never further from a sweep, unless it drops one.
MAX_PICTURES = 64
MAX_BYTES = 256 << 20
_HISTORY_NS = 1_000_000_000


class Pictures:
    """Holds a second of pictures, within a limit on their number and size."""

    def __init__(self) -> None:
        self._held: collections.deque[Picture] = collections.deque(maxlen=MAX_PICTURES)
        self._stamps: collections.deque[int] = collections.deque(maxlen=8)  # They tell the rate.

    def add(self, picture: Picture) -> None:
        held = self._held
        if held and picture.stamp_ns < held[-1].stamp_ns - 2 * MAX_GAP_NS:  # A bag has looped.
            held.clear()
        held.append(picture)
        self._stamps.append(picture.stamp_ns)
        while len(held) > 1 and (
            abs(picture.stamp_ns - held[0].stamp_ns) > _HISTORY_NS
            or sum(each.size for each in held) > MAX_BYTES
        ):
            held.popleft()

    def forget_before(self, stamp_ns: int) -> None:
        """Drop those that no sweep from this stamp on can take."""
        while len(self._held) > 1 and self._held[0].stamp_ns < stamp_ns - MAX_GAP_NS:
            self._held.popleft()

    def has_reached(self, stamp_ns: int) -> bool:
        """Whether no later picture can be nearer to the stamp."""
        stamps = self._stamps
        period_ns = min((abs(b - a) for a, b in itertools.pairwise(stamps)), default=0)
        return bool(stamps) and stamps[-1] + period_ns * 2 // 5 >= stamp_ns

    def nearest(self, stamp_ns: int) -> Picture | None:
        """The picture nearest to a stamp, if one is near enough."""
        best = min(self._held, key=lambda each: abs(each.stamp_ns - stamp_ns), default=None)
        return best if best and abs(best.stamp_ns - stamp_ns) <= MAX_GAP_NS else None


@dataclass(eq=False)
class Pairing:
    """A sweep with what the other sensors have for it."""

    sweep: Sweep
    problems: dict[str, str]  # By source. None of them costs the sweep.
    picture: Picture | None = None
    times: PointTimes | None = None
    path: Stretch | None = None  # Only if there is a use for it.
    deskewed_by: str | None = None  # The meaning of the point times, once they have been used.
    pose: Matrix | None = None  # The cloud's in the odometry's frame, likewise.

    @property
    def stamp_ns(self) -> int:
        """The time that deskewing brings the sweep to."""
        return (self.picture if self.picture and self.times else self.sweep).stamp_ns


class Pairer:
    """Takes messages in the order of their arrival. A sensor that never spoke is not missed."""

    def __init__(self) -> None:
        self._pictures, self._trajectory = Pictures(), Trajectory()
        self._camera, self._odometry = ClockWatch("camera"), ClockWatch("odometry")

    def add_picture(self, picture: Picture) -> None:
        self._pictures.add(picture)
        self._camera.hear(picture.stamp_ns)

    def add_pose(self, pose: Pose) -> None:
        """Raises `InputError` for a pose that is unusable."""
        self._trajectory.add(pose)
        self._odometry.hear(pose.stamp_ns)

    def add_sweep(self, sweep: Sweep) -> None:
        self._camera.compare(sweep.stamp_ns)
        self._odometry.compare(sweep.stamp_ns)

    def awaits(self, sweep: Sweep, config: SyncConfig, *, is_strict: bool) -> bool:
        """Whether a message yet to come would change the sweep's pairing.

        With `is_strict`, a sensor that has stopped or is on another clock does not count.
        """
        stamp_ns = sweep.stamp_ns
        camera_counts, odometry_counts = (
            watch.newest_ns is not None and (not is_strict or watch.is_due(stamp_ns))
            for watch in (self._camera, self._odometry)
        )
        if camera_counts and not self._pictures.has_reached(stamp_ns):
            return True
        if odometry_counts:
            pairing = Pairing(sweep, {}, self._pictures.nearest(stamp_ns))
            with contextlib.suppress(InputError):
                pairing.times = sweep.times if config.deskew else None
            if span := _span(pairing, config):
                return not self._trajectory.has_reached(span[1])
        return False

    def pair(self, sweep: Sweep, config: SyncConfig) -> Pairing:
        """The best that there is now."""
        pairing = Pairing(sweep, {}, self._pictures.nearest(sweep.stamp_ns))
        self._pictures.forget_before(sweep.stamp_ns)
        if offset := self._camera.offset(sweep.stamp_ns):
            pairing.problems["pairing"] = offset
        elif not pairing.picture and self._camera.newest_ns is not None:
            pairing.problems["pairing"] = (
                f"no image within {MAX_GAP_NS // 10**6} ms of a sweep; the newest is "
                f"{(self._camera.newest_ns - sweep.stamp_ns) / 1e9:+.2f} s from it"
            )
        if self._odometry.newest_ns is not None:
            self._add_motion(pairing, config)
        return pairing

    def _add_motion(self, pairing: Pairing, config: SyncConfig) -> None:
        try:
            pairing.times = pairing.sweep.times if config.deskew else None
        except InputError as error:
            pairing.problems["times"] = f"not deskewing: {error}"
        try:
            if span := _span(pairing, config):
                pairing.path = self._trajectory.path(*span)
        except InputError as error:
            pairing.problems["odometry"] = f"not using odometry: {error}"
        if offset := self._odometry.offset(pairing.sweep.stamp_ns):
            pairing.problems["odometry"] = offset


def _span(pairing: Pairing, config: SyncConfig) -> tuple[int, int] | None:
    """The time for which the pairing needs poses, if it needs any."""
    sweep = pairing.sweep
    if pairing.times:
        first, last = (sweep.stamp_ns + round(end * 1e9) for end in pairing.times.span)
        return min(first, pairing.stamp_ns), max(last, pairing.stamp_ns)
    is_joined = not sweep.is_repeating and config.livox_sweeps > 1
    return (sweep.stamp_ns, sweep.stamp_ns) if is_joined else None
