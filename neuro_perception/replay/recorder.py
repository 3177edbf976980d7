"""What the passes over one input share, and the bag that they write."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neuro_perception.depth.pipeline import DepthResult
from neuro_perception.errors import InputError
from neuro_perception.messages.inputs import TF_TYPES, is_static
from neuro_perception.messages.results import TOPICS, Output, header
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import decode
from neuro_perception.recordings.bags.storage import Topic
from neuro_perception.recordings.bags.topics import tf_topics
from neuro_perception.replay.config import Job, ReplaySetup
from neuro_perception.replay.output_bag import TF_STATIC, OutputBag, message
from neuro_perception.replay.progress import Apart, Skips

_MAIN = {
    *("depth/image", "depth/camera_info", "events/preview"),
    *("gesture", "gesture/located", "gesture/marker", "gesture/saliency"),
    *("motion/objects", "motion/markers"),
}


class Recorder:
    """With no bag, it wants nothing."""

    def __init__(self, bag: OutputBag | None, setup: ReplaySetup) -> None:
        self.wanted = {"all": {*TOPICS}, "main": _MAIN, "none": set()}[setup.replay.record]
        self._bag, self._sensor = bag, setup.choices.points_topic or ""
        self._mountings: dict[str, Any] = {}

    def copy_mountings(self, path: Path, topics: Mapping[str, Topic], notes: Notes) -> None:
        """An input's static transforms, so that a viewer can show the outputs together."""
        if not self._bag:
            return
        with Bag(path, notes) as source:
            for record in source.records(set(filter(is_static, tf_topics(topics, self._sensor)))):
                with contextlib.suppress(InputError):  # The passes name what is unusable.
                    for each in decode(record).transforms:
                        self._mountings[each.child_frame_id] = each.header.frame_id, each.transform

    def write(self, outputs: Iterable[Output]) -> None:
        for topic, stamp_ns, values in outputs:
            if not self._bag or topic not in self.wanted:
                continue
            if self._mountings:  # Now that the time of the first output is known.
                transforms = [
                    header(stamp_ns, parent) | {"child_frame_id": child, "transform": pose}
                    for child, (parent, pose) in self._mountings.items()
                ]
                self._bag.write(
                    TF_STATIC, stamp_ns, message(TF_TYPES[0], {"transforms": transforms})
                )
                self._mountings = {}
            self._bag.write(topic, stamp_ns, message(TOPICS[topic], values))


@dataclass(frozen=True)
class Context:
    job: Job
    notes: Notes
    recorder: Recorder
    skips: Skips = field(default_factory=Skips)
    apart: Apart = field(default_factory=Apart)
    depth_listeners: list[Callable[[DepthResult], None]] = field(default_factory=list)
