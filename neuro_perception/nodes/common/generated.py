"""Messages that may not be installed, such as this package's own, which only colcon generates."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

from rclpy.node import Node


def message_class(type_name: str) -> Any:
    """The class of a type such as `sensor_msgs/msg/Image`, or None."""
    package, name = type_name.partition("/")[0], type_name.rpartition("/")[2]
    try:  # A bag may name any package, and importing one runs its code: look before that.
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
        folders = spec.submodule_search_locations or () if spec else ()
        if not any(Path(folder, "msg").is_dir() for folder in folders):
            return None
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError, ValueError):
        return None


def generated(node: Node, name: str, topic: str = "") -> Any:
    """The message's class, or None, with a warning if it leaves out a topic."""
    if not (kind := message_class(f"neuro_perception/msg/{name}")) and topic:
        node.get_logger().warning(f"there is no {topic} topic: only colcon builds {name}")
    return kind
