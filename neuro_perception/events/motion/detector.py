"""The motion detector: filtered events in, moving and looming objects out."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from neuro_perception.events.motion.builtin_imu import BUILTIN_IMUS
from neuro_perception.events.motion.ego import STEP_S, EgoMotion
from neuro_perception.events.motion.field import Ego, Field
from neuro_perception.events.motion.lens import (
    NO_DISTORTION,
    Distortion,
    Pinhole,
    bearing_of,
    distortion_of,
)
from neuro_perception.events.motion.looming import Looming
from neuro_perception.events.motion.slow import Regions, SlowNeurons
from neuro_perception.events.motion.tracks import FAINT, Track, Tracker, joined
from neuro_perception.events.windows import WINDOW_US, Window, Windows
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
    builtin_imu: str = setting(
        "none",
        "Name the camera's driver to use the camera's own IMU without TF.",
        choices=("none", *BUILTIN_IMUS),
    )
    max_side: int = setting(
        400, "A larger image is shrunk by a whole factor to fit this.", limits=(64, 1024)
    )
    threshold: float = setting(
        22.0, "How strongly a thing must stand out; lower finds more.", limits=(5.0, 1000.0)
    )
    nearest_m: float = setting(
        2.5, "Still things are taken to be at least this far, given odometry.", limits=(0.1, 1e3)
    )
    warning_s: float = setting(
        0.45, "Something looms once contact is this close; 0 for never.", limits=(0.0, 0.7)
    )


_MIN_EVENTS = 12  # In a window, or the scene is still.
_MOST_EVENTS = 65_536  # Of a window, are used. A shrunken image gets more in each pixel, so fewer.
_REST_STEPS = 16  # Of stillness, by when no object is shown any more.
_SETTLING_STEPS = 6  # At a stream's start, until the noise filter and the veto know the background.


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
        self._slow: SlowNeurons | None = None
        self._regions = Regions()
        self._first_window: int | None = None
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
        found = self._restart()
        self._config = config
        self.ego.nearest_m, self._looming.warning_s = config.nearest_m, config.warning_s
        self._make_fields()
        return found

    def process(self, batch: EventBatch, hurry: bool = False) -> list[Sighting]:
        """With `hurry`, looming is looked for half as often, and the slow neurons rest."""
        found = []
        if batch.size != self.size:
            found = self._take(self._windows.flush(), hurry) + self._restart()
            self.size = batch.size
            self._make_fields()
        return found + self._take(self._windows.add(batch.events), hurry)

    def advance(self, time_us: int, hurry: bool = False) -> list[Sighting]:
        """No event will come before this time: a still scene sends none to say so."""
        found = self._take(self._windows.close_before(time_us // WINDOW_US), hurry)
        return found + self._idle_until(time_us // WINDOW_US)

    def _make_fields(self) -> None:
        if self.size:
            self._field = Field(self.size, self._config.max_side)
            self._slow = SlowNeurons(self.size, self._config.max_side)
            self._windows.most = _MOST_EVENTS / min(self._field.shrink, 4)

    def _take(self, windows: Iterable[Window], hurry: bool) -> list[Sighting]:
        found: list[Sighting] = []
        for window, events, _ in windows:
            has_gone_back = window < self._window - _REST_STEPS
            found += self._restart() if has_gone_back else self._idle_until(window)
            if self._first_window is None:
                self._first_window = self._window = window
            if len(events) >= _MIN_EVENTS:
                if not self.is_awake:
                    self._tracker.wait(max(window - self._window, 0))
                self._stirred, self.is_awake = window, True
            if self.is_awake:
                found += self._step(window, events, hurry)
        return found

    def _idle_until(self, window: int) -> list[Sighting]:
        found: list[Sighting] = []
        while self.is_awake and self._window + 1 < window:
            found += self._step(self._window + 1, join_events([]), hurry=True)
        return found

    def _restart(self) -> list[Sighting]:
        self._tracker.tracks = []
        self._first_window = None
        return self._rest()

    def _rest(self) -> list[Sighting]:
        """The tracks stay, so that a thing that has paused gets its id back."""
        if self._field and self._slow and self.is_awake:
            self._field.forget()
            self._slow.forget()
        self.ego.forget()
        self._regions.forget()
        self._looming.threats = []
        self.is_awake = False
        return self._report([])

    def _step(self, window: int, events: Events, hurry: bool) -> list[Sighting]:
        assert self._field and self._slow and self._first_window is not None
        self._window, field = window, self._field
        if window - self._stirred > (_REST_STEPS if self._showed else 2):
            return self._rest()
        self.steps += 1
        optics = self.lens(field.shrink), self._distortion()
        is_settling = window < self._first_window + _SETTLING_STEPS
        was_at_rest = self._regions.is_at_rest and not is_settling
        ego = self.ego.step(field, optics, window, events, was_at_rest)
        background = ego.background_shift
        threshold = self._config.threshold
        blobs = field.step(ego, window, events, FAINT * threshold)
        parts = joined(blobs, self._tracker.tracks)
        parts, wholes = self._regions.step(field, self.ego.surely_moves, threshold, parts)
        if self._regions.is_at_rest or hurry:
            self._slow.forget()
        else:
            parts, wholes = self._slow.step(field, ego, threshold, parts, self._tracker.tracks)
        if is_settling:
            return []
        self._tracker.step(parts, wholes, background)
        looks = self._config.warning_s and window % (4 if hurry else 2) == 0
        self._looming.step(self.ego.walls + (field.looming() if looks else []), background)
        threats = self._looming.shown()
        objects = [_object(track, ego, field.shrink, seconds) for track, seconds in threats]
        objects += [
            _object(track, ego, field.shrink)
            for track in self._tracker.tracks
            if track.is_shown and field.holds(track.centre)
            if not any(threat.holds(track.centre) for threat, _ in threats)
        ]
        return self._report(objects)

    def _report(self, objects: list[MovingObject]) -> list[Sighting]:
        showed, self._showed = self._showed, bool(objects)
        timed = tuple(replace(each, time_us=self.time_us) for each in objects)
        return [Sighting(self.time_us, timed)] if objects or showed else []

    def bearing(self, x: float, y: float) -> tuple[float, float, float]:
        """Of a pixel: a unit vector in the optical frame."""
        return bearing_of(self.lens(), self._distortion(), x, y)

    def _distortion(self) -> Distortion:
        is_known = self.camera and not self.has_wrong_camera
        return distortion_of(self.camera) if is_known else NO_DISTORTION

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


def _object(track: Track, ego: Ego, shrink: int, seconds: float = math.inf) -> MovingObject:
    (x, y), (left, top, right, bottom), lens = track.centre, track.box, ego.lens
    shifts = zip(track.shift, ego.background_shift(track.centre), strict=True)
    vx, vy = (shrink * (own + carried) / STEP_S for own, carried in shifts)
    return MovingObject(
        track.number,
        (x + 0.5) * shrink - 0.5,
        (y + 0.5) * shrink - 0.5,
        (right - left + 1) * shrink,
        (bottom - top + 1) * shrink,
        vx,
        vy,
        1 - 0.5 ** (track.drive * min(track.seen, 3) ** 0.5),
        bearing_of(lens, ego.distortion, x, y),
        seconds,
    )
