"""The survey of a bag."""

import contextlib
import itertools
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.messages.inputs import TF_TYPES, is_static
from neuro_perception.messages.point_cloud import POINT_TYPES
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import message_of
from neuro_perception.recordings.bags.storage import Record
from neuro_perception.recordings.survey import SURVEYED_TYPES, Stream, Survey

_LATE_MESSAGES = 20
_LEAD_NS = 500_000_000


def survey_bag(path: Path, seconds: float, notes: Notes) -> Survey:
    """The seconds from its first sweep, its static transforms, and a little of other topics."""
    with Bag(path, notes) as bag:
        survey = Survey(False, {_full(n): Stream(topic.type) for n, topic in bag.topics.items()})

        def of_type(*types: str) -> set[str]:
            return {name for name, topic in bag.topics.items() if topic.type in types}

        def hear(record: Record) -> None:
            with contextlib.suppress(InputError):
                survey.hear(message_of(record)._replace(topic=_full(record.topic)))

        statics = set(filter(is_static, of_type(*TF_TYPES)))
        others, end_ns = of_type(*SURVEYED_TYPES) - statics, None
        for record in bag.records(statics):
            hear(record)
        first_sweep = next(bag.records(of_type(*POINT_TYPES)), None)
        start_ns = first_sweep.time_ns - _LEAD_NS if first_sweep else 0
        for record in bag.records(others):
            if record.time_ns >= start_ns:
                end_ns = end_ns or record.time_ns + round(seconds * 1e9)
                if record.time_ns > end_ns:
                    break
                hear(record)
        for name in sorted(name for name in others if not survey.streams[_full(name)].kept):
            for record in itertools.islice(bag.records({name}), _LATE_MESSAGES):
                hear(record)
    return survey


def _full(topic: str) -> str:
    """A ROS 1 bag may leave out the slash."""
    return "/" + topic.lstrip("/")
