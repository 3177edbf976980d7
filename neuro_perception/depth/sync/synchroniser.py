"""Finds the picture and the odometry that go with each sweep."""

import contextlib
from dataclasses import dataclass

from neuro_perception.depth.sync.clocks import ClockWatch
from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.depth.sync.pictures import MAX_GAP_NS, Pictures
from neuro_perception.depth.sync.trajectory import Stretch, Trajectory
from neuro_perception.errors import InputError
from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import PointTimes, Sweep


@dataclass(eq=False)
class Pairing:
    """A sweep with what the other sensors have for it."""

    sweep: Sweep
    problems: dict[str, str]  # By source. None of them costs the sweep.
    picture: Picture | None = None
    times: PointTimes | None = None
    path: Stretch | None = None  # Only if there is a use for it.
    deskewed_by: str | None = None  # The meaning of the point times, once they have been used.

    @property
    def stamp_ns(self) -> int:
        """The time that deskewing brings the sweep to."""
        return (self.picture if self.picture and self.times else self.sweep).stamp_ns


class Synchroniser:
    """Takes messages in the order of their arrival. A sensor that never spoke is not missed."""

    def __init__(self) -> None:
        self._pictures, self._track = Pictures(), Trajectory()
        self._camera, self._odometry = ClockWatch("camera"), ClockWatch("odometry")

    def add_picture(self, picture: Picture) -> None:
        self._pictures.add(picture)
        self._camera.hear(picture.stamp_ns)

    def add_pose(self, pose: Pose) -> None:
        """Raises `InputError` for a pose that is unusable."""
        self._track.add(pose)
        self._odometry.hear(pose.stamp_ns)

    def add_sweep(self, sweep: Sweep) -> None:
        self._camera.compare(sweep.stamp_ns)
        self._odometry.compare(sweep.stamp_ns)

    def awaits(self, sweep: Sweep, config: SyncConfig, *, is_patient: bool = False) -> bool:
        """Whether a message yet to come would change the sweep's moment.

        Unless `is_patient`, a sensor that has stopped or is on another clock does not count.
        """
        stamp_ns = sweep.stamp_ns
        camera_counts, odometry_counts = (
            watch.newest_ns is not None and (is_patient or watch.is_due(stamp_ns))
            for watch in (self._camera, self._odometry)
        )
        if camera_counts and not self._pictures.has_reached(stamp_ns):
            return True
        if odometry_counts:
            moment = Pairing(sweep, {}, self._pictures.nearest(stamp_ns))
            with contextlib.suppress(InputError):
                moment.times = sweep.times if config.deskew else None
            if span := _span(moment, config):
                return not self._track.has_reached(span[1])
        return False

    def moment(self, sweep: Sweep, config: SyncConfig) -> Pairing:
        """The best that there is now."""
        moment = Pairing(sweep, {}, self._pictures.nearest(sweep.stamp_ns))
        self._pictures.forget_before(sweep.stamp_ns)
        if offset := self._camera.offset(sweep.stamp_ns):
            moment.problems["pairing"] = offset
        elif not moment.picture and self._camera.newest_ns is not None:
            moment.problems["pairing"] = (
                f"no image within {MAX_GAP_NS // 10**6} ms of a sweep; the newest is "
                f"{(self._camera.newest_ns - sweep.stamp_ns) / 1e9:+.2f} s from it"
            )
        if self._odometry.newest_ns is not None:
            self._add_motion(moment, config)
        return moment

    def _add_motion(self, moment: Pairing, config: SyncConfig) -> None:
        try:
            moment.times = moment.sweep.times if config.deskew else None
        except InputError as error:
            moment.problems["times"] = f"not deskewing: {error}"
        try:
            if span := _span(moment, config):
                moment.path = self._track.path(*span)
        except InputError as error:
            moment.problems["odometry"] = f"not using odometry: {error}"
        if offset := self._odometry.offset(moment.sweep.stamp_ns):
            moment.problems["odometry"] = offset


def _span(moment: Pairing, config: SyncConfig) -> tuple[int, int] | None:
    """The time for which the moment needs poses, if it needs any."""
    sweep = moment.sweep
    if moment.times:
        first, last = (sweep.stamp_ns + round(end * 1e9) for end in moment.times.span)
        return min(first, moment.stamp_ns), max(last, moment.stamp_ns)
    is_joined = not sweep.is_repeating and config.livox_sweeps > 1
    return (sweep.stamp_ns, sweep.stamp_ns) if is_joined else None
