"""A node's inputs, which find their topics and follow their publishers' quality of service."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from neuro_perception.messages.inputs import TF_TYPES, Message, read_transforms
from neuro_perception.messages.point_cloud import LIVOX_TYPES
from neuro_perception.nodes.common.inbox import DirectInbox, PlainInbox
from neuro_perception.nodes.common.parameters import qos_overrides
from neuro_perception.nodes.common.publishers import message_class
from neuro_perception.nodes.common.versions import knows_rclpy
from neuro_perception.sensors.transforms import Transforms

# Discovery is gradual: the first of two cameras must not be taken for the only one.
SETTLE_S = 1.0
_SIZE_MEMORY_S = 10.0
_BAG_START_S = 5.0  # A sensor's first message may come well after the bag's first /clock.
AWAITING_BAG = "use_sim_time is set: waiting for /clock and the bag's first messages"
STATIC_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class TopicChoice:
    """The default name, or else the only topic of the right type."""

    def __init__(self, default: str, remapped: bool) -> None:
        self.topic = self.default = default
        self.candidates: Sequence[str] = ()
        self.searching = not remapped
        self._changed_at = 0.0

    def take_default(self) -> None:
        """The default has a publisher, so it is the input from now on."""
        self.topic, self.candidates, self.searching = self.default, (), False

    def keep(self) -> None:
        """The topic delivers. A restart of its driver, or a second sensor, must not move it."""
        self.candidates, self.searching = (), False

    def consider(self, candidates: Sequence[str], now: float) -> None:
        if not self.searching:
            return
        if candidates != self.candidates:
            self.candidates, self._changed_at = candidates, now
        elif now - self._changed_at >= SETTLE_S:
            self.topic = candidates[0] if len(candidates) == 1 else self.default


def is_off(node: Node, name: str) -> bool:
    """Whether an input is remapped to `none`. DDS would refuse two types on that one topic."""
    return node.resolve_topic_name(name) in ("/none", node.resolve_topic_name("none"))


class InputTopic:
    """Reliable where every publisher is, since best effort loses large messages.

    With `hears_latched`, it also gets the message that a transient-local publisher has kept.
    With no `callback`, its messages wait in an inbox, and `take` fetches them.
    The callback gets those of `raw_types` unparsed. `narrow` picks the topics that may stand in
    for the default, from those of the right types in any namespace. An input that is `none`
    has no subscription. `adopt` gives the class of another type on the topic, if that will do.
    With `most_bytes`, the queue of `take` gets shorter while messages are large.
    """

    def __init__(
        self,
        node: Node,
        message_types: Sequence[Any],
        name: str,
        callback: Callable[[Message], None] | None,
        *,
        depth: int,
        hears_latched: bool = False,
        searches: bool = True,
        raw_types: Sequence[Any] = (),
        narrow: Callable[[Mapping[str, str]], list[str]] | None = None,
        adopt: Callable[[str], Any] | None = None,
        most_bytes: int = 0,
    ) -> None:
        self._node, self._name, self._callback = node, name, callback
        self._depth, self._hears_latched = depth, hears_latched
        self._raw_types, self._narrow = raw_types, narrow
        self._adopt, self._most_bytes, self._longest = adopt, most_bytes, depth
        self._sizes: deque[tuple[float, int]] = deque()  # The largest of each recent second.
        self._retiring: Any = None  # It goes on until its shorter or longer successor delivers.
        self._retired: deque[int] = deque(maxlen=depth)  # The source stamps of what it gave.
        self._types = {
            f"{each.__module__.partition('.')[0]}/msg/{each.__name__}": each
            for each in (*message_types, *raw_types)
        }
        default = node.resolve_topic_name(name)
        remapped = default != node.resolve_topic_name(name, only_expand=True)
        self.is_off = is_off(node, name)
        self._choice = TopicChoice("none" if self.is_off else default, remapped or not searches)
        self._clockless_at = -math.inf
        self._lock = threading.Lock()
        self._inbox: Any = None
        self._subscription: Any = None
        if not self.is_off:
            # Event drivers are best effort, and would warn of a reliable subscriber.
            self._subscribe(next(iter(self._types)), reliable=callback is not None, latched=False)

    @property
    def topic(self) -> str:
        return self._choice.topic

    @property
    def is_chosen(self) -> bool:
        """Whether it was remapped to a topic, or has found a publisher."""
        choice = self._choice
        return not self.is_off and (not choice.searching or choice.topic != choice.default)

    @property
    def has_publisher(self) -> bool:
        return not self.is_off and self._node.count_publishers(self.topic) > 0

    def awaits_bag(self) -> bool:
        """In simulated time, until shortly after the first `/clock`. Ask at each report."""
        clock = self._node.get_clock()
        if clock.ros_time_is_active and not clock.now().nanoseconds:
            self._clockless_at = time.monotonic()
        return time.monotonic() - self._clockless_at < _BAG_START_S and self.has_publisher

    def take(self) -> list[Message]:
        """The messages that have come. Any thread may call this."""
        if self.is_off:
            return []
        with self._lock:
            taken = self._inbox.take()
            if self._retiring:
                older = self._retiring.take()
                self._retired.extend(each.sent_ns for each in older)
                if taken:
                    self._node.destroy_subscription(self._retiring.subscription)
                    self._retiring = None
                taken = older + [each for each in taken if each.sent_ns not in self._retired]
            elif self._retired:
                taken = [each for each in taken if each.sent_ns not in self._retired]
                if taken:
                    self._retired.clear()
        if taken:
            self._choice.keep()
            if self._most_bytes and isinstance(self._inbox, DirectInbox):
                self._fit_queue(max(len(each.data) for each in taken))
        return [self._message(each.data) for each in taken]

    def _fit_queue(self, size: int) -> None:
        """DDS bounds a queue only in messages, so that number follows their size."""
        now, sizes = time.monotonic(), self._sizes
        if sizes and now - sizes[-1][0] < 1:
            sizes[-1] = sizes[-1][0], max(sizes[-1][1], size)
        else:
            sizes.append((now, size))
        while now - sizes[0][0] > _SIZE_MEMORY_S:
            sizes.popleft()
        room = max(self._most_bytes // max(max(each for _, each in sizes), 1), 2)
        depth = min(1 << room.bit_length() - 1, self._longest)
        if depth != self._depth and not self._retiring:
            self._depth = depth
            self._subscribe(*self._subscribed_as[1:], overlaps=True)

    def follow_graph(self) -> None:
        """Call this often: a driver may come late, or restart with another quality of service."""
        if self.is_off:
            return
        if self._adopt:
            offered = self._node.get_publishers_info_by_topic(self._choice.default)
            for name in {each.topic_type for each in offered} - self._types.keys():
                if found := self._adopt(name):
                    self._types = self._types | {name: found}
        if self._publishers(self._choice.default):
            self._choice.take_default()
        elif self._choice.searching:
            self._choice.consider(self._candidates(), time.monotonic())
        topic, type_name, reliable, latched = self._subscribed_as
        if publishers := self._publishers(self.topic):
            type_name = min(each.topic_type for each in publishers)
            offers = [each.qos_profile for each in publishers]
            reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
            latched = self._hears_latched and all(
                qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers
            )
        if (self.topic, type_name, reliable, latched) != self._subscribed_as:
            self._subscribe(type_name, reliable, latched)
            if self.topic != topic:
                self._node.get_logger().info(f"taking {self._name} from {self.topic}")

    def why_silent(self) -> str:
        """The likeliest reason that nothing arrives."""
        if self.is_off:
            return f"{self._name} is none"
        if publishers := self._publishers(self.topic):
            if all(
                each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in publishers
            ):
                return f"{self.topic} has a publisher, but nothing arrives"
            return (
                f"{self.topic} has a best-effort publisher, but nothing arrives: "
                "large messages need a DDS profile in the driver too"
            )
        if others := self._node.get_publishers_info_by_topic(self.topic):
            kind = others[0].topic_type
            hint = ": source the Livox driver's workspace first" if kind in LIVOX_TYPES else ""
            return f"{self.topic} carries {kind}, not {' or '.join(self._types)}{hint}"
        if len(self._choice.candidates) > 1:
            return f"remap {self._name} to one of {', '.join(self._choice.candidates)}"
        return f"nothing publishes {self.topic}"

    def _subscribe(
        self, type_name: str, reliable: bool, latched: bool, overlaps: bool = False
    ) -> None:
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        kind = self._types[type_name]
        subscribe = partial(
            self._node.create_subscription,
            kind,
            self.topic,
            qos_profile=qos,
            qos_overriding_options=qos_overrides(self._node, self.topic, "subscription"),
        )
        with self._lock:
            if self._retiring:
                self._node.destroy_subscription(self._retiring.subscription)
            if self._subscription and not overlaps:
                self._node.destroy_subscription(self._subscription)
            self._retiring = self._inbox if overlaps else None
            if self._callback:
                self._subscription = subscribe(callback=self._hear, raw=kind in self._raw_types)
            else:
                self._inbox = (
                    DirectInbox(subscribe, self._longest)
                    if knows_rclpy()
                    else PlainInbox(subscribe, self._longest, self._most_bytes)
                )
                self._subscription = self._inbox.subscription
            self._subscribed_as = self.topic, type_name, reliable, latched

    def _hear(self, msg: Any) -> None:
        self._choice.keep()
        if self._callback:
            self._callback(self._message(msg))

    def _message(self, msg: Any) -> Message:
        topic, type_name, *_ = self._subscribed_as
        if not isinstance(msg, bytes):
            return Message(topic, type_name, b"", lambda: msg)
        decode = partial(deserialize_message, msg, self._types[type_name])
        return Message(topic, type_name, msg, decode)

    def _publishers(self, topic: str) -> list[Any]:
        publishers = self._node.get_publishers_info_by_topic(topic)
        return [each for each in publishers if each.topic_type in self._types]

    def _candidates(self) -> list[str]:
        """Published topics of the type in the node's namespace, but for its own and its twins'."""
        prefix = "/" if self._narrow else self._node.get_namespace().rstrip("/") + "/"
        own = {publisher.topic_name for publisher in self._node.publishers}
        found = {
            topic: min(self._types.keys() & types)
            for topic, types in self._node.get_topic_names_and_types()
            if self._types.keys() & types
            and topic.startswith(prefix)
            and topic not in own
            and any(
                publisher.node_name != self._node.get_name()
                for publisher in self._node.get_publishers_info_by_topic(topic)
            )
        }
        return (self._narrow or sorted)(found)


def listen_to_tf(node: Node, hear: Callable[[Transforms], None], static_only: bool = False) -> None:
    """With the quality of service of tf2_ros's listener."""
    if not (kind := message_class(TF_TYPES[0])):
        node.get_logger().warning("tf2_msgs is not installed, so there are no transforms from TF")
        return
    if not static_only and not is_off(node, "/tf"):
        node.create_subscription(kind, "/tf", lambda msg: hear(read_transforms(msg, False)), 100)
    if not is_off(node, topic := "/tf_static"):
        node.create_subscription(kind, topic, lambda m: hear(read_transforms(m, True)), STATIC_QOS)
