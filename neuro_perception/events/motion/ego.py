"""The camera's own motion: from a gyro and odometry where they exist, else from the events."""

import bisect
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.motion.field import Ego, Field, Rows
from neuro_perception.events.motion.lens import Distortion, Floats, Pinhole, turn_flow
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.sensors.events import Events
from neuro_perception.sensors.odometry import Velocities
from neuro_perception.sensors.transforms import Matrix, TransformTree

STEP_S = WINDOW_US / 1e6
LOOK_AHEAD_US = 50_000  # Past a window's end, for a reading. A vehicle cannot.
_MIN_TILES = 4  # That agree, of 35,
_MIN_SPREAD = 0.35  # over this much of the width and the height. Less may be one object.
_WIDE_SPREAD = (
    0.55  # Less may still be a thing near by, so it does not prove that the camera turns.
)
_REST_TURN = math.radians(3) * STEP_S  # A gyro's bias can be as much.
_REST_SPEED = 0.02  # In distances of the nearest background a second.
_MIN_EVENTS = 50
_CHECK_STEPS = 4  # Between checks of the gyro against the events.
_KEEP = 0.98  # Of the turn, in a step that shows none.
_AGREEMENT = 0.7  # Pixels.
_DEPTH_SPREAD = 4.0  # The nearest background against the typical, where only events tell.
_WALL_ZOOM = 0.013  # The growth in a step of what is 0.77 s away.
_WALL_DRIVE = 0.3
_FAINT_WALL_DRIVE, _FAINT_WALL_EXTENT = 0.18, 0.45  # Few tiles have to agree for longer.
_PRIOR = np.diag([1.0, 1.0, 500.0, 1000.0])  # Against a turn about each axis, and a zoom.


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


class EgoMotion:
    """`source` says what the last step relied on: "imu", "events" or "still"."""

    def __init__(self, nearest_m: float) -> None:
        self.gyro = Readings("angular velocity", 100.0, 50_000)
        self.odometry_turn = Readings("angular velocity", 100.0, 50_000)  # Where no gyro tells.
        self.steps_with_gyro = 0
        self.velocity = Readings("velocity", 1000.0, 300_000)
        self.source, self.nearest_m = "still", nearest_m
        self.surely_moves = False  # In the last step.
        self.walls: Rows = []  # As `Field.looming` gives them: the whole view, if it has grown.
        self._turn, self._zoom = np.zeros(3), 0.0
        self._growth = 0.0  # The zoom that is foreseen, once it is large.
        self._spread = 0.0  # Of the tiles that agreed in the last step.
        self._doubt, self.doubts_gyro = 0.0, False

    def forget(self) -> None:
        """A scene with no events is a camera at rest."""
        self._turn, self._zoom, self.source = np.zeros(3), 0.0, "still"
        self._growth = 0.0

    def step(
        self,
        field: Field,
        optics: tuple[Pinhole, Distortion],
        window: int,
        events: Events,
        was_at_rest: bool,
    ) -> Ego:
        """What the camera did in a window."""
        lens, distortion = optics
        self._spread = 0.0
        self.walls = []
        gyro, velocity = self.gyro.during(window), self.velocity.during(window)
        gyro = self.odometry_turn.during(window) if gyro is None else gyro
        self.steps_with_gyro += gyro is not None
        trusted = gyro is not None and not self.doubts_gyro
        if gyro is not None and trusted:
            self._turn, self.source = gyro * STEP_S, "imu"
        elif was_at_rest:
            self.forget()
        if (
            not (trusted or was_at_rest)
            or window % _CHECK_STEPS == 0
            or self._zoom > _WALL_ZOOM / 4
        ):
            spread = _WIDE_SPREAD if was_at_rest else _MIN_SPREAD
            shown = self._follow_events(field, optics, window, events, not trusted, spread)
            if gyro is not None and shown is not None and not self.walls:
                pixels = np.array([lens.fx, lens.fx, lens.cy])  # For a radian about each axis.
                self._check_gyro(pixels * gyro * STEP_S, pixels * shown)
        turns = (trusted or self._spread >= _WIDE_SPREAD) and math.hypot(*self._turn) > _REST_TURN
        travels = velocity is not None and math.hypot(*velocity) > _REST_SPEED * self.nearest_m
        self.surely_moves = turns or travels
        if velocity is not None:
            return Ego(lens, self._turn, velocity * (STEP_S / self.nearest_m), distortion)
        return Ego(lens, self._turn, np.array([0, 0, _DEPTH_SPREAD * self._zoom]), distortion)

    def _follow_events(
        self,
        field: Field,
        optics: tuple[Pinhole, Distortion],
        window: int,
        events: Events,
        may_turn: bool,
        spread: float,
    ) -> Floats | None:
        """The turn that the events show, if they do."""
        lens, distortion = optics
        fit = None
        for _ in range(2 if len(events) >= _MIN_EVENTS else 0):
            foreseen = Ego(lens, self._turn, np.array([0, 0, self._growth]), distortion)
            fit = _fitted(foreseen, field.measure(foreseen, window, events))
            fit = fit if fit and fit.spread >= spread else None
            if not fit or not may_turn:
                break
            self._turn = self._turn + fit.turn
            if np.abs(fit.turn).max() * lens.fx < 1:  # Otherwise the tiles were blurred.
                break
        self._zoom += 0.1 * ((fit.zoom if fit else 0) - self._zoom)
        if may_turn:
            self.source = "events" if fit else "still"
        if not fit:
            self._growth *= 0.9
            self._turn = _KEEP * self._turn if may_turn else self._turn
            return None
        self._spread = fit.spread
        grows = fit.shows_zoom and fit.zoom > _WALL_ZOOM / 2
        self._growth = (self._growth + fit.zoom) / 2 if grows else 0.0
        if grows and fit.zoom > _WALL_ZOOM and fit.extent >= _FAINT_WALL_EXTENT:
            drive = _WALL_DRIVE if fit.spread >= _WIDE_SPREAD else _FAINT_WALL_DRIVE
            self.walls = [_wall(lens, fit.zoom, self._turn if may_turn else fit.turn, drive)]
        return self._turn if may_turn else self._turn + fit.turn

    def _check_gyro(self, told: Floats, shown: Floats) -> None:
        """A gyro in the wrong frame would make everything look like a moving object."""
        if max(np.abs(told).max(), np.abs(shown).max()) > 1:  # Pixels.
            self._doubt += 0.15 * ((np.abs(told - shown).max() > 1.2) - self._doubt)
            self.doubts_gyro = self._doubt > (0.2 if self.doubts_gyro else 0.6)


