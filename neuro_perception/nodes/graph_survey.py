"""The survey of the live graph. It only listens."""

import os
import time
from functools import partial
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions

from neuro_perception.messages.inputs import Message
from neuro_perception.nodes.common.dds import default_profiles
from neuro_perception.nodes.common.publishers import message_class
from neuro_perception.recordings.survey import SURVEYED_TYPES, Endpoint, Stream, Survey

# Fast DDS repeats a missed announcement after 3 s. With nothing found, it is worth waiting longer.
_LEAST_DISCOVERY_S, _MOST_DISCOVERY_S = 4, 10
_OUR_NODES = "depth_completion", "cpu_kernel", "event_ingest", "gesture", "motion"


def survey_graph(seconds: float) -> Survey:
    """With the DDS profile that the nodes would load, so that it hears what they would."""
    profiles, context = default_profiles(os.environ), rclpy.Context()
    os.environ.update(profiles)
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = Node(f"doctor_{os.getpid()}", context=context, start_parameter_services=False)
    executor, survey = SingleThreadedExecutor(context=context), Survey(is_live=True)
    executor.add_node(node)
    try:
        for waited_s in range(_MOST_DISCOVERY_S):
            if waited_s >= _LEAST_DISCOVERY_S and survey.of_type(*SURVEYED_TYPES):
                break
            _spin(executor, 1)
            _follow_graph(node, survey)
        _spin(executor, seconds)
    finally:
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown(context=context)
        for name in profiles:  # The user's own set-up is examined too.
            del os.environ[name]
    return survey


def _spin(executor: SingleThreadedExecutor, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left_s := deadline - time.monotonic()) > 0:
        executor.spin_once(timeout_sec=min(left_s, 0.2))


def _follow_graph(node: Node, survey: Survey) -> None:
    for topic, _ in node.get_topic_names_and_types():
        found = node.get_publishers_info_by_topic(topic)
        if topic in survey.streams or not found:
            continue
        stream = survey.streams[topic] = Stream(found[0].topic_type, list(map(_endpoint, found)))
        stream.subscribers = list(map(_endpoint, node.get_subscriptions_info_by_topic(topic)))
        if all(each.node_name in _OUR_NODES for each in found):
            stream.type = ""  # Not a sensor, whatever it looks like.
        elif stream.type in SURVEYED_TYPES:
            _listen(node, survey, topic)


def _listen(node: Node, survey: Survey, topic: str) -> None:
    stream, qos = survey.streams[topic], QoSProfile(depth=100)
    if not (kind := message_class(stream.type)):
        stream.hindrance = f"{stream.type} is not installed"
        return
    if not all(each.is_reliable for each in stream.publishers):
        qos.reliability = ReliabilityPolicy.BEST_EFFORT
    if all(each.is_latched for each in stream.publishers):
        qos.durability = DurabilityPolicy.TRANSIENT_LOCAL

    def hear(data: bytes) -> None:
        decode = partial(deserialize_message, data, kind)
        survey.hear(Message(topic, stream.type, data, decode, time.time_ns()))

    node.create_subscription(kind, topic, hear, qos, raw=True)


def _endpoint(info: Any) -> Endpoint:
    return Endpoint(
        f"{info.node_namespace.rstrip('/')}/{info.node_name}",
        info.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
        info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    )
