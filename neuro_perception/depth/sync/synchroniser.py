"""Holds each sweep until its transform, picture and odometry are here, or will not come."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from neuro_perception.depth.alignment.plausibility import doubled_baseline
from neuro_perception.depth.config import DepthSettings
from neuro_perception.depth.obstacles.body import without_body
from neuro_perception.depth.sync.clocks import JUMP_NS, Jumps
from neuro_perception.depth.sync.deskew import Deskewer
from neuro_perception.depth.sync.frames import Frame, SparseFrame, SweepFrame, image_loader
from neuro_perception.depth.sync.origin import Origin
from neuro_perception.depth.sync.pairing import Pairer, Pairing
from neuro_perception.depth.sync.tf_poses import TfPoses
from neuro_perception.depth.sync.turns import Turns
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import TOLERANCE_NS, Matrix, Transforms, TransformTree

# How long a sweep waits for TF, and how many sweeps may wait.
STRICT_LIMITS, PATIENT_LIMITS = (500_000_000, 8), (5_000_000_000, 200)
MAX_WAITING_BYTES = 256 << 20
_LONGEST_PAIRING_NS = 500_000_000  # Pictures are kept for only a second.
_RETRY_NS = 50_000_000  # For all but the oldest sweep.
_PERIOD_NS = 100_000_000  # Of a recording that has no stamps.


@dataclass(frozen=True, eq=False)
class GivenRig:
    """What is known beforehand. Calibration given here replaces that of the messages."""

    camera: Camera | None = None
    camera_frame: str | None = None
    lidar_to_camera: Matrix | None = None
    image_topic: str | None = None  # Topics that a bag has, which its first sweeps wait for.
    odom_topic: str | None = None
    has_parts: bool = False  # Whether each cloud is only a part of a turn.


# An error stands for a sweep that could not be read. A file gives a frame that is ready.
DepthInput = GivenRig | Camera | Transforms | Picture | Pose | Sweep | InputError | Frame


@dataclass
class _Waiting:
    sweep: Sweep
    arrival_ns: int
    camera: Camera | None = None
    transform: Matrix | None = None  # The best so far.
    is_exact: bool = False
    fault: str = ""  # Why there is no transform.
    pairing: Pairing | None = None


class Synchroniser:
    """Gives a frame or an error for each sweep, in order. Use it from one thread at a time."""

    def __init__(self, settings: DepthSettings, notes: Notes) -> None:
        self.settings = settings
        self.given = GivenRig()
        self.time_resets = 0
        self.ready_ns = 0  # When `frames` let go of its last one.
        self._notes = notes
        self._camera: Camera | None = None
        self._tree = TransformTree()
        self._pairer, self._deskewer = Pairer(), Deskewer()
        self._turns, self._origin = Turns(), Origin()
        self._tf_poses, self._has_odometry = TfPoses(self._tree), False
        self._baseline_seen: object = None
        self.doubled_baseline = ""  # In words, if TF and the camera's P both hold it.
        self._jumps, self._pairing_jumps = Jumps(), Jumps()
        self._unheard: dict[type, str | None] = {}
        self._queue: deque[_Waiting | Frame | InputError] = deque()
        self._attempted_ns: int | None = None

    def add(self, message: DepthInput, now_ns: int) -> None:
        """Take the next message, in the order of arrival."""
        try:
            match message:
                case GivenRig():
                    self.given = message
                    self._unheard = {Picture: message.image_topic, Pose: message.odom_topic}
                    self._turns.are_split |= message.has_parts
                case Camera():
                    if self._camera not in (None, message) and not self.settings.is_strict:
                        self._notes.remark("the calibration changes; later frames follow it")
                    self._camera = message
                case Transforms():
                    if not message.is_static:
                        self._follow_time({each.child: each.stamp_ns for each in message.items})
                    self._tree.add_all(message)
                    self._add_tf_poses()
                case Picture():
                    offset_ns = round(1e9 * self.settings.sync.image_offset_s)
                    self._add_for_pairing(replace(message, stamp_ns=message.stamp_ns + offset_ns))
                case Pose():
                    self._has_odometry = True
                    self._tf_poses.forget()
                    self._add_for_pairing(message)
                case Sweep():
                    for sweep in self._turns.add(message):
                        self._add_sweep(sweep, now_ns)
                case SweepFrame() | SparseFrame() if frame_id := self.given.camera_frame:
                    camera = replace(message.camera, frame_id=frame_id)
                    self._queue.append(replace(message, camera=camera))
                case _:
                    self._queue.append(message)
        except InputError as error:
            self._notes.remark_once(f"ignored a message: {error}")

    def take(self, now_ns: int) -> list[Frame | InputError]:
        """Those whose wait is over. Call it after a message, and often while `awaits_pairing`."""
        if self._attempted_ns is None or abs(now_ns - self._attempted_ns) >= _RETRY_NS:
            self._attempted_ns = now_ns
            for each in self._waiting():
                self._attempt(each, now_ns)
        ready = []
        while self._queue:
            if isinstance(first := self._queue[0], _Waiting) and not self._is_due(first, now_ns):
                break
            ready.append(self._finished(self._queue.popleft()))
        return ready

    def frames(self, messages: Iterable[tuple[int, DepthInput]]) -> Iterator[Frame | InputError]:
        """Those of a whole recording, whose messages come with the time of their arrival."""
        for number, frame in enumerate(self._frames(messages), start=1):
            if isinstance(frame, InputError) or frame.stamp_ns:
                yield frame
            else:
                yield replace(frame, stamp_ns=number * _PERIOD_NS)

    @property
    def pending(self) -> int:
        """How many frames or errors are yet to be taken."""
        return len(self._queue)

    @property
    def lidar_frame(self) -> str:
        """The LiDAR's own, if the clouds come in another."""
        return self._origin.frame

    @property
    def origin_doubt(self) -> str:
        """Why the clouds seem not to be seen from their origin, or empty."""
        return self._origin.doubt

    @property
    def awaits_pairing(self) -> bool:
        """Whether the oldest sweep lacks only its picture or its odometry."""
        return any(each.is_exact and not each.pairing for each in self._waiting()[:1])

    def hindrance(self, now_ns: int) -> str:
        """Why a sweep that has waited too long still has no transform, or empty."""
        late = (each for each in self._waiting() if self._is_overdue(each, now_ns))
        return next((each.fault for each in late if each.transform is None), "")

    def camera(self) -> Camera | None:
        """That of the next sweep. Raises `InputError` if it needs a frame and has none."""
        if not (camera := self.given.camera or self._camera):
            return None
        if self.given.camera_frame:
            return replace(camera, frame_id=self.given.camera_frame)
        if not camera.frame_id and (self.settings.is_strict or self.given.lidar_to_camera is None):
            raise InputError("the camera's calibration names no frame: set camera_frame")
        return camera

    def _frames(self, messages: Iterable[tuple[int, DepthInput]]) -> Iterator[Frame | InputError]:
        for time_ns, message in messages:
            # Converters give a sweep and its calibration one time, so wait until time moves on.
            if time_ns != self.ready_ns:
                yield from self.take(self.ready_ns)
                self.ready_ns = time_ns
                yield from self.take(time_ns)
            self.add(message, time_ns)
        for sweep in self._turns.flush():
            self._add_sweep(sweep, self.ready_ns)
        while self._queue:
            yield self._finished(self._queue.popleft())

    def _add_sweep(self, sweep: Sweep, now_ns: int) -> None:
        if self._turns.are_split and not self.settings.is_strict:
            self._notes.remark("each cloud holds a part of a turn, so the parts are joined")
        if sweep.stamp_ns:  # A driver that has not yet had the time sends 0, which is no jump.
            self._follow_time({Sweep: sweep.stamp_ns})
        if not (self._has_odometry or self.given.odom_topic):
            camera_frame = self.given.camera_frame or (self._camera and self._camera.frame_id)
            if self._tf_poses.choose(sweep.frame_id, camera_frame or "") and self._moves(sweep):
                self._add_tf_poses()
            else:
                self._tf_poses.forget()
        # Deskewing would move the body's returns out of their box.
        sweep = without_body(sweep, self.settings.sync.body_box)
        self._pairer.add_sweep(sweep)
        self._queue.append(_Waiting(sweep, now_ns))
        self._attempted_ns = None

    def _moves(self, sweep: Sweep) -> bool:
        """Whether poses would change the sweep."""
        try:
            return not sweep.is_repeating or (self.settings.sync.deskew and bool(sweep.times))
        except InputError:
            return True  # The pairing names the fault.

    def _add_tf_poses(self) -> None:
        for pose in self._tf_poses.take():
            self._add_for_pairing(pose)

    def _waiting(self) -> list[_Waiting]:
        return [each for each in self._queue if isinstance(each, _Waiting)]

    def _follow_time(self, stamps_ns: dict[object, int]) -> None:
        if step_ns := self._jumps.step_back_ns(stamps_ns):
            self._queue = deque(map(self._finished, self._queue))
            self._tree.clear_dynamic()
            self._tf_poses.forget()
            self.time_resets += 1
            self._notes.remark_once(
                f"time jumped back {step_ns / 1e9:.3f} s: moving transforms were forgotten"
            )

    def _add_for_pairing(self, message: Picture | Pose) -> None:
        self._unheard.pop(type(message), None)
        if self._pairing_jumps.step_back_ns({type(message): message.stamp_ns}):
            for each in self._waiting():  # That sensor's history is about to go.
                if each.sweep.stamp_ns > message.stamp_ns + JUMP_NS:
                    self._pair(each)
        if isinstance(message, Picture):
            self._pairer.add_picture(message)
        else:
            self._pairer.add_pose(message)

    def _attempt(self, waiting: _Waiting, now_ns: int) -> None:
        self._calibrate(waiting)
        if waiting.pairing:
            return
        config, is_strict = self.settings.sync, self.settings.is_strict
        # While a sweep waits for TF anyway, it costs nothing to wait for the others too.
        wait_ns = 1e9 * config.max_wait_s if is_strict and waiting.is_exact else _LONGEST_PAIRING_NS
        if abs(now_ns - waiting.arrival_ns) > wait_ns or not (
            any(self._unheard.values())
            or self._pairer.awaits(waiting.sweep, config, is_strict=is_strict)
        ):
            self._pair(waiting)

    def _calibrate(self, waiting: _Waiting) -> None:
        """A nearby pose is kept, in case the exact one fails to come."""
        if waiting.is_exact:
            return
        try:
            if not (camera := waiting.camera or self.camera()):
                raise InputError("no CameraInfo")
            waiting.camera = camera
            if self.given.lidar_to_camera is not None:
                waiting.transform, waiting.is_exact = self.given.lidar_to_camera, True
                return
            link = camera.frame_id, waiting.sweep.frame_id, waiting.sweep.stamp_ns
            waiting.transform = self._tree.lookup(*link)
            waiting.is_exact = self._tree.has(*link, tolerance_ns=0)
        except InputError as error:
            advice = " (lidar_to_camera gives one without TF)" if waiting.camera else ""
            waiting.fault = f"{error}{advice}"

    def _pair(self, waiting: _Waiting) -> Pairing:
        if not waiting.pairing:
            for topic in filter(None, self._unheard.values()):
                self._notes.remark(f"the first sweeps come before anything usable on {topic}")
            waiting.pairing = self._pairer.pair(waiting.sweep, self.settings.sync)
        return waiting.pairing

    @property
    def _limits(self) -> tuple[int, int]:
        return STRICT_LIMITS if self.settings.is_strict else PATIENT_LIMITS

    def _is_overdue(self, waiting: _Waiting, now_ns: int) -> bool:
        return abs(now_ns - waiting.arrival_ns) > self._limits[0]

    def _is_due(self, first: _Waiting, now_ns: int) -> bool:
        self._attempt(first, now_ns)
        if first.is_exact and first.pairing and not self._awaits_other_frames(first.pairing):
            return True
        # On a vehicle, the calibration may yet come: its driver may only be starting.
        may_give_up = first.transform is not None or not self.settings.is_strict
        if may_give_up and self._is_overdue(first, now_ns):
            return True
        waiting = self._waiting()
        # TF that has reached a later sweep has passed this one by.
        is_passed = not first.is_exact and any(
            each.is_exact and each.sweep.stamp_ns >= first.sweep.stamp_ns for each in waiting
        )
        held_bytes = sum(len(each.sweep.points) * each.sweep.points.strides[0] for each in waiting)
        return (
            (is_passed and (first.pairing is not None or first.transform is None))
            or len(waiting) > self._limits[1]
            or held_bytes > MAX_WAITING_BYTES
        )

    def _awaits_other_frames(self, pairing: Pairing) -> bool:
        """Whether moving TF of the obstacles' frame, or the odometry's, is just behind."""
        sweep, path = pairing.sweep, pairing.path
        links = [
            (self.settings.obstacles.obstacle_frame, (pairing if path else sweep).stamp_ns),
            (path.child_frame if path else "", sweep.stamp_ns),
        ]
        return any(
            not self._tree.has(frame, sweep.frame_id, stamp_ns, 0)
            and self._tree.has(frame, sweep.frame_id, stamp_ns, STRICT_LIMITS[0] + TOLERANCE_NS)
            for frame, stamp_ns in links
            if frame
        )

    def _finished(self, waiting: _Waiting | Frame | InputError) -> Frame | InputError:
        """Deskewed, with the best that there is now."""
        if isinstance(waiting, SweepFrame):
            sweep = without_body(waiting.sweep, self.settings.sync.body_box)
            return self._centred(replace(waiting, sweep=sweep))
        if not isinstance(waiting, _Waiting):
            return waiting
        self._calibrate(waiting)
        camera, transform = waiting.camera, waiting.transform
        if camera is None or transform is None:
            return InputError(waiting.fault)
        pairing, config = self._pair(waiting), self.settings.sync
        sweep = self._deskewer.apply(pairing, config, self._tree, camera.frame_id, transform)
        for problem in pairing.problems.values():
            self._notes.remark_once(problem)
        if self.given.odom_topic and config.deskew and not pairing.times and sweep.points.size:
            self._notes.remark("sweeps with no usable point times are not deskewed")
        load, geometry = None, self.settings.depth.image
        if picture := pairing.picture:
            load = image_loader(picture, f"on {picture.topic}", camera, geometry, self._notes)
        if (state := (camera, self._tree.static_count)) != self._baseline_seen:
            uses_tf, self._baseline_seen = self.given.lidar_to_camera is None, state
            self.doubled_baseline = doubled_baseline(camera, self._tree) if uses_tf else ""
        frame = SweepFrame(
            *(sweep, camera, transform, pairing.deskewed_by, self._lidar_to_level(sweep)),
            cloud_to_odom=pairing.pose,
            load_image=load,
            stamp_ns=sweep.stamp_ns,
        )
        return self._centred(frame)

    def _centred(self, frame: SweepFrame) -> SweepFrame:
        try:
            pose = self._origin.pose(frame.sweep, self.settings.sync, self._tree)
        except InputError as error:
            self._notes.remark_once(str(error))
            return frame
        if self._origin.doubt:
            self._notes.remark_once(self._origin.doubt)
        return frame if pose is None else frame.centred(pose)

    def _lidar_to_level(self, sweep: Sweep) -> Matrix | str:
        frame = self.settings.obstacles.obstacle_frame
        try:
            return frame and self._tree.lookup(frame, sweep.frame_id, sweep.stamp_ns)
        except InputError as error:
            return str(error)
