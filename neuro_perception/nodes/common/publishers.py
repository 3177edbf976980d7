"""Plain fields as rclpy's messages, and the topics that they go out on."""

import array
import copy
import functools
import importlib
import importlib.util
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from neuro_perception.messages.results import (
    LATCHED_TOPICS,
    OPTIONAL_TOPICS,
    TOPICS,
    Output,
    Values,
)
from neuro_perception.nodes.common.parameters import qos_overrides
from neuro_perception.nodes.common.versions import knows_rclpy

# Reliable suits every subscriber. Keeping only the last few means that a slow one never blocks.
HISTORY = 2
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # For what is rare.


@functools.cache
def message_class(type_name: str) -> Any:
    """The class of a type such as `sensor_msgs/msg/Image`, or None if it is not installed."""
    package, name = type_name.partition("/")[0], type_name.rpartition("/")[2]
    try:  # A bag may name any package, and importing one runs its code: look before that.
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
        folders = spec.submodule_search_locations or () if spec else ()
        if not any(Path(folder, "msg").is_dir() for folder in folders):
            return None
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError, ValueError):
        return None


def filled(msg: Any, values: Values, borrows: bool = False) -> Any:
    """The message, with these nested fields set.

    With `borrows` it shares their large arrays, and is fit only to be published at once.
    """
    for name, value in values.items():
        blank = getattr(msg, name)
        if isinstance(value, dict):
            filled(blank, value)
            continue
        if isinstance(blank, array.array):  # The one type that rclpy takes without a pass over it.
            flat, value = np.ascontiguousarray(value, blank.typecode), blank[:0]
            if borrows:  # The setter would copy it, but the serialiser reads any buffer.
                setattr(msg, f"_{name}", flat)
                continue
            value.frombytes(flat.view(np.uint8).data)
        elif isinstance(blank, list):
            kind = message_class(msg.get_fields_and_field_types()[name][len("sequence<") : -1])
            value = [filled(kind(), each) for each in value]
        elif isinstance(blank, np.ndarray):
            value = np.array(value, blank.dtype)
        else:
            value = bytes([value]) if isinstance(blank, bytes) else type(blank)(value)
        setattr(msg, name, value)
    return msg


class Publishers:
    """A node's topics: those below `prefix`. Ours have a type only in a colcon build."""

    def __init__(self, node: Node, prefix: str, history: Mapping[str, int]) -> None:
        self._publishers = {}
        for topic, type_name in (TOPICS | OPTIONAL_TOPICS).items():
            if topic.partition("/")[0] != prefix:
                continue
            if kind := message_class(type_name):
                qos = LATCHED if topic in LATCHED_TOPICS else history.get(topic, HISTORY)
                self._publishers[topic] = node.create_publisher(
                    kind,
                    topic,
                    copy.copy(qos),
                    qos_overriding_options=qos_overrides(node, topic, "publisher"),
                )
            elif topic not in ("depth/status", *OPTIONAL_TOPICS):
                node.get_logger().warning(f"there is no {topic} topic: only colcon builds its type")

    def subscribed(self) -> list[str]:
        return [name for name, each in self._publishers.items() if each.get_subscription_count()]

    def publish(self, outputs: Iterable[Output]) -> None:
        for topic, _, values in outputs:
            if publisher := self._publishers.get(topic):
                publisher.publish(filled(publisher.msg_type(), values, borrows=knows_rclpy()))


def short_names(topics: Iterable[str]) -> str:
    """For the `subscribed` value of the diagnostics."""
    return " ".join(topic.rpartition("/")[2] for topic in topics)
