"""Where a node gets events: a topic, or a recording."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rclpy.node import Node

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import PacketDecoder
from neuro_perception.messages.events import EVENT_TYPES, PACKET_TYPE, parse_event_message
from neuro_perception.nodes.common.generated import message_class
from neuro_perception.nodes.common.input_topic import InputTopic
from neuro_perception.nodes.config import EventNodeConfig
from neuro_perception.nodes.events.pacing import Replay
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.events import EventBatch, Tally

QUEUE = 64  # Packets. A node that falls further behind loses the oldest, which bounds its delay.
SILENCE_S = 2.0
_EVENTS_AT_A_TIME = 1 << 18


def installed_types() -> list[Any]:
    """The classes of the event messages that this ROS has, `EventPacket` first."""
    if not message_class(PACKET_TYPE):
        raise InputError("event_camera_msgs is not installed: run rosdep install")
    return list(filter(None, map(message_class, EVENT_TYPES)))


class TopicSource:
    """Takes raw packets in batches: a callback for each would cost more than all the rest."""

    def __init__(self, node: Node, board: ProblemBoard, tally: Tally, name: str = "events") -> None:
        types, is_raw = installed_types(), name == "events"
        self.input = InputTopic(node, types, name, None, depth=QUEUE, searches=is_raw)
        self.frame_id, self.encoding = "", ""
        self._board, self._tally, self._decoder = board, tally, PacketDecoder(tally)
        self._last_arrival = -math.inf

    def batches(self) -> Iterator[EventBatch]:
        for data, type_name in self.input.take():
            self._last_arrival = time.monotonic()
            self._tally["packets"] += 1
            try:
                message = parse_event_message(data, type_name)
                self.frame_id, self.encoding = message.frame_id, message.encoding[:40]
                yield self._decoder.decode(message)
            except InputError as error:
                self._tally["bad_packets"] += 1
                self._board.mention("packet", Problem(Level.ERROR, str(error)))

    def silence(self) -> Problem | None:
        if time.monotonic() - self._last_arrival < SILENCE_S:
            return None
        return Problem(Level.ERROR, f"no event packets: {self.input.why_silent()}")


class FileSource:
    """The replay starts at the first call of `batches`, and is stamped from `now_us`."""

    def __init__(self, config: EventNodeConfig, board: ProblemBoard, tally: Tally) -> None:
        notes = Notes(lambda text: board.mention(f"file: {text}", Problem(Level.WARN, text)))
        size = config.file_sensor_size if any(config.file_sensor_size) else None
        self._stream = open_events(Path(config.file), notes, config.file_stream, size)
        self._config, self._tally = config, tally
        self._replay: Replay | None = None
        self._started = 0.0

    @property
    def state(self) -> str:
        if self._replay is None:
            return "the replay waits for a subscriber"
        return "the replay has ended" if self._replay.has_ended else "replaying"

    @property
    def is_flat_out(self) -> bool:
        return not self._config.file_speed and bool(self._replay and not self._replay.has_ended)

    def batches(self, now_us: int) -> Iterator[EventBatch]:
        if self._replay is None:
            self._replay, self._started = Replay(self._passes(), now_us), time.monotonic()
        elapsed_us = 1e6 * (time.monotonic() - self._started) * self._config.file_speed
        left = _EVENTS_AT_A_TIME
        while left > 0 and (batch := self._replay.next_batch(elapsed_us or math.inf)):
            left -= len(batch.events)
            yield batch

    def _passes(self) -> Iterator[EventBatch]:
        while True:
            count = 0
            for batch in self._stream.batches(self._tally):
                count += len(batch.events)
                yield batch
            if not (self._config.file_loop and count):
                return
