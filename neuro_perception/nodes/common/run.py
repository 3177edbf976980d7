"""The life of a node's process."""

import contextlib
import gc
import os
import signal
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from neuro_perception.errors import InputError
from neuro_perception.nodes.common import dds
from neuro_perception.nodes.common.dds import default_profiles
from neuro_perception.runtime.processes import TIED, end_with_parent, reuse_large_blocks


def run_node(name: str, attach: Callable[..., Any], others: Sequence[str] = ()) -> int:
    """Spin until SIGINT or SIGTERM. What `attach` returns has a `close`, and keeps a timer."""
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
            cleanup.callback(attach(*nodes).close)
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
    return 0
