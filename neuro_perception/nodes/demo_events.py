"""Simulated gestures and a flying ball through the real event nodes, over DDS."""

import dataclasses
from typing import Any

import numpy as np
from visualization_msgs.msg import Marker, MarkerArray

from neuro_perception.messages.header import stamp_ns
from neuro_perception.nodes.event_driver import EventDriver
from neuro_perception.nodes.rig import Rig, private_ros
from neuro_perception.sensors.events import EventBatch, first_at, join_batches
from neuro_perception.simulation.event_camera import Pixels
from neuro_perception.simulation.event_picture import Panel
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.simulation.motion_clips import CAMERA, SIZE, flight_clip

_GESTURES = (3, "wave", "close"), (4, "swipe_left", "far"), (5, "circle", "far")


def show() -> list[Panel]:
    """For each clip, the moment at which a node first spoke of it."""
    clips: list[Any] = [make_clip("validation", *each, SIZE) for each in _GESTURES]
    clips.append(flight_clip("validation", 0, has_ball=True))
    films = [
        join_batches(list(dataclasses.replace(c, pixels=Pixels()).batches()))[0] for c in clips
    ]
    with private_ros() as folder, Rig(folder) as rig:
        rig.start_node(name="event_pipeline")
        driver, gestures, threats = EventDriver(rig, packet_us=10_000), list[Any](), list[Any]()

        def keep_threats(found: Any) -> None:
            threats.extend(marker for marker in found.markers if marker.color.r > 0.5)

        rig.node.create_subscription(Marker, "gesture/marker", gestures.append, 10)
        rig.node.create_subscription(MarkerArray, "motion/markers", keep_threats, 10)
        rig.wait_for_subscribed("marker", node="gesture")
        rig.wait_for_subscribed("markers", node="motion")
        driver.connect()
        panels = []
        for film in films:
            heard = threats if film is films[-1] else gestures
            heard.clear()
            panels.append(_panel(film, driver.play(film, pause_s=1.0), heard))
        return panels


def _panel(film: EventBatch, origin_us: int, markers: list[Any]) -> Panel:
    if not markers:
        return Panel(EventBatch(film.events[:0], film.size), "nothing", [])
    marker, boxes = markers[0], []
    time_us = stamp_ns(marker.header.stamp) // 1000 - origin_us
    moment = film.events[first_at(film.events, time_us - 20_000) : first_at(film.events, time_us)]
    if marker.points:
        corners = (
            np.array([(p.x, p.y, p.z) for p in marker.points]) @ np.reshape(CAMERA.k, (3, 3)).T
        )
        (left, top, _), (right, bottom, _) = corners.min(axis=0) - 3, corners.max(axis=0) + 3
        boxes.append((left, top, right, bottom))
    caption = (
        marker.text or f"a ball, {(film.events['t'][-1] - time_us) / 1e3:.0f} ms before impact"
    )
    return Panel(EventBatch(moment, film.size), caption, boxes)
