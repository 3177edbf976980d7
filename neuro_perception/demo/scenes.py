"""A generated drive, gestures and a flying ball through the real nodes, over DDS."""

import contextlib
import dataclasses
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from neuro_perception.demo.event_driver import EventDriver
from neuro_perception.demo.harness import Harness, cloud_message, image_pixels, private_ros
from neuro_perception.demo.pictures import Panel
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.sensors.events import EventBatch, first_at, join_batches
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.simulation.event_camera import Pixels
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.simulation.motion_clips import CAMERA, SIZE, flight_clip

PERIOD_NS = 100_000_000


class DriveResult(NamedTuple):
    """The images of the last sweep, and the node's own report."""

    depth: NDArray[np.float32]
    confidence: NDArray[np.float32]
    backend: str
    pipeline_ms: float


def drive(sweeps: Iterable[Sweep]) -> DriveResult:
    """Send each sweep once the one before has come back, so that a slow machine skips none."""
    with private_ros() as folder, Harness(folder) as harness:
        harness.start_node()
        harness.publish_calibration()
        lidar = harness.node.create_publisher(PointCloud2, "points", 1)
        images: dict[str, Any] = {}
        for name in ("image", "confidence"):
            keep = partial(images.__setitem__, name)
            harness.node.create_subscription(Image, f"depth/{name}", keep, 1)
        harness.wait_for_subscribed("image", "confidence")
        harness.wait_for(lidar.get_subscription_count, "the node to subscribe")
        for index, sweep in enumerate(sweeps, start=1):
            images.clear()
            lidar.publish(cloud_message(sweep, index * PERIOD_NS))
            harness.wait_for(lambda: len(images) == 2, "depth")
        harness.wait_for(lambda: int(harness.values()["completed"]) >= index, "the node's report")
        return DriveResult(
            image_pixels(images["image"]),
            image_pixels(images["confidence"]),
            harness.values()["backend"],
            float(harness.values()["pipeline_ms_p50"]),
        )


_PATIENCE_S = 10.0
_GESTURES = (3, "wave", "close"), (4, "swipe_left", "far"), (5, "circle", "far")


def show() -> list[Panel]:
    """For each clip, the moment at which a node first spoke of it."""
    clips: list[Any] = [make_clip("validation", *each, SIZE) for each in _GESTURES]
    clips.append(flight_clip("validation", 0, has_ball=True))
    films = [
        join_batches(list(dataclasses.replace(c, pixels=Pixels()).batches()))[0] for c in clips
    ]
    with private_ros() as folder, Harness(folder) as harness:
        # A slow machine shows the same: simulated time skips nothing, and a clip fits the queue.
        harness.start_node("-p", "use_sim_time:=true", name="event_pipeline")
        driver, gestures, threats = EventDriver(harness, packet_us=40_000), list[Any](), list[Any]()

        def keep_threats(found: Any) -> None:
            threats.extend(marker for marker in found.markers if marker.color.r > 0.5)

        harness.node.create_subscription(Marker, "gesture/marker", gestures.append, 10)
        harness.node.create_subscription(MarkerArray, "motion/markers", keep_threats, 10)
        harness.wait_for_subscribed("marker", node="gesture")
        harness.wait_for_subscribed("markers", node="motion")
        driver.connect()
        panels = []
        for film in films:
            heard = threats if film is films[-1] else gestures
            heard.clear()
            origin_us = driver.play(film, pause_s=1.0)
            with contextlib.suppress(TimeoutError):  # The panel then says so.
                harness.wait_for(heard.copy, "an answer", _PATIENCE_S)
            panels.append(_panel(film, origin_us, heard))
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
