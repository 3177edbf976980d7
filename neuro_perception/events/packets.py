"""One camera's messages into events in ROS time."""

from neuro_perception.errors import InputError
from neuro_perception.events import records
from neuro_perception.events.clock import SensorClock
from neuro_perception.events.timeline import TOLERANCE_US, Timeline
from neuro_perception.events.words import WORD_BYTES, WordDecoder
from neuro_perception.messages.events import CDR_ARRAY, ROS1_ARRAY, EventMessage
from neuro_perception.sensors.events import MAX_TIME_US, EventBatch, Tally, check_sensor_size

_RECORD_DECODERS = {
    "libcaer": records.decode_libcaer,
    "mono": records.decode_mono,
    CDR_ARRAY: records.decode_cdr_array,
    ROS1_ARRAY: records.decode_ros1_array,
}
_EVT3_WRAP_US = 1 << 24
_WITH_TIME_BASE = "libcaer", "libcaer_cmp", "mono"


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

    def _follow(self, message: EventMessage) -> None:
        """Forget what the words so far have said, unless this message carries on from them."""
        last, self._last = self._last, message
        if last is None:
            return
        # Some publishers leave seq at 0.
        step = message.seq - last.seq if message.seq and last.seq is not None else 1
        if 1 < step < 1 << 32:
            self._tally["lost_packets"] += step - 1
            self._clock.allow_for_wraps(_EVT3_WRAP_US if message.encoding == "evt3" else 0)
        looped = message.stamp_ns < last.stamp_ns - 1000 * TOLERANCE_US
        if step != 1 or looped or (message.size, message.encoding) != (last.size, last.encoding):
            self._words = None
