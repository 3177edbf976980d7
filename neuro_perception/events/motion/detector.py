"""The motion detector: filtered events in, moving and looming objects out."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from neuro_perception.events.motion.ego import STEP_S, EgoMotion
from neuro_perception.events.motion.field import Ego, Field, Pinhole
from neuro_perception.events.motion.looming import Looming
from neuro_perception.events.motion.tracks import Shift, Track, Tracker
from neuro_perception.events.voxels import WINDOW_US
from neuro_perception.events.windows import Windows
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.events import EventBatch, Events, Size, join_events
from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class MotionConfig(Settings):
    """Each field is a ROS parameter of the same name."""

    field_of_view_deg: float = setting(
        60.0, "Across the image; used where there is no CameraInfo.", limits=(10.0, 150.0)
    )
    camera_frame: str = setting("", "The image's optical frame; empty for that of the events.")
    max_side: int = setting(
        400, "A larger image is shrunk by a whole factor to fit this.", limits=(64, 1024)
    )
    threshold: float = setting(
        22.0, "Of the direction-selective neurons; lower finds more.", limits=(5.0, 1000.0)
    )
    nearest_m: float = setting(
        2.5, "Still things are taken to be at least this far, given odometry.", limits=(0.1, 1e3)
    )
    warning_s: float = setting(
        0.45, "Something looms once contact is this close; 0 for never.", limits=(0.0, 0.7)
    )


_MIN_EVENTS = 12  # In a window, or the scene is still.
_REST_STEPS = 16  # Of stillness, by when every object has been forgotten.


@dataclass(frozen=True)
class MovingObject:
    """Pixels are those of the filtered events."""

    id: int
    x: float  # The box's centre.
    y: float
    width: float
    height: float
    vx: float  # In the image, pixels a second.
    vy: float
    confidence: float
    bearing: tuple[float, float, float]  # A unit vector in the optical frame.
    time_to_contact: float = math.inf  # Seconds.
    distance: float = math.nan  # Metres along the bearing. `ranging` gives it.
    time_us: int = 0  # The end of its window.


@dataclass(frozen=True)
class Sighting:
    """What was in view at the end of one window."""

    time_us: int
    objects: tuple[MovingObject, ...]


class MotionDetector:
    """Follows event time. It gives a sighting for each window with objects, and one after."""

    def __init__(self, config: MotionConfig) -> None:
        self.ego = EgoMotion(config.nearest_m)
        self.camera: Camera | None = None
        self.size: Size | None = None
        self.steps = 0
        self._config, self._windows, numbers = config, Windows(), itertools.count(1)
        self._tracker, self._looming = Tracker(numbers), Looming(config.warning_s, numbers)
        self._field: Field | None = None
        self._window, self._stirred, self.is_awake, self._showed = 0, 0, False, False

    @property
    def time_us(self) -> int:
        """The end of the last step."""
        return (self._window + 1) * WINDOW_US

    @property
    def has_wrong_camera(self) -> bool:
        """There is a calibration, but of another size than the events."""
        return bool(
            self.camera and self.size not in (None, (self.camera.width, self.camera.height))
        )

    def reconfigure(self, config: MotionConfig) -> list[Sighting]:
        """Forgets what is in view, but never uses an id again."""
        found, self._config = self._rest(), config
        self.ego.nearest_m, self._looming.warning_s = config.nearest_m, config.warning_s
        self._field = self.size and Field(self.size, config.max_side)
        return found

    def process(self, batch: EventBatch, hurry: bool = False) -> list[Sighting]:
        """With `hurry`, looming is looked for half as often."""
        found = []
        if batch.size != self.size:
            found = self._take(self._windows.flush(), hurry) + self._rest()
            self.size, self._field = batch.size, Field(batch.size, self._config.max_side)
        return found + self._take(self._windows.add(batch.events), hurry)

    def advance(self, time_us: int, hurry: bool = False) -> list[Sighting]:
        """No event will come before this time: a still scene sends none to say so."""
        found = self._take(self._windows.close_before(time_us // WINDOW_US), hurry)
        return found + self._idle_until(time_us // WINDOW_US)

    def _take(self, windows: Iterable[tuple[int, Events]], hurry: bool) -> list[Sighting]:
        found: list[Sighting] = []
        for window, events in windows:
            found += (
                self._rest() if window < self._window - _REST_STEPS else self._idle_until(window)
            )
            if len(events) >= _MIN_EVENTS:
                self._stirred, self.is_awake = window, True
            if self.is_awake:
                found += self._step(window, events, hurry)
        return found

    def _idle_until(self, window: int) -> list[Sighting]:
        found: list[Sighting] = []
        while self.is_awake and self._window + 1 < window:
            found += self._step(self._window + 1, join_events([]), hurry=True)
        return found

    def _rest(self) -> list[Sighting]:
        if self._field and self.is_awake:
            self._field.forget()
        self.ego.forget()
        self._tracker.tracks, self._looming.threats, self.is_awake = [], [], False
        return self._report([])

    def _step(self, window: int, events: Events, hurry: bool) -> list[Sighting]:
        assert self._field is not None
        self._window, field = window, self._field
        is_empty = not (self._tracker.tracks or self._looming.threats)
        if window - self._stirred > (2 if is_empty else _REST_STEPS):
            return self._rest()
        self.steps += 1
        ego = self.ego.step(field, self.lens(field.shrink), window, events)
        background = partial(_background_shift, ego)
        self._tracker.step(field.step(ego, window, events, self._config.threshold), background)
        looks = self._config.warning_s and window % (4 if hurry else 2) == 0
        self._looming.step(field.looming() if looks else [], background)
        threats = self._looming.shown()
        objects = [_object(track, ego, field.shrink, seconds) for track, seconds in threats]
        objects += [
            _object(track, ego, field.shrink)
            for track in self._tracker.tracks
            if track.is_shown and not any(threat.holds(track.centre) for threat, _ in threats)
        ]
        return self._report(objects)

    def _report(self, objects: list[MovingObject]) -> list[Sighting]:
        showed, self._showed = self._showed, bool(objects)
        timed = tuple(replace(each, time_us=self.time_us) for each in objects)
        return [Sighting(self.time_us, timed)] if objects or showed else []

    def lens(self, shrink: int = 1) -> Pinhole:
        """The calibration if it fits the events, or else what the field of view gives."""
        assert self.size is not None
        if self.camera and not self.has_wrong_camera:
            fx, _, cx, _, fy, cy = self.camera.k[:6]
        else:
            fx = fy = self.size[0] / 2 / math.tan(math.radians(self._config.field_of_view_deg / 2))
            cx, cy = (self.size[0] - 1) / 2, (self.size[1] - 1) / 2
        return Pinhole(
            fx / shrink, fy / shrink, (cx + 0.5) / shrink - 0.5, (cy + 0.5) / shrink - 0.5
        )


def _background_shift(ego: Ego, point: Shift) -> Shift:
    (fx, fy, cx, cy), (a, b, c) = ego.lens, ego.turn.tolist()
    x, y = (point[0] - cx) / fx, (point[1] - cy) / fy
    return fx * (x * (a * y - b * x) - b + c * y), fy * (y * (a * y - b * x) + a - c * x)


def _object(track: Track, ego: Ego, shrink: int, seconds: float = math.inf) -> MovingObject:
    (x, y), (left, top, right, bottom), lens = track.centre, track.box, ego.lens
    shifts = zip(track.shift, _background_shift(ego, track.centre), strict=True)
    vx, vy = (shrink * (own + carried) / STEP_S for own, carried in shifts)
    across, down = (x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy
    length = math.hypot(across, down, 1)
    return MovingObject(
        track.number,
        (x + 0.5) * shrink - 0.5,
        (y + 0.5) * shrink - 0.5,
        (right - left + 1) * shrink,
        (bottom - top + 1) * shrink,
        vx,
        vy,
        1 - 0.5 ** (track.drive * min(track.seen, 3) ** 0.5),
        (across / length, down / length, 1 / length),
        seconds,
    )
