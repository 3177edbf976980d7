"""Subscriptions whose messages wait, unparsed, until a thread of ours fetches them."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup

Subscribe = Callable[..., Any]  # `Node.create_subscription`, with its type, topic and QoS given.


class Arrival(NamedTuple):
    data: bytes
    sent_ns: int = 0  # By the publisher's DDS, where that is known.


class DirectInbox:
    """Takes from DDS's own queue, as waking the executor for each message costs far more.

    It leans on rclpy's internals, so it is only for where `knows_rclpy` holds.
    """

    def __init__(self, subscribe: Subscribe, depth: int) -> None:
        group = ReentrantCallbackGroup()
        group.can_execute = lambda entity: False
        self.subscription = subscribe(callback=lambda data: None, callback_group=group, raw=True)
        self._depth = depth

    def take(self) -> list[Arrival]:
        found: list[Arrival] = []
        handle, kind = self.subscription.handle, self.subscription.msg_type
        with handle:
            while len(found) < self._depth and (taken := handle.take_message(kind, True)):
                found.append(Arrival(taken[0], taken[1]["source_timestamp"]))
        return found


class PlainInbox:
    """Needs only rclpy's public interface. Past its depth or `most_bytes`, the oldest go."""

    def __init__(self, subscribe: Subscribe, depth: int, most_bytes: int) -> None:
        self._waiting: deque[bytes] = deque(maxlen=depth)
        self._most_bytes, self._lock = most_bytes, threading.Lock()
        self.subscription = subscribe(callback=self._keep, raw=True)

    def take(self) -> list[Arrival]:
        with self._lock:
            found = [Arrival(data) for data in self._waiting]
            self._waiting.clear()
        return found

    def _keep(self, data: bytes) -> None:
        with self._lock:
            waiting = self._waiting
            waiting.append(data)
            while len(waiting) > 2 and 0 < self._most_bytes < sum(map(len, waiting)):
                waiting.popleft()
