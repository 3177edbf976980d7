"""The `motion` node: filtered events in, moving and looming objects out."""

import sys
import time
from functools import partial
from typing import Any

from geometry_msgs.msg import Vector3
from rclpy.node import Node
from std_msgs.msg import Bool
from visualization_msgs.msg import MarkerArray

from neuro_perception.errors import InputError
from neuro_perception.events.motion.detector import (
    MotionConfig,
    MotionDetector,
    MovingObject,
    Sighting,
)
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.generated import generated
from neuro_perception.nodes.common.outputs import HISTORY, LATCHED, header_at
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.common.timers import GRAPH_PERIOD_S, every
from neuro_perception.nodes.depth_feed import DepthFeed
from neuro_perception.nodes.markers import object_markers
from neuro_perception.nodes.motion_inputs import MotionInputs
from neuro_perception.nodes.problems import Level, Problem
from neuro_perception.nodes.sense import Alone, Sense
from neuro_perception.sensors.events import EventBatch

WAKE_S = 0.5  # The flag stays up this long after the last object.
MARKER_PERIOD_S = 1 / 30


class MotionSense(Sense):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._config = parameters.declare_settings(node, MotionConfig)
        self._detector, self._inputs = MotionDetector(self._config), MotionInputs(node, self.board)
        self._object_type = generated(node, "MovingObject")
        if kind := generated(node, "MovingObjects", "motion/objects"):
            self.publishers["objects"] = node.create_publisher(kind, "motion/objects", 10)
        self.publishers["markers"] = node.create_publisher(MarkerArray, "motion/markers", HISTORY)
        self.publishers["wake"] = node.create_publisher(Bool, "motion/wake", LATCHED)
        self.publishers["wake"].publish(Bool(data=False))
        self._is_awake, self._in_view, self._seen_at, self._drawn_at = False, 0, 0.0, 0.0
        self._depth = DepthFeed(node, self._inputs.tree, self._frame)
        every(node, GRAPH_PERIOD_S, lambda: self._depth.follow(self._shows_objects()))

    def listen(self) -> None:
        self._inputs.feed(self._detector, self._frame())
        if self._is_awake and not self._in_view and time.monotonic() - self._seen_at > WAKE_S:
            self._wake(False)

    def process(self, batch: EventBatch, hurry: bool) -> None:
        self._publish(self._detector.process(batch, hurry))

    def advance(self, time_us: int) -> None:
        self._publish(self._detector.advance(time_us))

    def reconfigure(self, changes: list[Any]) -> None:
        if (config := parameters.with_parameters(self._config, changes)) != self._config:
            with self.lock:
                self._publish(self._detector.reconfigure(config))
                self._config = config

    def figures(self) -> tuple[str, dict[str, str]]:
        return "watching for motion", {
            "ego_motion": self._detector.ego.source,
            **self._inputs.report(self._detector),
            "distance": self._depth.state,
            "objects": str(self._in_view),
            "steps": str(self._detector.steps),
        }

    def _frame(self) -> str:
        return self._config.camera_frame or self.frame_id

    def _shows_objects(self) -> bool:
        return self.is_wanted("objects") or self.is_wanted("markers")

    def _ranged(self, sighting: Sighting) -> Sighting:
        if not (depth := self._depth.newest):
            return sighting
        try:
            return depth.ranged(sighting, self._detector.lens())
        except InputError as error:
            self.board.mention("depth", Problem(Level.WARN, f"no distances: {error}"))
            return sighting

    def _wake(self, is_awake: bool) -> None:
        self._is_awake = is_awake
        self.publishers["wake"].publish(Bool(data=is_awake))

    def _publish(self, sightings: list[Sighting]) -> None:
        if not sightings:
            return
        newest, now = sightings[-1], time.monotonic()
        self._in_view, self._seen_at = len(newest.objects), now
        if not self._is_awake and any(each.objects for each in sightings):
            self._wake(True)
        frame_id = self._frame()
        if self.is_wanted("objects"):
            publisher = self.publishers["objects"]
            for each in map(self._ranged, sightings):
                objects = [self._message(thing) for thing in each.objects]
                header = header_at(each.time_us, frame_id)
                publisher.publish(publisher.msg_type(header=header, objects=objects))
        is_due = now - self._drawn_at >= MARKER_PERIOD_S or not newest.objects
        if is_due and self.is_wanted("markers"):
            self._drawn_at, header = now, header_at(newest.time_us, frame_id)
            markers = object_markers(header, self._ranged(newest).objects, self._detector.lens())
            self.publishers["markers"].publish(markers)

    def _message(self, thing: MovingObject) -> Any:
        x, y, z = thing.bearing
        fields = {"id": thing.id % 2**32, "bearing": Vector3(x=x, y=y, z=z)}
        return self._object_type(**vars(thing) | fields)


def main() -> int:
    return run_node("motion", partial(Alone, MotionSense))


if __name__ == "__main__":
    sys.exit(main())