def _wall(lens: Pinhole, zoom: float, turn: Floats, drive: float) -> list[float]:
    """It is met where the image stands still. `turn` is the part that no gyro accounts for."""
    x = min(max(lens.cx + lens.fx * float(turn[1]) / zoom, 0.5 * lens.cx), 1.5 * lens.cx)
    y = min(max(lens.cy - lens.fy * float(turn[0]) / zoom, 0.5 * lens.cy), 1.5 * lens.cy)
    return [x, y, min(x, 2 * lens.cx - x), 1 / zoom, drive, min(y, 2 * lens.cy - y)]


class _Fit(NamedTuple):
    turn: Floats  # Beyond what was foreseen.
    zoom: float
    extent: float  # The share of the width and the height over which the tiles agree.
    spread: float  # The same, but limited if they are few.
    shows_zoom: bool  # Edges that point at the centre, as spokes do, cannot.


def _fitted(foreseen: Ego, tiles: Floats) -> _Fit | None:
    """The turn and zoom on which most tiles agree."""
    lens = foreseen.lens
    if len(tiles) < _MIN_TILES:
        return None
    x, y, dx, dy = tiles.T[:4]
    across, down = turn_flow(lens, foreseen.distortion, x, y)
    # As complex numbers: the flow of a unit turn about each axis and of a unit zoom; the shift.
    flows = np.array([*across, x - lens.cx, dx]) + 1j * np.array([*down, y - lens.cy, dy])
    # A straight edge shows only its shift across itself, so that along it counts for little.
    along = tiles[:, 4] + 1j * tiles[:, 5] + 1e-9
    straightness = np.abs(along)
    flows *= straightness / along
    rows = np.hstack([flows.imag, flows.real * np.clip(3 - 4 * straightness, 0, 1)])
    basis, shifts = rows[:4], rows[4]
    middle = len(tiles) // 2
    errors = shifts - (
        np.sort(dy)[middle] * basis[0] / lens.fy - np.sort(dx)[middle] * basis[1] / lens.fx
    )
    for reach in (2.0, 1.0, _AGREEMENT):
        weighted = basis / (1 + (errors / reach) ** 2) ** 2
        fit: Floats = np.linalg.solve(weighted @ basis.T + _PRIOR, weighted @ shifts)
        errors = shifts - fit @ basis
    agrees = (np.abs(errors) < _AGREEMENT).reshape(2, -1).all(axis=0)
    agreeing = tiles[agrees, :2]
    if len(agreeing) < _MIN_TILES:
        return None
    width, height = np.ptp(agreeing, axis=0).tolist()
    extent = spread = min(width / max(2 * lens.cx, 1), height / max(2 * lens.cy, 1))
    if len(agreeing) < 2 * _MIN_TILES:  # A few may lie far apart by chance, as hot pixels do.
        spread = min(spread, _MIN_SPREAD)
    zoom = float(fit[3] + foreseen.travel[2])
    shows_zoom = False
    if zoom > _WALL_ZOOM / 2:
        outward = flows[3, agrees]
        shown = np.where(straightness[agrees] < 0.4, np.abs(outward), outward.imag)
        shows_zoom = shown @ shown > 0.35 * np.vdot(outward, outward).real
    return _Fit(fit[:3], zoom, extent, spread, shows_zoom)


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
