"""Narrows a survey to one robot, and to the topics that its config names."""

import dataclasses
from collections.abc import Callable

from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart
from neuro_perception.messages.ego import IMU_TYPE, ODOMETRY_TYPE
from neuro_perception.messages.events import EVENT_TYPES
from neuro_perception.messages.types import POINT_TYPES, TF_TYPES, own_tf_topics
from neuro_perception.recordings.survey import Survey
from neuro_perception.vehicle.config import NONE, TOPICS, VehicleConfig

_KINDS = {
    "points": POINT_TYPES,
    "events": EVENT_TYPES,
    "odom": (ODOMETRY_TYPE,),
    "imu": (IMU_TYPE,),
}


def as_configured(survey: Survey, chart: Chart, config: VehicleConfig) -> Survey:
    """Without the sensors that the config passes over."""
    for name in TOPICS[:-1]:
        for topic in set(config.topics(name)) - {NONE, *survey.streams}:
            level = FAIL if name in ("points", "camera_info", "events") else WARN
            chart.add(level, "topics", f"there is no {topic}", f"change {name} in the config")
    named = {kind: config.topics(name) for name, kinds in _KINDS.items() for kind in kinds}
    return _only(survey, lambda topic: topic in (named.get(survey.streams[topic].type) or [topic]))


def one_robot(survey: Survey, chart: Chart, sensor: str, config: VehicleConfig | None) -> Survey:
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
