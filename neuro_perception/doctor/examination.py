"""Narrows a survey to one robot, chooses its topics, and runs every check on them."""

import dataclasses
import os
import re
from collections.abc import Callable

from neuro_perception.depth.config import SyncConfig
from neuro_perception.doctor import clocks, delivery, depth, events, lidar
from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart
from neuro_perception.errors import InputError
from neuro_perception.events.motion.ego import Mountings
from neuro_perception.messages.events import EVENT_TYPES
from neuro_perception.messages.inputs import (
    IMU_TYPE,
    ODOMETRY_TYPE,
    TF_TYPES,
    is_static,
    own_tf_topics,
    read_transforms,
)
from neuro_perception.messages.point_cloud import POINT_TYPES
from neuro_perception.recordings.survey import Survey
from neuro_perception.sensors.transforms import TransformTree
from neuro_perception.settings import did_you_mean
from neuro_perception.vehicle.config import MAX_CAMERAS, NONE, TOPICS, VehicleConfig
from neuro_perception.vehicle.description import Vehicle

_RAW_PACKETS = re.compile(
    r"(velodyne|ouster|hesai|pandar|rslidar|nebula)\w*/msg/\w*(Scan|Packet|Frame)"
)
_NOT_A_LIDAR = re.compile(r"depth|camera|map|cost|obstacle|filter|regist|ground")


def examine(survey: Survey, given: Vehicle | None = None) -> Chart:
    """With a config, its choices are examined in place of the doctor's own."""
    chart = Chart()
    vehicle = chart.config["vehicle"]
    has_sensors = survey.of_type(*POINT_TYPES, *EVENT_TYPES)
    survey = _as_configured(survey, chart, given.config) if given else survey
    points = _lidar(survey, chart)
    if not (sensors := [points] if points else survey.of_type(*EVENT_TYPES)):
        if has_sensors and any(each.level == FAIL for each in chart.findings):
            return chart  # The config's wrong topic is the whole cause.
        present = ", ".join(sorted(survey.streams)[:12]) or "none"
        remedy = "start the drivers, and compare ROS_DOMAIN_ID and RMW_IMPLEMENTATION with theirs"
        remedy = remedy if survey.is_live else "record a PointCloud2 or an event topic"
        chart.add(
            FAIL, "topics", f"no LiDAR and no event camera; the topics are: {present}", remedy
        )
        return chart
    survey = _one_robot(survey, chart, sensors[0], given.config if given else None)
    cameras, tf = survey.of_type(*EVENT_TYPES), survey.of_type(*TF_TYPES)
    cameras = [name for name in cameras if not name.endswith("events/filtered")] or cameras
    cameras = cameras[:MAX_CAMERAS]
    tree, odom = _filled(TransformTree(), survey, chart, tf), _odometry(survey, chart, sensors[0])
    vehicle |= {
        "points": points or NONE,
        "events": ", ".join(cameras) or NONE,
        "odom": odom or NONE,
    }
    used, depth_frame = [*filter(None, (points, odom)), *cameras], ""
    if points:
        lidar.examine(survey, chart, tree, points, odom)
        shared = [*tf, *filter(None, (points, odom))]
        topics, depth_frame = depth.examine(survey, chart, shared, given or Vehicle(None))
        used += topics
        # A LiDAR that is not level would tilt the view. ROS 1 allowed a slash.
        level = chart.config["depth_completion"].get("obstacle_frame")
        vehicle["fixed_frame"] = (level or survey.streams[points].frame_id).lstrip("/")
    if cameras:
        statics = _filled(Mountings().tree, survey, chart, list(filter(is_static, tf)))
        used += events.examine(survey, chart, statics, cameras, depth_frame)
    sync = (given or Vehicle(None)).settings(
        "depth_completion", SyncConfig, given.config.resolved("") if given else "/"
    )
    clocks.examine(survey, chart, used, points, sync.image_offset_s)
    delivery.examine(survey, chart, used, tf)
    return chart


