"""Where a node gets events: a topic, or a recording."""

import math
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rclpy.node import Node

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import PacketDecoder, Timeline
from neuro_perception.messages.events import (
    EVENT_TYPES,
    PACKET_TYPE,
    Definition,
    parse_event_message,
    twin_type,
)
from neuro_perception.nodes.common.input_topic import InputTopic
from neuro_perception.nodes.common.publishers import message_class
from neuro_perception.nodes.config import EventNodeConfig
from neuro_perception.nodes.events.freshness import Freshness, arrival_times
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.sensors.events import EventBatch, Tally, first_at


class Pacer:
    """Hands a recording's events out at their own pace.

    Times start at `start_us`, keep their recorded spacing at any speed, and never fall.
    """

    def __init__(self, batches: Iterator[EventBatch], start_us: int) -> None:
        self._batches = (batch for batch in batches if len(batch.events))
        self._start_us, self._timeline = start_us, Timeline(Tally())
        self._timeline.last_us = start_us
        self._held: EventBatch | None = None
        self._has_begun = self.has_ended = False

    def next_batch(self, elapsed_us: float) -> EventBatch | None:
        """More of the events within so long of the start, or None when no more are due."""
        held = self._held or self._read()
        if held is None:
            return None
        count = first_at(held.events, self._start_us + elapsed_us)
        self._held = (
            EventBatch(held.events[count:], held.size) if count < len(held.events) else None
        )
        return EventBatch(held.events[:count], held.size) if count else None

    def _read(self) -> EventBatch | None:
        batch, line = next(self._batches, None), self._timeline
        if batch is None:
            self.has_ended = True
            return None
        behind_us = line.last_us - (int(batch.events["t"][0]) + line.offset_us)
        if behind_us > 0 or not self._has_begun:
            line.offset_us, self._has_begun = line.offset_us + behind_us, True
        line.order(batch.events)
        return batch


QUEUE = 64  # Packets. A node that falls further behind loses the oldest, which bounds its delay.
QUEUE_BYTES = 8 << 20
SILENCE_S = 2.0
_EVENTS_AT_A_TIME = 1 << 18


def installed_types() -> list[Any]:
    """The classes of the event messages that this ROS has, `EventPacket` first."""
    if not message_class(PACKET_TYPE):
        raise InputError("event_camera_msgs is not installed: run rosdep install")
    return list(filter(None, map(message_class, EVENT_TYPES)))


class TopicSource:
    """Takes raw packets in batches: a callback for each would cost more than all the rest."""

    def __init__(self, node: Node, notes: Notes, tally: Tally, name: str = "events") -> None:
        types, is_raw = installed_types(), name == "events"
        self._twins: dict[str, str] = {}
        self.input = InputTopic(
            node,
            types,
            name,
            None,
            depth=QUEUE,
            searches=is_raw,
            adopt=self._adopt,
            most_bytes=QUEUE_BYTES,
        )
        self.frame_id, self.encoding = "", ""
        self._notes, self._tally, self._decoder = notes, tally, PacketDecoder(tally)
        self._last_arrival, self._taken_at = -math.inf, time.monotonic()
        self._freshness = Freshness(tally)

    def batches(self, max_delay_s: float = 0.0) -> Iterator[EventBatch]:
        """What has come. A flood that has waited is shed, unless `max_delay_s` is 0."""
        since, self._taken_at = self._taken_at, time.monotonic()
        packets, freshness = self.input.take(), self._freshness
        arrivals = arrival_times(len(packets), since, self._taken_at)
        freshness.max_delay_s = max_delay_s
        for taken, arrival in zip(packets, arrivals, strict=True):
            self._last_arrival = time.monotonic()
            self._tally["packets"] += 1
            try:
                message = parse_event_message(taken.data, self._twins.get(taken.type, taken.type))
                self.frame_id, self.encoding = message.frame_id, message.encoding[:40]
                delay_s = self._last_arrival - arrival
                # Without the newest, a flood would pass for a still scene.
                if taken is not packets[-1] and freshness.skips(delay_s):
                    self._decoder.skip(message)
                else:
                    yield freshness.kept(self._decoder.decode(message), delay_s)
            except InputError as error:
                self._tally["bad_packets"] += 1
                self._notes.loss(str(error))

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._last_arrival >= SILENCE_S

    def _adopt(self, type_name: str) -> Any:
        """An event message of any installed package is known by its fields."""
        if type_name not in self._twins:
            self._twins[type_name] = twin_type(type_name, _definition)
        return message_class(type_name) if self._twins[type_name] else None


def _definition(type_name: str) -> Definition:
    known = message_class(type_name)
    fields = known.get_fields_and_field_types() if known else {}
    spelt = (kind.replace("boolean", "bool").replace("/", "/msg/") for kind in fields.values())
    kinds = (re.sub(r"sequence<(.*)>", r"\1[]", kind) for kind in spelt)
    return list(zip(fields, kinds, strict=True))


class FileSource:
    """The replay starts at the first call of `batches`, and is stamped from `now_us`."""

    def __init__(self, config: EventNodeConfig, notes: Notes, tally: Tally) -> None:
        self._stream = open_events(
            Path(config.file), notes, config.file_stream, config.sensor_size(), config.event_files()
        )
        self._config, self._tally = config, tally
        self._replay: Pacer | None = None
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
            self._replay, self._started = Pacer(self._passes(), now_us), time.monotonic()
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
