"""The camera's own motion: from a gyro and odometry where they exist, else from the events."""

import bisect
from collections import deque
from collections.abc import Sequence

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.motion.field import Ego, Field, Floats, Pinhole
from neuro_perception.events.voxels import WINDOW_US
from neuro_perception.sensors.events import Events
from neuro_perception.sensors.odometry import Velocities
from neuro_perception.sensors.transforms import Matrix, TransformTree

STEP_S = WINDOW_US / 1e6
LOOK_AHEAD_US = 50_000  # Past a window's end, for a reading. A vehicle cannot.
_MIN_TILES = 4  # That agree, of 35,
_MIN_SPREAD = 0.35  # over this much of the width and the height. Less may be one object.
_MIN_EVENTS = 50
_CHECK_STEPS = 4  # Between checks of the gyro against the events.
_KEEP = 0.98  # Of the turn, in a step that shows none.
_AGREEMENT = 0.7  # Pixels.
_DEPTH_SPREAD = 4.0  # The nearest background against the typical, where only events tell.


class Readings:
    """A sensor's latest vectors, in the camera's optical frame."""

    def __init__(self, name: str, limit: float, lasts_us: int) -> None:
        self._name, self._limit, self._lasts_us = name, limit, lasts_us
        self.look_ahead_us = LOOK_AHEAD_US
        self._times: deque[int] = deque(maxlen=2000)
        self._values: deque[Sequence[float]] = deque(maxlen=2000)

    def add(self, time_us: int, value: Sequence[float]) -> None:
        """A time that goes back starts afresh."""
        if not all(abs(each) <= self._limit for each in value):
            raise InputError(f"the {self._name} {list(value)} is not within ±{self._limit:g}")
        if self._times and time_us < self._times[-1]:
            self._times.clear()
            self._values.clear()
        self._times.append(time_us)
        self._values.append(value)

    def during(self, window: int) -> Floats | None:
        """The mean in a window, or the nearest reading; None if that is too old or too new."""
        start = window * WINDOW_US
        first, end = (bisect.bisect_left(self._times, t) for t in (start, start + WINDOW_US))
        if first == end:
            near = range(max(first - 1, 0), min(first + 1, len(self._times)))
            fresh = [i for i in near if abs(self._times[i] - start) <= self._lasts_us]
            fresh = [i for i in fresh if self._times[i] < start + WINDOW_US + self.look_ahead_us]
            if not fresh:
                return None
            first, end = fresh[0], fresh[-1] + 1
        total: Floats = np.add.reduce([self._values[i] for i in range(first, end)])
        return total / (end - first)


def flow_basis(lens: Pinhole, points: Floats) -> Floats:
    """(points, 2, 4): the background's shift for a unit turn about each axis, and a unit zoom."""
    x, y = (points[:, 0] - lens.cx) / lens.fx, (points[:, 1] - lens.cy) / lens.fy
    rows = np.array([[x * y, -1 - x * x, y, x], [1 + y * y, -x * y, -x, y]])
    return np.asarray(rows.transpose(2, 0, 1) * [[lens.fx], [lens.fy]])


