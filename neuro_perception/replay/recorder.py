"""The pipelines' results as the messages that the nodes would publish."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.completer import DepthImage
from neuro_perception.depth.obstacles.finder import find_obstacles, returns_in_view
from neuro_perception.errors import InputError
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.motion.detector import Sighting
from neuro_perception.events.motion.field import Pinhole
from neuro_perception.messages.camera_info import fill_camera_info
from neuro_perception.messages.image import encode_depth
from neuro_perception.messages.point_cloud import cloud_fields
from neuro_perception.messages.scan import scan_fields
from neuro_perception.messages.types import CLOUD_TYPE, TF_TYPES, is_static
from neuro_perception.nodes.marker_fields import gesture_fields, object_fields
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import decode
from neuro_perception.recordings.bags.storage import Topic
from neuro_perception.recordings.bags.topics import tf_topics
from neuro_perception.recordings.frames import SweepFrame
from neuro_perception.recordings.notes import Notes
from neuro_perception.replay.config import Setup
from neuro_perception.replay.output_bag import TF_STATIC, OutputBag, header, message, time_fields


class Recorder:
    """With no bag, it does nothing."""

    def __init__(self, bag: OutputBag | None, setup: Setup) -> None:
        self._bag, self._encoding, self._obstacles = bag, setup.encoding, setup.obstacles
        self._min_depth = setup.variants[0].depth.min_depth
        self._sensor, self._mountings = setup.choices.points_topic or "", dict[str, Any]()
        self.takes_all = setup.replay.record == "all"

    def depth(self, result: DepthImage, stamp_ns: int) -> None:
        if not self._bag:
            return
        frame_id, depth = result.camera.frame_id, encode_depth(result.depth, self._encoding)
        self.image("depth/image", stamp_ns, frame_id, depth, self._encoding)
        info = message("sensor_msgs/msg/CameraInfo", header(stamp_ns, frame_id))
        fill_camera_info(info, result.camera)
        self._bag.write("depth/camera_info", stamp_ns, info)
        if self.takes_all:
            self.image("depth/confidence", stamp_ns, frame_id, result.confidence, "32FC1")
            cloud = cloud_fields(result.cloud(), result.colours())._asdict()
            self._write("depth/points", CLOUD_TYPE, stamp_ns, frame_id, cloud)

    def copy_mountings(self, path: Path, topics: Mapping[str, Topic], notes: Notes) -> None:
        """An input's static transforms, so that a viewer can show the outputs together."""
        if not self._bag:
            return
        with Bag(path, notes) as source:
            for record in source.records(set(filter(is_static, tf_topics(topics, self._sensor)))):
                with contextlib.suppress(InputError):  # The passes name what is unusable.
                    for each in decode(record).transforms:
                        self._mountings[each.child_frame_id] = each.header.frame_id, each.transform

    def obstacles(self, result: DepthImage, stamp_ns: int, frame: SweepFrame, notes: Notes) -> None:
        """Only those in the LiDAR's own frame: a frame does not bring the rest of TF."""
        if not self.takes_all:
            return
        if self._obstacles.obstacle_frame:
            notes.remark("with an obstacle_frame, only the live node gives obstacles and the scan")
            return
        pose = frame.lidar_to_camera
        returns = returns_in_view(frame.sweep.points, pose, result.camera, self._min_depth)
        found = find_obstacles(result, returns, np.linalg.inv(pose), self._obstacles)
        at, scan = (
            (stamp_ns, frame.sweep.frame_id or "lidar"),
            scan_fields(found.ranges, found.max_range),
        )
        self._write("depth/obstacles", CLOUD_TYPE, *at, cloud_fields(found.points)._asdict())
        self._write("depth/scan", "sensor_msgs/msg/LaserScan", *at, scan)

    def image(
        self, topic: str, stamp_ns: int, frame_id: str, pixels: NDArray[Any], encoding: str
    ) -> None:
        height, width = pixels.shape
        fields = {"height": height, "width": width, "encoding": encoding, "step": pixels[0].nbytes}
        data = {"data": pixels.reshape(-1).view(np.uint8)}
        self._write(topic, "sensor_msgs/msg/Image", stamp_ns, frame_id, fields | data)

    def gesture(self, gesture: Gesture, frame_id: str) -> None:
        at = 1000 * gesture.recognised_us, frame_id
        times = {
            "start": time_fields(1000 * gesture.start_us),
            "end": time_fields(1000 * gesture.end_us),
        }
        fields = {"label": gesture.label, "confidence": gesture.confidence, **times}
        self._write("gesture", "neuro_perception/msg/Gesture", *at, fields)
        self._write("gesture/marker", "visualization_msgs/msg/Marker", *at, gesture_fields(gesture))

    def sighting(self, sighting: Sighting, lens: Pinhole, frame_id: str) -> None:
        if not self._bag:
            return
        stamp_ns = 1000 * sighting.time_us
        objects = [
            vars(each)
            | {"id": each.id % 2**32, "bearing": dict(zip("xyz", each.bearing, strict=True))}
            for each in sighting.objects
        ]
        kind = "neuro_perception/msg/MovingObjects"
        self._write("motion/objects", kind, stamp_ns, frame_id, {"objects": objects})
        head = header(stamp_ns, frame_id)
        markers = [head | each for each in object_fields(sighting.objects, lens)]
        content = message("visualization_msgs/msg/MarkerArray", {"markers": markers})
        self._bag.write("motion/markers", stamp_ns, content)

    def _write(
        self, topic: str, kind: str, stamp_ns: int, frame_id: str, fields: dict[str, Any]
    ) -> None:
        if self._bag and self._mountings:  # Now that the time of the first output is known.
            transforms = [
                header(stamp_ns, parent) | {"child_frame_id": child, "transform": pose}
                for child, (parent, pose) in self._mountings.items()
            ]
            self._bag.write(TF_STATIC, stamp_ns, message(TF_TYPES[0], {"transforms": transforms}))
            self._mountings = {}
        if self._bag:
            self._bag.write(topic, stamp_ns, message(kind, header(stamp_ns, frame_id) | fields))
