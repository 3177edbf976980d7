"""One camera's messages into events in ROS time, which never falls."""

import ctypes
from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.events.decoding import records
from neuro_perception.events.decoding.words import WORD_BYTES, WordDecoder
from neuro_perception.runtime.native import address, library
from neuro_perception.sensors.events import (
    EVENT,
    MAX_TIME_US,
    EventBatch,
    Events,
    Size,
    Tally,
    check_sensor_size,
)

TOLERANCE_US = 100_000  # A smaller fall is an event out of order. A larger step is a leap.
DRIFT = 200e-6  # The fastest that two crystals part.
LEAP_US = 1_000_000
LAG_US = 20_000
PATIENCE_US = 1_000_000


class Timeline:
    """A stray takes its neighbour's time. After a restart, time goes on from where it was."""

    def __init__(self, tally: Tally) -> None:
        self.offset_us = 0
        self.last_us = -MAX_TIME_US
        self._tally = tally

    def order(self, events: Events, is_last: bool = True) -> int:
        """Add the offset and put the times right, in place, and return how many are done.

        That is all of them, unless more are to come and are needed to judge a leap.
        """
        state = (ctypes.c_int64 * 5)(self.offset_us, self.last_us, TOLERANCE_US)
        start = address(events, EVENT, (len(events),))
        done: int = library().np_order_events(state, start, len(events), is_last)
        self.offset_us, self.last_us, _, strays, jumps = state
        self._tally["strays"] += strays
        self._tally["time_resets"] += jumps
        return done


class SensorClock:
    """Follows the packets that came quickest: a delay only ever makes a stamp later."""

    def __init__(self) -> None:
        self._offset_us: float | None = None
        self._stamp_us = self._wrap_us = 0
        self._lagging: tuple[int, int] | None = None  # Since when, and the least offset since.

    def allow_for_wraps(self, wrap_us: int) -> None:
        """The next sensor time has lost count of its wraps, but its clock has run on."""
        self._wrap_us = wrap_us

    def offset_us(self, sensor_us: int, stamp_us: int) -> int:
        """What to add to the sensor's times, given one more of them and its packet's stamp."""
        seen, elapsed = stamp_us - sensor_us, stamp_us - self._stamp_us
        self._stamp_us, wrap_us, self._wrap_us = stamp_us, self._wrap_us, 0
        if self._offset_us is not None:
            if wrap_us:
                self._offset_us += wrap_us * round((seen - self._offset_us) / wrap_us)
            if not elapsed:  # A stamp that stands still says nothing.
                return round(self._offset_us)
        # The sensor has restarted, or is in a bag that has looped.
        if self._offset_us is None or abs(seen - self._offset_us) > LEAP_US:
            self._offset_us = seen
        self._offset_us = min(self._offset_us + DRIFT * max(elapsed, 0), seen)
        if seen - self._offset_us <= LAG_US:
            self._lagging = None
        else:  # A backlog passes. A step of either clock does not.
            since, least = self._lagging or (stamp_us, seen)
            self._lagging = since, min(least, seen)
            if abs(stamp_us - since) > PATIENCE_US:
                self._offset_us, self._lagging = min(least, seen), None
        return round(self._offset_us)


CDR_ARRAY, ROS1_ARRAY = "EventArray", "ROS 1 EventArray"
_RECORD_DECODERS = {
    "libcaer": records.decode_libcaer,
    "mono": records.decode_mono,
    CDR_ARRAY: records.decode_cdr_array,
    ROS1_ARRAY: records.decode_ros1_array,
}
_EVT3_WRAP_US = 1 << 24
_WITH_TIME_BASE = "libcaer", "libcaer_cmp", "mono"


@dataclass(frozen=True, eq=False)
class EventMessage:
    """An `EventPacket`, or an `EventArray` with one of the two encodings above."""

    stamp_ns: int
    frame_id: str
    size: Size
    encoding: str
    data: bytes
    seq: int | None = None
    time_base_ns: int = 0


class PacketDecoder:
    """Times never fall within a batch. Between batches they fall only when ROS time does."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._clock, self._timeline = SensorClock(), Timeline(tally)
        self._words: WordDecoder | None = None
        self._last: EventMessage | None = None

    def decode(self, message: EventMessage) -> EventBatch:
        """The events of the next message."""
        batch = self.in_sensor_time(message)
        if not len(batch.events):
            return batch
        times, line = batch.events["t"], self._timeline
        # Of three, so that one stray cannot move the clock.
        first = sorted(times[:3].tolist())[min(len(times) - 1, 2) // 2]
        # An EventArray has ROS time, as have our filtered packets, which count from their stamp.
        is_ros_time = message.seq is None or (
            message.encoding == "libcaer" and message.time_base_ns == message.stamp_ns > 0
        )
        line.offset_us = (
            0 if is_ros_time else self._clock.offset_us(first, message.stamp_ns // 1000)
        )
        if first + line.offset_us < line.last_us - TOLERANCE_US:
            self._tally["time_resets"] += 1
            line.last_us = first + line.offset_us
        line.order(batch.events)
        return batch

    def in_sensor_time(self, message: EventMessage) -> EventBatch:
        """As `decode`, with the times as the camera gave them."""
        self._follow(message)
        encoding, size = message.encoding, check_sensor_size(message.size)
        if encoding in WORD_BYTES:
            self._words = self._words or WordDecoder(encoding, size, self._tally)
            events = self._words.decode(message.data)
            self._tally["cut_records"] += bool(self._words.rest)
            self._words.rest = b""  # Drivers send whole words.
        elif encoding in _RECORD_DECODERS:
            events = _RECORD_DECODERS[encoding](message.data, size, self._tally)
        else:
            raise InputError(
                f"the encoding {encoding[:40]!r} is unknown: set the driver to evt3 or libcaer_cmp "
                "(evt2, libcaer and mono work too)"
            )
        if encoding in _WITH_TIME_BASE:
            events["t"] += message.time_base_ns // 1000 % MAX_TIME_US
        return EventBatch(events, size)

    def skip(self, message: EventMessage) -> None:
        """Pass over the next message, which then does not count as lost."""
        self._follow(message)
        self._miss_words(message)

    def _miss_words(self, message: EventMessage) -> None:
        self._words = None
        self._clock.allow_for_wraps(_EVT3_WRAP_US if message.encoding == "evt3" else 0)

    def _follow(self, message: EventMessage) -> None:
        """Forget what the words so far have said, unless this message carries on from them."""
        last, self._last = self._last, message
        if last is None:
            return
        # Some publishers leave seq at 0.
        step = message.seq - last.seq if message.seq and last.seq is not None else 1
        if 1 < step < 1 << 32:
            self._tally["lost_packets"] += step - 1
            self._miss_words(message)
        looped = message.stamp_ns < last.stamp_ns - 1000 * TOLERANCE_US
        if step != 1 or looped or (message.size, message.encoding) != (last.size, last.encoding):
            self._words = None
