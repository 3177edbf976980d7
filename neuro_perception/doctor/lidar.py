"""Checks of the LiDAR and its odometry."""

import contextlib
import itertools
import statistics
from dataclasses import replace

import numpy as np

from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.depth.obstacles.body import find_body
from neuro_perception.depth.sync.tf_poses import TfPoses
from neuro_perception.depth.sync.turns import come_in_parts
from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart
from neuro_perception.errors import InputError
from neuro_perception.messages.inputs import parse_velocities, read_sweep
from neuro_perception.recordings.survey import Survey
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import TransformTree

_APART_NS = 500_000_000
_LEVEL = 0.97  # The cosine of the tilt that ground removal takes for a slope.


def examine(survey: Survey, chart: Chart, tree: TransformTree, topic: str, odom: str) -> None:
    if sweeps := _sweeps(survey, chart, topic):
        body = _deskewing(survey, chart, tree, sweeps, odom)
        _tilt(chart, tree, sweeps[len(sweeps) // 2], body or "base_link")
        _body(chart, sweeps)


def _body(chart: Chart, sweeps: list[Sweep]) -> None:
    """Of each burst of clouds, the first."""
    firsts = [b for a, b in itertools.pairwise(sweeps) if b.stamp_ns - a.stamp_ns > _APART_NS]
    if come_in_parts(sweeps) or not sweeps[0].is_repeating:
        firsts = [_with_burst(first, sweeps) for first in (sweeps[0], *firsts)]
    else:
        firsts = [sweeps[0], *firsts] if firsts else sweeps
    if box := find_body(firsts):
        chart.config["depth_completion"]["body_box"] = box
        text = f"returns in the box {box} never move, so the config masks them as the vehicle's own"
        chart.add(OK, "LiDAR", text, "check body_box against the vehicle's outline")
    elif box is None and (np.abs(np.linalg.norm(sweeps[0].points, axis=1) - 1) < 0.95).any():
        chart.add(OK, "LiDAR", "to find the vehicle's own body among the returns, record it moving")


def _with_burst(first: Sweep, sweeps: list[Sweep]) -> Sweep:
    burst = [each.points for each in sweeps if 0 <= each.stamp_ns - first.stamp_ns < _APART_NS]
    return replace(first, points=np.concatenate(burst))


def _tilt(chart: Chart, tree: TransformTree, sweep: Sweep, body: str) -> None:
    with contextlib.suppress(InputError):
        pose = tree.lookup(body, sweep.frame_id, sweep.stamp_ns)
        if pose[2, 2] < _LEVEL:
            band = [round(z + pose[2, 3], 1) for z in ObstacleConfig.obstacle_band]
            chart.config["depth_completion"] |= {"obstacle_frame": body, "obstacle_band": band}
            chart.add(OK, "LiDAR", f"it is not level, so obstacles need obstacle_frame: {body}")


def _sweeps(survey: Survey, chart: Chart, topic: str) -> list[Sweep]:
    """Those that have returns. A fault fails the stream only if most of its messages have it."""
    stream = survey.streams[topic]
    found = list(map(read_sweep, stream.kept))
    faults = [each for each in found if isinstance(each, InputError)]
    for fault in faults:
        level = FAIL if 2 * len(faults) >= len(found) else WARN
        share = f" ({len(faults)} of {len(found)} looked at)" * (level == WARN)
        chart.add(level, "LiDAR", f"on {topic}, {fault}{share}", "check the driver's point format")
    if sweeps := [each for each in found if isinstance(each, Sweep) and each.count_returns()]:
        returns = statistics.median_high(each.count_returns() for each in sweeps)
        chart.add(OK, "LiDAR", f"{topic}: {returns:,} returns in {stream.frame_id!r}")
        if parts := come_in_parts(sweeps):
            chart.add(OK, "LiDAR", f"a turn comes in about {parts} clouds, which are joined")
    elif stream.kept:
        chart.add(
            FAIL, "LiDAR", f"{topic} has no returns", "is the LiDAR covered, or not spinning?"
        )
    return sweeps


def _deskewing(
    survey: Survey, chart: Chart, tree: TransformTree, sweeps: list[Sweep], odom: str
) -> str:
    """Returns the frame that the poses are of, if there are any."""
    cost, body = "so the motion within a sweep is not undone", ""
    sweep = sorted(sweeps, key=lambda each: each.stamp_ns)[len(sweeps) // 2]
    if odom and (kept := survey.streams[odom].kept):
        try:
            usual = kept[len(kept) // 2]
            body = parse_velocities(usual.data, usual.type, ros1=usual.ros1).frame_id
            tree.lookup(body, sweep.frame_id, sweep.stamp_ns)
        except InputError as error:
            chart.add(WARN, "TF", f"{error}, {cost}", f"link {odom}'s child_frame_id to the LiDAR")
    elif link := TfPoses(tree).choose(sweep.frame_id, ""):
        chart.add(OK, "TF", f"taking the poses of {link[1]!r} in {link[0]!r} from TF")
        body = link[1]
    else:
        remedy = "publish nav_msgs/Odometry, or the vehicle's pose on TF"
        chart.add(WARN, "LiDAR", f"there is no odometry, {cost}", remedy)
        return body
    if 2 * sum(map(_has_times, sweeps)) < len(sweeps) and not come_in_parts(sweeps):
        remedy = "have the driver send a time for each point"
        chart.add(WARN, "LiDAR", f"the points have no usable times, {cost}", remedy)
    return body


def _has_times(sweep: Sweep) -> bool:
    try:
        return sweep.times is not None
    except InputError:
        return False
