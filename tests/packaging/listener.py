"""Appends each message of the nodes' topics to FOLDER/TOPIC, behind its length."""

import sys
from pathlib import Path

import rclpy

from neuro_perception.messages.results import TOPICS
from neuro_perception.nodes.common.publishers import message_class

namespace, folder = sys.argv[1:]
rclpy.init()
node = rclpy.create_node("listener", namespace=namespace)
for topic, kind in TOPICS.items():
    file = Path(folder, topic.replace("/", ".")).open("wb", buffering=0)  # noqa: SIM115

    def keep(data, file=file):
        file.write(len(data).to_bytes(4, "little") + data)

    node.create_subscription(message_class(kind), topic, keep, 1000, raw=True)
print("listening", flush=True)
rclpy.spin(node)