class EgoMotion:
    """`source` says what the last step relied on: "imu", "events" or "still"."""

    def __init__(self, nearest_m: float) -> None:
        self.gyro = Readings("angular velocity", 100.0, 50_000)
        self.odometry_turn = Readings("angular velocity", 100.0, 50_000)  # Where no gyro tells.
        self.steps_with_gyro = 0
        self.velocity = Readings("velocity", 1000.0, 300_000)
        self.source, self.nearest_m = "still", nearest_m
        self._turn, self._zoom = np.zeros(3), 0.0
        self._doubt, self.doubts_gyro = 0.0, False

    def forget(self) -> None:
        """A scene with no events is a camera at rest."""
        self._turn, self._zoom, self.source = np.zeros(3), 0.0, "still"

    def step(self, field: Field, lens: Pinhole, window: int, events: Events) -> Ego:
        """What the camera did in a window."""
        gyro, velocity = self.gyro.during(window), self.velocity.during(window)
        gyro = self.odometry_turn.during(window) if gyro is None else gyro
        self.steps_with_gyro += gyro is not None
        trusted = gyro is not None and not self.doubts_gyro
        if gyro is not None and trusted:
            self._turn, self.source = gyro * STEP_S, "imu"
        if not trusted or window % _CHECK_STEPS == 0:
            shown = self._follow_events(field, lens, window, events, may_turn=not trusted)
            if gyro is not None and shown is not None:
                self._check_gyro(lens.fx * gyro * STEP_S, lens.fx * shown)
        if velocity is not None:
            return Ego(lens, self._turn, velocity * (STEP_S / self.nearest_m))
        return Ego(lens, self._turn, np.array([0, 0, _DEPTH_SPREAD * self._zoom]))

    def _follow_events(
        self, field: Field, lens: Pinhole, window: int, events: Events, may_turn: bool
    ) -> Floats | None:
        """The turn that the events show, if they do."""
        fit = None
        for _ in range(2 if len(events) >= _MIN_EVENTS else 0):
            tiles = field.measure(Ego(lens, self._turn, np.zeros(3)), window, events)
            if (fit := _fitted(lens, tiles)) is None or not may_turn:
                break
            self._turn = self._turn + fit[:3]
            if np.abs(fit[:3]).max() * lens.fx < 1:  # Otherwise the tiles were blurred.
                break
        self._zoom += 0.1 * ((0 if fit is None else fit[3]) - self._zoom)
        if may_turn and fit is None:
            self._turn = _KEEP * self._turn
        if may_turn:
            self.source = "still" if fit is None else "events"
        return None if fit is None else self._turn + (0 if may_turn else fit[:3])

    def _check_gyro(self, told: Floats, shown: Floats) -> None:
        """A gyro in the wrong frame would make everything look like a moving object."""
        if max(np.abs(told[:2]).max(), np.abs(shown[:2]).max()) > 1:  # Pixels.
            self._doubt += 0.15 * ((np.abs(told - shown)[:2].max() > 1.2) - self._doubt)
            self.doubts_gyro = self._doubt > (0.2 if self.doubts_gyro else 0.6)


def _fitted(lens: Pinhole, tiles: Floats) -> Floats | None:
    """The turn and zoom on which most tiles agree."""
    if len(tiles) < _MIN_TILES:
        return None
    basis, shifts = flow_basis(lens, tiles), tiles[:, 2:]
    errors = shifts - np.sort(shifts, axis=0)[len(tiles) // 2]
    flat, prior = basis.reshape(-1, 4), np.diag([1.0, 1.0, 500.0, 1000.0])
    for reach in (2.0, 1.0, _AGREEMENT):
        # Each axis counts apart, as a straight edge shows only its shift across itself.
        weighted = flat.T / (1 + (errors.ravel() / reach) ** 2) ** 2
        fit: Floats = np.linalg.solve(weighted @ flat + prior, weighted @ shifts.ravel())
        errors = shifts - basis @ fit
    agreeing = tiles[(np.abs(errors) < _AGREEMENT).all(axis=1), :2]
    if len(agreeing) < _MIN_TILES:
        return None
    return fit if (np.ptp(agreeing, axis=0) >= 2 * _MIN_SPREAD * np.array(lens[2:])).all() else None


class Mountings:
    """Call `forget` when `tree` changes."""

    def __init__(self) -> None:
        self.tree = TransformTree("/tf_static")
        self._poses: dict[tuple[str, str], Matrix] = {}

    def forget(self) -> None:
        """Look the mountings up again."""
        self._poses = {}

    def tell(self, ego: EgoMotion, reading: Velocities, camera_frame: str) -> None:
        """Pass one reading on, or raise `InputError`."""
        key, time_us, poses = (
            (camera_frame, reading.frame_id),
            reading.stamp_ns // 1000,
            self._poses,
        )
        if key not in poses:
            poses[key] = self.tree.lookup(*key, reading.stamp_ns)
        rotation, origin = poses[key][:3, :3], poses[key][:3, 3]
        with np.errstate(all="ignore"):  # `ego` refuses what is not finite.
            angular = rotation @ reading.angular
            if reading.linear is not None:
                linear = rotation @ reading.linear - np.cross(angular, origin)
                ego.velocity.add(time_us, linear.tolist())
        (ego.gyro if reading.linear is None else ego.odometry_turn).add(time_us, angular.tolist())
