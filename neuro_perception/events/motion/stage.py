"""The motion detector with all that helps it: IMU, odometry, calibration and the LiDAR's depth."""

from collections import deque
from collections.abc import Callable, Sequence

from neuro_perception.depth.completion.stages import Image
from neuro_perception.errors import InputError
from neuro_perception.events.motion.builtin_imu import BUILTIN_IMUS
from neuro_perception.events.motion.detector import MotionConfig, MotionDetector, Sighting
from neuro_perception.events.motion.ego import Mountings
from neuro_perception.events.motion.ranging import MAX_AGE_US, DepthSeen
from neuro_perception.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.events import EventBatch
from neuro_perception.sensors.odometry import Velocities
from neuro_perception.sensors.transforms import Transforms

MotionInput = Velocities | Transforms | Camera | None  # None is a camera without a calibration.
DEPTH_LAG_US = 180_000  # By when a vehicle has a sweep's depth, counting from its stamp.
WAKE_US = 500_000  # The flag stays up this long after the last object.
_MAX_DEPTHS = 16


class MotionStage:
    """A strict one uses no reading from after the window that it steps, as on a vehicle."""

    def __init__(self, config: MotionConfig, notes: Notes, is_strict: bool = False) -> None:
        self.config, self._notes = config, notes
        self.detector, self.mountings = MotionDetector(config), Mountings()
        self.events_frame = ""  # Empty until it is known.
        # From the sensor's axes to those of the filtered image, which may be flipped or turned.
        self.turned: Callable[[Sequence[float]], tuple[float, ...]] = tuple
        # With 0, the newest depth gives distances. Any other does not hang on the machine's speed.
        self.depth_lag_us = 0
        self.in_view = Sighting(0, ())
        self.has_readings = self._is_awake = False
        self._wake: list[tuple[int, bool]] = []
        self._readings: deque[Velocities] = deque(maxlen=2000)  # They wait for the frame.
        self._depths: list[DepthSeen] = []
        ego = self.detector.ego
        for readings in (ego.gyro, ego.odometry_turn, ego.velocity) if is_strict else ():
            readings.look_ahead_us = 0

    @property
    def frame(self) -> str:
        return self.config.camera_frame or self.events_frame

    def add(self, message: MotionInput) -> None:
        """Take the next message, in the order of arrival."""
        if isinstance(message, Velocities):
            self.has_readings = True
            self._readings.append(message)
            self._pass_readings_on()
        elif isinstance(message, Transforms):
            self.mountings.forget()
            try:
                self.mountings.tree.add_all(message)
            except InputError as error:
                self._notes.remark(str(error))
        else:
            self.detector.camera = message

    def add_depth(self, stamp_ns: int, camera: Camera, read: Callable[[], Image]) -> None:
        """`read` gives metres, or NaN. Raises `InputError` if TF does not lead to its camera."""
        pose = self.mountings.tree.lookup(self.frame, camera.frame_id, stamp_ns)
        time_us, detector = stamp_ns // 1000, self.detector
        # Objects that are still in view may yet be stepped, and need the images of their time.
        times_us = (time_us, detector.time_us) if detector.is_awake else (time_us,)
        kept = [
            each
            for each in self._depths[-_MAX_DEPTHS:]
            if self.depth_lag_us and each.time_us < time_us
            if any(abs(each.time_us - t) <= MAX_AGE_US for t in times_us)
        ]
        self._depths = [*kept, DepthSeen(time_us, camera, read, pose)]

    def reconfigure(self, config: MotionConfig) -> list[Sighting]:
        self.config = config
        return self._seen(self.detector.reconfigure(config))

    def process(self, batch: EventBatch, hurry: bool) -> list[Sighting]:
        self._pass_readings_on()
        return self._seen(self.detector.process(batch, hurry))

    def advance(self, time_us: int, hurry: bool) -> list[Sighting]:
        found = self._seen(self.detector.advance(time_us, hurry))
        last = self.in_view
        if self._is_awake and not last.objects and abs(time_us - last.time_us) >= WAKE_US:
            self._set_awake(last.time_us + WAKE_US, False)
        return found

    def take_wake_changes(self) -> list[tuple[int, bool]]:
        changes, self._wake = self._wake, []
        return changes

    def remark_on_helpers(self) -> None:
        """Call this now and then."""
        if self.detector.ego.doubts_gyro:
            self._notes.remark(
                "the gyro disagrees with the image, so the camera's motion is taken from the "
                "events: check TF and the flips"
            )
        if self.detector.has_wrong_camera:
            self._notes.remark("CameraInfo is not of the filtered events' size, and is not used")

    def _pass_readings_on(self) -> None:
        while self._readings and self.frame:
            reading, own = self._readings.popleft(), BUILTIN_IMUS.get(self.config.builtin_imu)
            is_gyro = reading.linear is None
            if own and is_gyro and own.stands_in(self.mountings.tree, self.frame, reading.frame_id):
                angular = self.turned(own.optical(reading.angular))
                reading = Velocities(reading.stamp_ns, self.frame, angular)
            try:
                self.mountings.tell(self.detector.ego, reading, self.frame)
            except InputError as error:
                self._notes.remark_once(f"an IMU or odometry is not used: {error}")

    def _seen(self, sightings: list[Sighting]) -> list[Sighting]:
        sightings = [self._ranged(each) for each in sightings]
        for sighting in sightings:
            self.in_view = sighting
            if sighting.objects and not self._is_awake:
                self._set_awake(sighting.time_us, True)
        return sightings

    def _set_awake(self, time_us: int, is_awake: bool) -> None:
        self._is_awake = is_awake
        self._wake.append((time_us, is_awake))

    def _ranged(self, sighting: Sighting) -> Sighting:
        lag_us = self.depth_lag_us
        depths = [d for d in self._depths if not lag_us or d.time_us <= sighting.time_us - lag_us]
        try:
            return depths[-1].ranged(sighting, self.detector.lens()) if depths else sighting
        except InputError as error:
            self._notes.remark_once(f"no distances: {error}")
            return sighting
