"""Checks of the LiDAR and its odometry."""

import contextlib

from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart
from neuro_perception.errors import InputError
from neuro_perception.messages.inputs import parse_velocities, read_sweep
from neuro_perception.recordings.survey import Survey
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import TransformTree

_LEVEL = 0.97  # The cosine of the tilt that ground removal takes for a slope.


def examine(survey: Survey, chart: Chart, tree: TransformTree, topic: str, odom: str) -> None:
    if sweeps := _sweeps(survey, chart, topic):
        body = _deskewing(survey, chart, tree, sweeps[0], odom)
        _tilt(chart, tree, sweeps[0], body or "base_link")


def _tilt(chart: Chart, tree: TransformTree, sweep: Sweep, body: str) -> None:
    with contextlib.suppress(InputError):
        pose = tree.lookup(body, sweep.frame_id, sweep.stamp_ns)
        if pose[2, 2] < _LEVEL:
            band = [round(z + pose[2, 3], 1) for z in ObstacleConfig.obstacle_band]
            chart.config["depth_completion"] |= {"obstacle_frame": body, "obstacle_band": band}
            chart.add(OK, "LiDAR", f"it is not level, so obstacles need obstacle_frame: {body}")


def _sweeps(survey: Survey, chart: Chart, topic: str) -> list[Sweep]:
    stream, sweeps = survey.streams[topic], []
    for heard in stream.kept:
        if isinstance(sweep := read_sweep(heard), InputError):
            chart.add(FAIL, "LiDAR", f"on {topic}, {sweep}", "check the driver's point format")
        else:
            sweeps.append(sweep)
    if sweeps := [sweep for sweep in sweeps if sweep.count_returns()]:
        first = sweeps[0]
        chart.add(OK, "LiDAR", f"{topic}: {first.count_returns():,} returns in {first.frame_id!r}")
    elif stream.kept:
        chart.add(
            FAIL, "LiDAR", f"{topic} has no returns", "is the LiDAR covered, or not spinning?"
        )
    return sweeps


def _deskewing(survey: Survey, chart: Chart, tree: TransformTree, sweep: Sweep, odom: str) -> str:
    """Returns the frame that the odometry is of, if there is any."""
    cost, body, has_times = "so the motion within a sweep is not undone", "", False
    if not odom or not (kept := survey.streams[odom].kept):
        chart.add(WARN, "LiDAR", f"there is no odometry, {cost}", "publish nav_msgs/Odometry")
        return body
    try:
        body = parse_velocities(kept[0].data, survey.streams[odom].type, ros1=kept[0].ros1).frame_id
        tree.lookup(body, sweep.frame_id, sweep.stamp_ns)
    except InputError as error:
        chart.add(WARN, "TF", f"{error}, {cost}", f"link {odom}'s child_frame_id to the LiDAR")
    with contextlib.suppress(InputError):
        has_times = sweep.times is not None
    if not has_times:
        remedy = "have the driver send a time for each point"
        chart.add(WARN, "LiDAR", f"the points have no usable times, {cost}", remedy)
    return body
