"""An event camera's driver, for the demo, the benchmarks and the tests."""

import array
import time
from collections.abc import Callable

import numpy as np
from event_camera_msgs.msg import EventPacket
from rclpy.qos import QoSProfile, ReliabilityPolicy

from neuro_perception.demo.harness import Harness
from neuro_perception.messages.results import header
from neuro_perception.nodes.common.publishers import filled
from neuro_perception.sensors.events import EventBatch
from neuro_perception.simulation.events import evt3_words

FRAME = "event_camera"
EPOCH_US = 1_700_000_000_000_000


class EventDriver:
    """Sends EVT3, best effort and at the events' own pace. `now_us` is its sensor's time."""

    def __init__(self, harness: Harness, packet_us: int = 4000) -> None:
        qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.publisher = harness.node.create_publisher(EventPacket, "events", qos)
        self.now_us = self.packets = 0
        self.started_at = 0.0  # On the monotonic clock: the last clip's time 0.
        self._harness, self._packet_us = harness, packet_us

    def connect(self, subscribers: int = 1) -> None:
        count = self.publisher.get_subscription_count
        self._harness.wait_for(lambda: count() >= subscribers, "the node to subscribe")
        self._harness.spin_for(0.5)  # Best effort has no history for the other side's discovery.

    def play(
        self,
        clip: EventBatch,
        pause_s: float = 0.5,
        before_packet: Callable[[int], None] = lambda time_us: None,
    ) -> int:
        """Send a clip that starts at time 0, then pause. Returns the stamp of its time 0, in µs."""
        events, origin_us = clip.events.copy(), self.now_us
        events["t"] += origin_us
        parts = np.split(events, np.flatnonzero(np.diff(events["t"] // self._packet_us)) + 1)
        packets = [(int(p["t"][0]), int(p["t"][-1]), evt3_words(p).tobytes()) for p in parts]
        self.started_at = time.monotonic()
        for first_us, last_us, data in packets:
            self._harness.spin_for(self.started_at + (last_us - origin_us) / 1e6 - time.monotonic())
            before_packet(last_us - origin_us)
            self.packets += 1
            message = EventPacket(seq=self.packets, encoding="evt3", events=array.array("B", data))
            message.width, message.height = clip.size
            self.publisher.publish(filled(message, header(1000 * (EPOCH_US + first_us), FRAME)))
        self._harness.spin_for(pause_s)
        self.now_us = packets[-1][1] + round(1e6 * pause_s)
        return EPOCH_US + origin_us
