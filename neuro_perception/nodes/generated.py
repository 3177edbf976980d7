"""This package's own messages, which only colcon generates."""

import importlib
from typing import Any

from rclpy.node import Node


def generated(node: Node, name: str, topic: str = "") -> Any:
    """The message's class, or None, with a warning if it leaves out a topic."""
    try:
        return getattr(importlib.import_module("neuro_perception.msg"), name)
    except ImportError:
        if topic:
            node.get_logger().warning(f"there is no {topic} topic: only colcon builds {name}")
        return None
