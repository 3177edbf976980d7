"""What the passes over one input share."""

from collections import deque
from dataclasses import dataclass, field

from neuro_perception.depth.completion.completer import DepthImage
from neuro_perception.recordings.notes import Notes
from neuro_perception.replay.config import Job
from neuro_perception.replay.progress import Apart, Skips
from neuro_perception.replay.recorder import Recorder


@dataclass(frozen=True)
class Context:
    job: Job
    notes: Notes
    recorder: Recorder
    skips: Skips = field(default_factory=Skips)
    apart: Apart = field(default_factory=Apart)
    newest_depth: deque[tuple[int, DepthImage]] = field(default_factory=lambda: deque(maxlen=1))
