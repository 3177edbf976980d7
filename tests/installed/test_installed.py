"""For `colcon test`: the package as it is installed, with nothing but its own dependencies."""

import numpy as np
from neuro_perception.msg import Gesture
from rclpy.serialization import deserialize_message, serialize_message

from neuro_perception import DepthCompleter
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser
from neuro_perception.sensors.events import Tally
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street
from neuro_perception.vehicle.description import Vehicle
from neuro_perception.vehicle.plan import plan


def test_the_kernels_and_the_depth_model_give_the_streets_depth():
    depth = DepthCompleter().complete(Street().sweep(0).points, CAMERA, LIDAR_TO_CAMERA).depth
    assert np.nanmedian(np.abs(depth / Street().depth(0, CAMERA, LIDAR_TO_CAMERA) - 1)) < 0.01


def test_the_gesture_model_knows_a_swipe():
    recogniser = GestureRecogniser(GestureConfig())
    clip = make_clip("validation", 3, "swipe_right", "close", (128, 128))
    batches = EventIngest(IngestConfig(), Tally()).process, clip.batches()
    found = [each for batch in map(*batches) for each in recogniser.process(batch)]
    found += recogniser.advance(round(1e6 * (clip.seconds + 1)))
    assert [each.label for each in found] == ["swipe_right"]


def test_the_messages_are_generated():
    assert deserialize_message(serialize_message(Gesture(label="wave")), Gesture).label == "wave"


def test_the_presets_are_installed():
    depth, _ = plan(Vehicle(None, {"platform": "car", "lidar": "ouster"}))
    assert "points:=/ouster/points" in depth.arguments
