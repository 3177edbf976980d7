"""`event_ingest`, `gesture` and `motion` in one process, on one array of events."""

import sys

from rclpy.node import Node

from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.event_ingest import EventIngestNode
from neuro_perception.nodes.gesture import GestureSense
from neuro_perception.nodes.motion import MotionSense


def attach(ingest: Node, gesture: Node, motion: Node) -> EventIngestNode:
    senses = GestureSense(gesture), MotionSense(motion)  # The much quicker one goes first.
    pipeline = EventIngestNode(ingest, senses)
    for sense in senses:
        parameters.warn_of_unknown_parameters(sense.node, ingest, gesture, motion)
        parameters.on_change(sense.node, sense.reconfigure)
    return pipeline


def main() -> int:
    return run_node("event_ingest", attach, ("gesture", "motion"))


if __name__ == "__main__":
    sys.exit(main())
