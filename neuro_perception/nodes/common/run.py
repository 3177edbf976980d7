"""The life of a node's process, and its timers."""

import contextlib
import gc
import importlib
import os
import signal
import time
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType, ROSClock
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from neuro_perception.errors import InputError
from neuro_perception.nodes.common import dds
from neuro_perception.nodes.common.dds import default_profiles
from neuro_perception.nodes.common.parameters import check_qos_overrides
from neuro_perception.runtime.processes import TIED, end_with_parent, reuse_large_blocks

GRAPH_PERIOD_S = 0.5
REPORT_PERIOD_S = 1.0
_STALL_NS = 1_000_000_000


def every(node: Node, period_s: float, callback: Callable[[], None]) -> Any:
    """By the steady clock, as simulated time stops with its bag."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class WaitClock:
    """Never falls. In simulated time it follows /clock, unless that has stopped."""

    def __init__(self, clock: ROSClock) -> None:
        self._clock = clock
        self._now_ns = self._read_ns = 0
        self._asked_at = self._ticked_at = time.monotonic_ns()

    def now_ns(self) -> int:
        asked_before, self._asked_at = self._asked_at, time.monotonic_ns()
        if not self._clock.ros_time_is_active:
            self._now_ns += self._asked_at - asked_before
        elif (read_ns := self._clock.now().nanoseconds) != self._read_ns:
            self._now_ns += max(read_ns - self._read_ns, 0) if self._read_ns else 0
            self._read_ns, self._ticked_at = read_ns, self._asked_at
        elif self._asked_at - self._ticked_at > _STALL_NS:
            self._now_ns += self._asked_at - asked_before
        return self._now_ns


def run_node(name: str, attach: Callable[..., Any], others: Sequence[str] = ()) -> int:
    """Spin until SIGINT or SIGTERM. What `attach` returns has a `close`, and keeps a timer.

    If it also has a `has_failed`, that sets the exit status.
    """
    # rclpy's own handlers would end the context under a thread that is still publishing.
    signals = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    if os.environ.get(TIED):  # `ros2 launch` ends on SIGTERM, and leaves its nodes running.
        end_with_parent()
    dds.remove_orphans()
    is_short = dds.free_shared_bytes() < dds.SEGMENT_BYTES
    os.environ.update(default_profiles(os.environ))
    reuse_large_blocks()
    importlib.import_module("numpy.ma")  # Or the first median would, and hold up its answer.
    with contextlib.ExitStack() as cleanup:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(rclpy.shutdown)
        nodes = [Node(each) for each in (name, *others)]
        for node in nodes:
            cleanup.callback(node.destroy_node)
        if is_short:
            nodes[0].get_logger().warning(
                "/dev/shm is full, so messages go by UDP, which is slower"
            )
        try:
            for node in nodes:
                check_qos_overrides(node)
            attached = attach(*nodes)
            cleanup.callback(attached.close)
        except InputError as error:
            nodes[0].get_logger().fatal(str(error))
            return 1
        executor = SingleThreadedExecutor()
        cleanup.callback(executor.shutdown)
        for node in nodes:
            executor.add_node(node)
        gc.freeze()  # A full collection would otherwise stall the node over all that it imported.
        while not signals:
            executor.spin_once()
    return int(getattr(attached, "has_failed", False))
