"""The recent path of a vehicle, from its odometry."""

import bisect
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.sensors.odometry import Pose

MAX_POSES = 4000
MAX_GAP_NS = 500_000_000
MAX_REACH_NS = 150_000_000  # Beyond its ends, at a constant velocity.
_HISTORY_NS = 2_000_000_000
_BASELINE_S = 0.04  # Of a velocity: between nearer poses it would be mostly noise.


@dataclass(frozen=True, eq=False)
class Stretch:
    """A stretch of poses of `child_frame` in `frame`. Those of one `leg` join up."""

    frame: str
    child_frame: str
    leg: int
    stamps_ns: NDArray[np.int64]
    states: NDArray[np.float64]  # Position and quaternion, whose sign never flips.

    def poses(self, stamp_ns: int, seconds: NDArray[Any]) -> NDArray[np.float64]:
        """N x 4 x 4, at times after a stamp."""
        times = (self.stamps_ns - stamp_ns) / 1e9
        states = np.stack([np.interp(seconds, times, column) for column in self.states.T], axis=1)
        for end, beyond in ((0, np.minimum), (-1, np.maximum)):
            other = np.abs(np.abs(times - times[end]) - _BASELINE_S)
            other[end] = np.inf
            inner = other.argmin()
            rate = (self.states[end] - self.states[inner]) / (times[end] - times[inner])
            states += beyond(seconds - times[end], 0)[:, None] * rate
        x, y, z, w = states[:, 3:].T * (2**0.5 / np.linalg.norm(states[:, 3:], axis=1))
        zero = np.zeros(len(states))
        rows = (
            (1 - y * y - z * z, x * y - z * w, x * z + y * w, states[:, 0]),
            (x * y + z * w, 1 - x * x - z * z, y * z - x * w, states[:, 1]),
            (x * z - y * w, y * z + x * w, 1 - x * x - y * y, states[:, 2]),
            (zero, zero, zero, zero + 1),
        )
        return np.array(rows).transpose(2, 0, 1)


class Trajectory:
    """Poses that join up. A jump, a gap or a change of frame starts a new leg."""

    def __init__(self) -> None:
        self._stamps: list[int] = []
        self._states: list[tuple[float, ...]] = []
        self._frames = "", ""
        self._leg = 0
        self._break = "the odometry has only just begun"

    def add(self, pose: Pose) -> None:
        """Raises `InputError` for a pose that is unusable."""
        state, frames = self._state_of(pose), (pose.frame.lstrip("/"), pose.child_frame.lstrip("/"))
        if self._stamps:
            step_ns = pose.stamp_ns - self._stamps[-1]
            if frames == self._frames and -MAX_GAP_NS <= step_ns <= 0:
                return  # Repeated, or out of order.
            if cause := self._why_apart(pose, state, frames):
                self._stamps, self._states, self._leg, self._break = [], [], self._leg + 1, cause
        self._frames = frames
        self._stamps.append(pose.stamp_ns)
        self._states.append(state)
        expired = bisect.bisect_left(self._stamps, pose.stamp_ns - _HISTORY_NS)
        expired = max(expired, len(self._stamps) - MAX_POSES)
        del self._stamps[:expired], self._states[:expired]

    def has_reached(self, stamp_ns: int) -> bool:
        return len(self._stamps) >= 3 and self._stamps[-1] >= stamp_ns

    def path(self, start_ns: int, end_ns: int) -> Stretch:
        """The poses around a span of time, or an `InputError` that says why there are none."""
        stamps = self._stamps
        if stamps and end_ns - stamps[-1] > MAX_REACH_NS:
            raise InputError(f"the odometry ends {(end_ns - stamps[-1]) / 1e9:.2f} s too early")
        # It takes a third pose to show that the first was no stray.
        if len(stamps) < 3 or stamps[0] - start_ns > MAX_REACH_NS:
            raise InputError(self._break)
        first = max(bisect.bisect_left(stamps, start_ns - 2 * int(_BASELINE_S * 1e9)) - 2, 0)
        part = slice(first, max(bisect.bisect_left(stamps, end_ns) + 1, first + 3))
        return Stretch(
            *self._frames, self._leg, np.array(stamps[part]), np.array(self._states[part])
        )

    def _state_of(self, pose: Pose) -> tuple[float, ...]:
        length = math.hypot(*pose.quaternion)
        if not (abs(length - 1) < 0.02 and math.hypot(*pose.position) < 1e9):
            raise InputError("its pose is not finite, or its quaternion has not length 1")
        if self._states and math.dist(pose.quaternion, self._states[-1][3:]) > 2**0.5:
            length = -length
        return *pose.position, *(value / length for value in pose.quaternion)

    def _why_apart(self, pose: Pose, state: tuple[float, ...], frames: tuple[str, str]) -> str:
        last, step_ns = self._states[-1], pose.stamp_ns - self._stamps[-1]
        if frames != self._frames:
            return "the odometry changed its frames"
        if abs(step_ns) > MAX_GAP_NS:
            return f"the odometry's time jumped by {step_ns / 1e9:+.2f} s"
        if state == last and pose.speed > 0.2:
            return "the odometry has a speed, but its pose stands still"
        if len(self._stamps) < 2:
            return ""
        step_s = step_ns / 1e9
        earlier = max(bisect.bisect_right(self._stamps, self._stamps[-1] - step_ns // 2) - 1, 0)
        before, span_s = self._states[earlier], (self._stamps[-1] - self._stamps[earlier]) / 1e9
        if not span_s:
            return ""
        due = [b + (b - a) * step_s / span_s for a, b in zip(before, last, strict=True)]
        metres = math.dist(due[:3], state[:3])
        degrees = math.degrees(2 * math.dist(due[3:], state[3:]))
        # Room for noise, for 20 ms of error in a stamp, and for a drone's hardest manoeuvre.
        speed = min(math.dist(last[:3], each[:3]) for each in (due, state)) / step_s
        slack_m = 0.2 + 0.02 * speed + 30 * step_s**2
        if metres > slack_m or degrees > 4 + 1000 * step_s**2:
            return f"the odometry jumped by {metres:.2f} m and {degrees:.1f} degrees"
        return ""
