"""Moves points to where the LiDAR would have seen them at one instant."""

import collections
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.config import SyncConfig
from neuro_perception.depth.sync.pairing import Pairing
from neuro_perception.depth.sync.stillness import Surfaces
from neuro_perception.depth.sync.trajectory import Stretch
from neuro_perception.errors import InputError
from neuro_perception.sensors.sweep import MAX_POINTS, Sweep
from neuro_perception.sensors.transforms import Matrix, TransformTree

Points = NDArray[np.float32]
_STEPS = 512  # Of a sweep's time: at 30 m/s, a point is within 3 mm of its exact place.
_AT_REST = -1  # In place of a leg.
_MAX_PERIOD_NS = 250_000_000


class _Earlier(NamedTuple):
    points: Points
    intensity: NDArray[Any] | None
    stamp_ns: int
    pose: Matrix
    source: tuple[str, int]  # The LiDAR's frame and the odometry's leg.
    surfaces: Surfaces | None = None  # Where there is no odometry.


class Deskewer:
    """Keeps a Livox's last sweeps, since each of them alone covers little of the view."""

    def __init__(self) -> None:
        self._earlier: collections.deque[_Earlier] = collections.deque()

    def apply(
        self,
        pairing: Pairing,
        config: SyncConfig,
        tree: TransformTree,
        camera_frame: str,
        lidar_to_camera: Matrix,
    ) -> Sweep:
        """The sweep at the pairing's time. If that cannot be had, it is the pairing's own sweep,
        and the pairing's problems say why."""
        sweep, path = pairing.sweep, pairing.path
        if path is None and not sweep.is_repeating and config.livox_sweeps > 1:
            return self._joined_at_rest(sweep, config.livox_sweeps)
        if path is None or path.frame == sweep.frame_id.lstrip("/"):  # SLAM has placed that one.
            return sweep
        try:
            mount = _mount(path.child_frame, sweep, tree, camera_frame, lidar_to_camera)
        except InputError as error:
            pairing.problems["odometry"] = f"not using odometry: {error}"
            return sweep
        pose = path.poses(pairing.stamp_ns, np.zeros(1))[0] @ mount
        points, pairing.pose = _deskewed(pairing, path, mount, pose), pose
        pairing.deskewed_by = pairing.times.meaning if pairing.times else None
        still = replace(sweep, points=points, stamp_ns=pairing.stamp_ns, read_times=None)
        if sweep.is_repeating:
            return still
        latest = _Earlier(points, sweep.intensity, sweep.stamp_ns, pose, (sweep.frame_id, path.leg))
        return self._with_earlier(still, latest, config.livox_sweeps)

    def _joined_at_rest(self, sweep: Sweep, count: int) -> Sweep:
        """With no poses, sweeps are joined while the surfaces around stay where they are."""
        surfaces = Surfaces.of(sweep.points)
        if self._earlier and not ((first := self._earlier[0].surfaces) and first.match(surfaces)):
            self._earlier.clear()
        source, pose = (sweep.frame_id, _AT_REST), np.eye(4)
        latest = _Earlier(sweep.points, sweep.intensity, sweep.stamp_ns, pose, source, surfaces)
        joined = self._with_earlier(sweep, latest, count)
        return sweep if len(self._earlier) == 1 else replace(joined, read_times=None)

    def _with_earlier(self, still: Sweep, latest: _Earlier, count: int) -> Sweep:
        points = self._joined(latest, count)
        known = [each.intensity for each in self._earlier if each.intensity is not None]
        intensity = np.concatenate(known) if len(known) == len(self._earlier) else None
        return replace(still, points=points, ring=None, intensity=intensity)

    def _joined(self, latest: _Earlier, count: int) -> Points:
        held = self._earlier
        if held and (held[-1].source != latest.source or held[-1].stamp_ns >= latest.stamp_ns):
            held.clear()
        held.append(latest)
        while (
            len(held) > count
            or latest.stamp_ns - held[0].stamp_ns > count * _MAX_PERIOD_NS
            or sum(len(each.points) for each in held) > MAX_POINTS
        ):
            held.popleft()
        moves = [np.linalg.solve(latest.pose, each.pose).astype(np.float32) for each in held]
        with np.errstate(over="ignore", invalid="ignore"):
            return np.concatenate(
                [
                    e.points @ move[:3, :3].T + move[:3, 3]
                    for e, move in zip(held, moves, strict=True)
                ]
            )


def _mount(
    child_frame: str, sweep: Sweep, tree: TransformTree, camera_frame: str, lidar_to_camera: Matrix
) -> Matrix:
    """The LiDAR in the frame that odometry follows. TF may know only the camera."""
    if not child_frame:
        raise InputError("its child_frame_id is empty")
    try:
        return tree.lookup(child_frame, sweep.frame_id, sweep.stamp_ns)
    except InputError as error:
        try:
            return tree.lookup(child_frame, camera_frame, sweep.stamp_ns) @ lidar_to_camera
        except InputError:
            raise error from None


def _deskewed(pairing: Pairing, path: Stretch, mount: Matrix, pose: Matrix) -> Points:
    """Missing returns come out as NaN: moved, a point at zero would pass for a return."""
    x, y, z = columns = pairing.sweep.points.T.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        x[(x == 0) & (y == 0) & (z == 0)] = np.nan
        if pairing.times is None:
            return columns.T
        first, last = pairing.times.span
        poses = path.poses(pairing.sweep.stamp_ns, np.linspace(first, last, _STEPS)) @ mount
        moves = (np.linalg.inv(pose) @ poses)[:, :3].transpose(1, 2, 0).astype(np.float32, "C")
        rate = (_STEPS - 1) / max(last - first, 1e-9)
        step = ((pairing.times.seconds - first) * rate + 0.5).astype(np.intp)
        points = np.empty((len(x), 3), np.float32)
        for axis, row in enumerate(moves):
            a, b, c, shift = (values.take(step, mode="clip") for values in row)
            points[:, axis] = a * x + b * y + c * z + shift
    return points
