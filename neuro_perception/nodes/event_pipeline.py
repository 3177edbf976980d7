"""`event_ingest`, `gesture` and `motion` in one process, on one array of events."""

import sys
from functools import partial

from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.event_ingest import IngestNode
from neuro_perception.nodes.events.loop import EventLoop
from neuro_perception.nodes.gesture import GestureNode
from neuro_perception.nodes.motion import MotionNode


def main() -> int:
    attach = partial(EventLoop, [IngestNode, GestureNode, MotionNode])
    return run_node("event_ingest", attach, ("gesture", "motion"))


if __name__ == "__main__":
    sys.exit(main())
