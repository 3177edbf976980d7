"""The event topics of a bag."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import PacketDecoder
from neuro_perception.messages.events import EVENT_TYPES, parse_event_message
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import serialised
from neuro_perception.recordings.bags.storage import Topic
from neuro_perception.recordings.events.stream import EventStream
from neuro_perception.sensors.events import EventBatch, Tally


def bag_streams(path: Path, topics: Mapping[str, Topic], notes: Notes) -> list[EventStream]:
    """Times are ROS's, as the node would give them."""
    return [
        EventStream(name, partial(_batches, path, name, notes))
        for name in sorted(topics)
        if topics[name].type in EVENT_TYPES
    ]


def _batches(path: Path, topic: str, notes: Notes, tally: Tally) -> Iterator[EventBatch]:
    decoder = PacketDecoder(tally)
    with Bag(path, notes) as bag:
        for record in bag.records({topic}):
            try:
                ros1 = record.encoding == "ros1"
                batch = decoder.decode(
                    parse_event_message(serialised(record), record.type, ros1=ros1)
                )
            except InputError as error:
                tally["bad_packets"] += 1
                notes.loss(f"on {topic}, {error}")
            else:
                yield EventBatch(batch.events, batch.size, record.time_ns)
