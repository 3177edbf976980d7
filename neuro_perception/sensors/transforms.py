"""Rigid transforms, and a tree of them over time with the meaning that TF gives it."""

import bisect
import itertools
import threading
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError, about
from neuro_perception.sensors.camera import is_rotation

Matrix = NDArray[np.float64]

MAX_FRAMES = 1024
MAX_SAMPLES = 2000  # Of one moving frame.
HISTORY_NS = 10_000_000_000
TOLERANCE_NS = 200_000_000
_CLOCK_OFFSET_NS = 2_000_000_000  # More than this is no longer a late message.
_MAX_METRES = 1e9  # Leaves room for earth-centred frames.


def transform_matrix(translation: Any, quaternion_xyzw: Any) -> Matrix:
    """The 4x4 matrix that rotates, then translates."""
    shift = _finite("translation", translation).ravel()
    quaternion = _finite("quaternion", quaternion_xyzw).ravel()
    if shift.size != 3 or quaternion.size != 4:
        raise InputError(
            "a transform takes a translation of 3 values and a quaternion of 4, "
            f"not {shift.size} and {quaternion.size}"
        )
    length = float(np.linalg.norm(quaternion))
    if abs(length - 1) > 0.02:
        raise InputError(f"the quaternion {quaternion.tolist()} has length {length:.3g}, not 1")
    x, y, z, w = (quaternion / length).tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), shift[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), shift[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), shift[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def inverse(transform: Matrix) -> Matrix:
    return np.asarray(np.linalg.inv(transform), np.float64)


def turn_matrix(degrees: Any, translation: Any = (0.0, 0.0, 0.0)) -> Matrix:
    """The 4x4 matrix that turns about an axis by its length in degrees, then translates."""
    half = np.radians(degrees) / 2
    angle = np.linalg.norm(half)
    return transform_matrix(translation, np.append(half * np.sinc(angle / np.pi), np.cos(angle)))


def optical_mount(heading: float, position: Any) -> Matrix:
    """From a frame with z up to a level camera's, at `position` in the heading's own axes."""
    cos, sin = np.cos(heading), np.sin(heading)
    ahead, left, up = position
    return np.array([[sin, -cos, 0, left], [0, 0, -1, up], [cos, sin, 0, -ahead], [0, 0, 0, 1]])


def checked_transform(matrix_like: Any) -> Matrix:
    """A 4x4 copy of a 3x4 or 4x4 rigid transform."""
    given = _finite("matrix", matrix_like)
    if given.shape not in ((3, 4), (4, 4)):
        raise InputError(f"a transform must be a 3x4 or 4x4 matrix, not of shape {given.shape}")
    matrix = np.eye(4)
    matrix[:3] = given[:3]
    if len(given) == 4 and np.abs(given[3] - matrix[3]).max() > 1e-6:
        raise InputError(
            f"the transform's last row is {given[3].tolist()}, not 0 0 0 1: is it transposed?"
        )
    if not is_rotation(matrix[:3, :3]):
        raise InputError("the transform's upper left 3x3 block is not a rotation")
    return matrix


class Transform(NamedTuple):
    """The pose of `child` in `parent`, as TF sends it: it may be unusable."""

    parent: str
    child: str
    stamp_ns: int
    translation: tuple[float, ...]
    quaternion: tuple[float, ...]


class Transforms(NamedTuple):
    """One message of TF."""

    items: tuple[Transform, ...]
    is_static: bool


@dataclass
class _Link:
    """Poses of one frame in its parent, in order of stamp."""

    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    poses: list[Matrix] = field(default_factory=list)
    has_moved: bool = False  # Some publish a fixed joint on /tf.

    def insert(self, stamp_ns: int, pose: Matrix) -> None:
        self.has_moved = self.has_moved or bool(self.poses and (pose != self.poses[-1]).any())
        start = bisect.bisect_left(self.stamps, stamp_ns)
        same = slice(start, bisect.bisect_right(self.stamps, stamp_ns, start))
        self.stamps[same], self.poses[same] = [stamp_ns], [pose]
        # Keep one sample from before the history, so that a slow frame still interpolates.
        expired = bisect.bisect_left(self.stamps, self.stamps[-1] - HISTORY_NS) - 1
        expired = max(expired, len(self.stamps) - MAX_SAMPLES, 0)
        del self.stamps[:expired], self.poses[:expired]

    def pose_at(self, stamp_ns: int, tolerance_ns: int) -> Matrix:
        if self.static:
            return self.poses[0]
        after = bisect.bisect_left(self.stamps, stamp_ns)
        if 0 < after < len(self.stamps):
            start, end = self.stamps[after - 1 : after + 1]
            fraction = (stamp_ns - start) / (end - start)
            return _interpolate(self.poses[after - 1], self.poses[after], fraction)
        nearest, side = (-1, "after its newest") if after else (0, "before its oldest")
        gap_ns = abs(stamp_ns - self.stamps[nearest])
        if gap_ns <= tolerance_ns:
            return self.poses[nearest]
        reason = f"the stamp {stamp_ns / 1e9:.3f} is {gap_ns / 1e9:.3f} s {side} transform"
        if gap_ns > _CLOCK_OFFSET_NS:
            reason += "; either TF is not published then, or that is an offset between two clocks"
        raise InputError(reason)


class TransformTree:
    """Frames, each with one parent, and the recent history of those that move. Thread-safe."""

    def __init__(self, topics: str = "/tf or /tf_static") -> None:
        self._lock, self._topics = threading.Lock(), topics  # What feeds it, for messages.
        self._links: dict[str, _Link] = {}  # By child, the least recently updated first.

    def add(self, parent: str, child: str, matrix: Any, stamp_ns: int, static: bool) -> None:
        """Record the pose of `child` in `parent`: `matrix` maps child points into the parent."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if not parent or not child or parent == child:
            raise InputError(f"a transform needs two different frames, not {parent!r}, {child!r}")
        pose = checked_transform(matrix)
        with self._lock:
            self._insert(parent, child, pose, stamp_ns, static)

    def add_all(self, transforms: Transforms) -> None:
        """Add every usable one, then raise `InputError` if one was not."""
        problems = []
        for parent, child, stamp_ns, *pose in transforms.items:
            try:
                self.add(parent, child, transform_matrix(*pose), stamp_ns, transforms.is_static)
            except InputError as error:
                problems.append(f"the transform of {child!r} in {parent!r} is unusable: {error}")
        if problems:
            more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
            raise InputError(problems[0] + more)

    def _insert(self, parent: str, child: str, pose: Matrix, stamp_ns: int, static: bool) -> None:
        link = self._links.pop(child, None)
        if link is None:
            self._make_room(child)
        if (
            link is None
            or static
            or link.static
            or link.parent != parent
            or stamp_ns < link.stamps[-1] - HISTORY_NS  # Its publisher's clock went back.
        ):
            link = _Link(parent, static)
        link.insert(stamp_ns, pose)
        self._links[child] = link

    def lookup(
        self, target: str, source: str, stamp_ns: int, tolerance_ns: int = TOLERANCE_NS
    ) -> Matrix:
        """The matrix that maps points of `source` into `target` at a time.

        A moving frame is interpolated, and held for `tolerance_ns` beyond its history.
        """
        target, source = target.lstrip("/"), source.lstrip("/")
        with about(f"no transform from {source!r} to {target!r}"), self._lock:
            up, down = self._paths_to_common_frame(source, target)
            source_pose = self._chain(up, stamp_ns, tolerance_ns)
            target_pose = self._chain(down, stamp_ns, tolerance_ns)
        return np.asarray(np.linalg.solve(target_pose, source_pose), dtype=np.float64)

    def has(self, target: str, source: str, stamp_ns: int, tolerance_ns: int) -> bool:
        """Whether `lookup` would answer."""
        try:
            self.lookup(target, source, stamp_ns, tolerance_ns)
        except InputError:
            return False
        return True

    def frames(self) -> list[str]:
        with self._lock:
            return self._frames()

    @property
    def static_count(self) -> int:
        with self._lock:
            return sum(link.static for link in self._links.values())

    def moving_links(self, frame: str) -> list[tuple[str, str]]:
        """The parent and the child of each link above a frame that has moved, the nearest first."""
        with self._lock:
            pairs = itertools.pairwise(self._ancestry(frame.lstrip("/")))
            return [(parent, child) for child, parent in pairs if self._links[child].has_moved]

    def samples(self, child: str, after_ns: int, history_ns: int) -> list[tuple[int, Matrix]]:
        """A frame's stamps and poses in its parent, after a stamp and within its last history."""
        with self._lock:
            if not (link := self._links.get(child)):
                return []
            first = bisect.bisect_right(link.stamps, max(after_ns, link.stamps[-1] - history_ns))
            return list(zip(link.stamps[first:], link.poses[first:], strict=True))

    def clear_dynamic(self) -> None:
        """Forget what moves, when time jumps back. Static transforms are not sent again."""
        with self._lock:
            self._links = {child: link for child, link in self._links.items() if link.static}

    def _make_room(self, child: str) -> None:
        if len(self._links) < MAX_FRAMES:
            return
        # Trackers name a new frame for each object, so the stalest moving frame gives way.
        stalest = next((name for name, link in self._links.items() if not link.static), None)
        if stalest is None:
            raise InputError(f"no room for frame {child!r}: the limit is {MAX_FRAMES} frames")
        del self._links[stalest]

    def _ancestry(self, frame: str) -> list[str]:
        """`frame`, its parent and so on, as far as the root or the closing of a loop."""
        frames = {frame: None}
        while (link := self._links.get(frame)) and link.parent not in frames:
            frame = link.parent
            frames[frame] = None
        return list(frames)

    def _frames(self) -> list[str]:
        return sorted({*self._links, *(link.parent for link in self._links.values())})

    def _paths_to_common_frame(self, source: str, target: str) -> tuple[list[str], list[str]]:
        if not source or not target:
            raise InputError("a frame_id is empty")
        up, down = self._ancestry(source), self._ancestry(target)
        for index, frame in enumerate(up):
            if frame in down:
                return up[: index + 1], down[: down.index(frame) + 1]
        known = self._frames()
        if not known:
            raise InputError(f"there are no transforms on {self._topics}")
        for frame in (source, target):
            if frame not in known:
                names = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
                raise InputError(f"TF has no frame {frame!r}; it has {names}")
        for root in (up[-1], down[-1]):
            if root in self._links:
                raise InputError(f"TF has a loop through {root!r}")
        raise InputError(f"they are in separate trees, under {up[-1]!r} and {down[-1]!r}")

    def _chain(self, path: list[str], stamp_ns: int, tolerance_ns: int) -> Matrix:
        pose: Matrix = np.eye(4)
        for child, parent in itertools.pairwise(path):
            try:
                pose = self._links[child].pose_at(stamp_ns, tolerance_ns) @ pose
            except InputError as error:
                raise InputError(f"for {child!r} in {parent!r}, {error}") from None
        return pose


def _finite(name: str, values: Any) -> Matrix:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the transform's {name} must hold numbers: {error}") from error
    if not (np.abs(array) < _MAX_METRES).all():
        raise InputError(f"the transform's {name} holds NaN, infinite or absurd values")
    return array


def _interpolate(start: Matrix, end: Matrix, fraction: float) -> Matrix:
    """Move along a straight line, and turn the short way at a constant rate."""
    first, last = quaternion_of(start), quaternion_of(end)
    cosine = float(first @ last)
    turn = np.arccos(min(abs(cosine), 1.0)) / np.pi
    # sinc(t * turn) * t is proportional to slerp's sin(t * angle), and safe at no turn.
    weights = [np.sinc(t * turn) * t for t in (1 - fraction, fraction)]
    blend = weights[0] * first + np.copysign(weights[1], cosine) * last
    translation = (1 - fraction) * start[:3, 3] + fraction * end[:3, 3]
    return transform_matrix(translation, blend / np.linalg.norm(blend))


def quaternion_of(pose: Matrix) -> Matrix:
    """x, y, z, w of a transform's rotation."""
    (a, b, c), (d, e, f), (g, h, i) = pose[:3, :3].tolist()
    # This is 4 q q^T: each row is a multiple of q, and the longest is the most precise.
    outer = np.array(
        [
            [1 + a - e - i, b + d, c + g, h - f],
            [b + d, 1 - a + e - i, f + h, c - g],
            [c + g, f + h, 1 - a - e + i, d - b],
            [h - f, c - g, d - b, 1 + a + e + i],
        ]
    )
    row: Matrix = outer[outer.diagonal().argmax()]
    return row / float(np.linalg.norm(row))
