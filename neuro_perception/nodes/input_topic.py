"""A subscription that finds its topic and follows its publishers' quality of service."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from neuro_perception.nodes.topic_choice import TopicChoice


class InputTopic:
    """Reliable where every publisher is, since best effort loses large messages.

    With `hears_latched`, it also gets the message that a transient-local publisher has kept.
    """

    def __init__(
        self,
        node: Node,
        message_type: Any,
        name: str,
        callback: Callable[[Any], None],
        *,
        depth: int,
        hears_latched: bool = False,
    ) -> None:
        self._node, self._type, self._name, self._callback = node, message_type, name, callback
        self._depth, self._hears_latched = depth, hears_latched
        self._type_name = f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"
        default = node.resolve_topic_name(name)
        remapped = default != node.resolve_topic_name(name, only_expand=True)
        self._choice = TopicChoice(default, remapped)
        self._subscription: Any = None
        self._subscribe(reliable=True, latched=False)

    @property
    def topic(self) -> str:
        return self._choice.topic

    def follow_graph(self) -> None:
        """Call this often: a driver may come late, or restart with another quality of service."""
        if self._offers(self._choice.default):
            self._choice.take_default()
        elif self._choice.searching:
            self._choice.consider(self._candidates(), time.monotonic())
        topic, reliable, latched = self._subscribed_as
        if offers := self._offers(self.topic):
            reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
            latched = self._hears_latched and all(
                qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers
            )
        if (self.topic, reliable, latched) != self._subscribed_as:
            self._subscribe(reliable, latched)
            if self.topic != topic:
                self._node.get_logger().info(f"taking {self._name} from {self.topic}")

    def why_silent(self) -> str:
        """The likeliest reason that nothing arrives."""
        if offers := self._offers(self.topic):
            if all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers):
                return f"{self.topic} has a publisher, but nothing arrives"
            return (
                f"{self.topic} has a best-effort publisher, but nothing arrives: "
                "large messages need a DDS profile in the driver too"
            )
        if others := self._node.get_publishers_info_by_topic(self.topic):
            return f"{self.topic} carries {others[0].topic_type}, not {self._type_name}"
        if len(self._choice.candidates) > 1:
            return f"remap {self._name} to one of {', '.join(self._choice.candidates)}"
        return f"nothing publishes {self.topic}"

    def _subscribe(self, reliable: bool, latched: bool) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self._subscription = self._node.create_subscription(self._type, self.topic, self._hear, qos)
        self._subscribed_as = self.topic, reliable, latched

    def _hear(self, msg: Any) -> None:
        self._choice.keep()
        self._callback(msg)

    def _offers(self, topic: str) -> list[Any]:
        publishers = self._node.get_publishers_info_by_topic(topic)
        return [each.qos_profile for each in publishers if each.topic_type == self._type_name]

    def _candidates(self) -> list[str]:
        """Published topics of the type in the node's namespace, but for its own and its twins'."""
        prefix = self._node.get_namespace().rstrip("/") + "/"
        own = {publisher.topic_name for publisher in self._node.publishers}
        return sorted(
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if self._type_name in types
            and topic.startswith(prefix)
            and topic not in own
            and any(
                publisher.node_name != self._node.get_name()
                for publisher in self._node.get_publishers_info_by_topic(topic)
            )
        )
