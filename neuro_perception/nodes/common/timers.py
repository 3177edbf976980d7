"""The nodes' housekeeping."""

from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

GRAPH_PERIOD_S = 0.5
REPORT_PERIOD_S = 1.0


def every(node: Node, period_s: float, callback: Callable[[], None]) -> None:
    """By the steady clock, as simulated time stops with its bag."""
    node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