def _lidar(survey: Survey, chart: Chart) -> str:
    def rank(name: str) -> tuple[bool, int]:
        largest = max((len(each.data) for each in survey.streams[name].kept), default=0)
        return bool(_NOT_A_LIDAR.search(name)), -largest

    found = sorted(survey.of_type(*POINT_TYPES), key=rank)
    if len(found) > 1:
        text = f"taking {found[0]} for the LiDAR, and not {', '.join(found[1:])}"
        chart.add(WARN, "topics", text, "change points in the config if that is wrong")
    for name, stream in survey.streams.items():
        if not found and _RAW_PACKETS.match(stream.type):
            remedy = "run the driver's node that turns them into a PointCloud2"
            chart.add(
                FAIL, "topics", f"{name} has raw LiDAR packets, and no topic has clouds", remedy
            )
    return found[0] if found else ""


def _odometry(survey: Survey, chart: Chart, sensor: str) -> str:
    def rank(name: str) -> tuple[int, bool]:
        return -len(os.path.commonpath([name, sensor])), not name.endswith("/odom")

    found = sorted(survey.of_type(ODOMETRY_TYPE), key=rank)
    if len(found) > 1:
        chart.add(OK, "topics", f"taking odometry from {found[0]}, and not {', '.join(found[1:])}")
    return found[0] if found else ""


def _filled(tree: TransformTree, survey: Survey, chart: Chart, topics: list[str]) -> TransformTree:
    for topic in topics:
        for heard in survey.streams[topic].kept:
            try:
                tree.add_all(read_transforms(heard.decode(), is_static(topic)))
            except InputError as error:
                chart.add(WARN, "TF", f"on {topic}, {error}", "mend the node that publishes it")
                break
    return tree


_KINDS = {
    "points": POINT_TYPES,
    "events": EVENT_TYPES,
    "odom": (ODOMETRY_TYPE,),
    "imu": (IMU_TYPE,),
}


def _as_configured(survey: Survey, chart: Chart, config: VehicleConfig) -> Survey:
    """Without the sensors that the config passes over."""
    for name in TOPICS[:-1]:
        for topic in set(config.topics(name)) - {NONE, *survey.streams}:
            level = FAIL if name in ("points", "camera_info", "events") else WARN
            hint = did_you_mean(topic, survey.streams)
            chart.add(level, "topics", f"there is no {topic}{hint}", f"change {name} in the config")
    named = {kind: config.topics(name) for name, kinds in _KINDS.items() for kind in kinds}
    return _only(survey, lambda topic: topic in (named.get(survey.streams[topic].type) or [topic]))


def _one_robot(survey: Survey, chart: Chart, sensor: str, config: VehicleConfig | None) -> Survey:
    """Robots with a TF each share frame names. The nodes hear one pair of TF topics."""
    topics = survey.of_type(*TF_TYPES)
    own = {name.removesuffix("_static") for name in own_tf_topics(topics, sensor)}
    tf = (*config.topics("tf"), "/tf")[0] if config else max(sorted(own), key=len, default="/tf")
    for other in sorted(own - {tf}):
        chart.add(WARN, "TF", f"the nodes hear {tf}, and not {other}", "set tf in the config")
    namespace = tf.rpartition("/")[0]
    places = {name.rpartition("/")[0] + "/" for name in topics}
    others = tuple(sorted(place for place in places if not sensor.startswith(place)))
    if others:
        chart.add(OK, "topics", f"passing over the robots in {', '.join(others)}")
    if tf != "/tf":
        chart.config["vehicle"] |= {"namespace": namespace, "tf": tf}
    unheard = set(topics) - {tf, f"{tf}_static"}
    return _only(survey, lambda topic: topic not in unheard and not topic.startswith(others))


def _only(survey: Survey, keeps: Callable[[str], bool]) -> Survey:
    streams = {name: stream for name, stream in survey.streams.items() if keeps(name)}
    return dataclasses.replace(survey, streams=streams)
