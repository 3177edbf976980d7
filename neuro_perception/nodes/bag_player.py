"""The `bag_player` node. Unlike `ros2 bag play`, it takes ROS 1 bags and damaged ones too."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock

from neuro_perception.errors import InputError
from neuro_perception.messages.inputs import TF_TYPES, is_static
from neuro_perception.messages.picture import PICTURE_TYPES
from neuro_perception.messages.point_cloud import POINT_TYPES
from neuro_perception.messages.results import time_fields
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.diagnostics import cause_of
from neuro_perception.nodes.common.publishers import filled, message_class
from neuro_perception.nodes.common.run import GRAPH_PERIOD_S, every, run_node
from neuro_perception.nodes.config import ROS_NAME, PlayerConfig
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import as_cdr
from neuro_perception.recordings.bags.storage import Record, Topic

CLOCK_PERIOD_S = 0.05  # Each tick wakes every node, and ours follow their messages' time anyway.
_LINGER_S = 1.5  # For the last outputs.
_MAX_PAUSE_S = 5.0


class BagPlayer:
    """Publishes on a thread of its own. `on_publish` hears of each record just before."""

    def __init__(
        self,
        node: Node,
        config: PlayerConfig,
        on_end: Callable[[], object],
        on_publish: Callable[[Record], object] = lambda _: None,
    ) -> None:
        self._node, self._config = node, config
        self._on_end, self._on_publish = on_end, on_publish
        self._notes = Notes(lambda text: node.get_logger().warning(text))
        self._bag = Bag(Path(config.file), self._notes)
        self._publishers = self._advertise(self._bag.topics)
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._stop, self._count, self.has_failed = threading.Event(), 0, False
        self._thread = threading.Thread(target=self._run, name="player", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _advertise(self, topics: Mapping[str, Topic]) -> dict[str, Any]:
        publishers = {}
        for name, (kind, *_) in topics.items():
            if name == "/clock":
                continue
            is_tf, is_large = kind in TF_TYPES, kind in (*POINT_TYPES, *PICTURE_TYPES)
            qos = QoSProfile(depth=10 if is_large else 200)
            if (is_tf and is_static(name)) or kind.endswith("/CameraInfo"):
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            if not ROS_NAME.fullmatch(name):
                self._notes.remark(f"not playing {name}: ROS 2 allows no such name")
            elif known := message_class(TF_TYPES[0] if is_tf else kind):
                publishers[name] = self._node.create_publisher(known, f"/{name.lstrip('/')}", qos)
            else:
                self._notes.remark(f"not playing {name}: {kind} is not installed")
        return publishers

    def _run(self) -> None:
        try:
            with self._bag:
                self._stop.wait(self._config.delay_s)
                while self._play() and self._config.loop:
                    pass
                if not self._stop.wait(_LINGER_S) and not self._count:
                    raise InputError(f"nothing in {self._config.file} can be played")
        except Exception as error:  # On this thread, it would go unnoticed.
            self.has_failed = True
            self._node.get_logger().fatal(cause_of(error))
        finally:
            self._on_end()

    def _play(self) -> bool:
        """Once through. Returns whether it came to the end, and had anything to play."""
        due = tick = time.monotonic()
        last_ns, rate = None, self._config.rate
        for record in self._bag.records(set(self._publishers)):
            gap_s = 0 if last_ns is None else (record.time_ns - last_ns) / 1e9
            due, last_ns = due + min(max(gap_s, 0), _MAX_PAUSE_S) / rate, record.time_ns
            try:
                data = as_cdr(record)
            except InputError as error:
                self._notes.remark(f"on {record.topic}, {error}")
                continue
            while tick <= due and not self._stop.wait(max(tick - time.monotonic(), 0)):
                time_us = record.time_ns // 1000 - round(1e6 * rate * (due - tick))
                self._clock.publish(filled(Clock(), {"clock": time_fields(1000 * time_us)}))
                tick += CLOCK_PERIOD_S
            if self._stop.wait(max(due - time.monotonic(), 0)):
                return False
            self._on_publish(record)
            self._publishers[record.topic].publish(data)
            self._count += 1
        return self._count > 0 and not self._stop.wait(CLOCK_PERIOD_S)


def main() -> int:
    def attach(node: Node) -> BagPlayer:
        config = parameters.declare_settings(node, PlayerConfig)
        every(node, GRAPH_PERIOD_S, lambda: None)  # Lets the executor notice a signal.
        return BagPlayer(node, config, lambda: os.kill(os.getpid(), signal.SIGTERM))

    return run_node("bag_player", attach)


if __name__ == "__main__":
    sys.exit(main())
