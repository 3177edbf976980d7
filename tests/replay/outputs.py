"""Reads an output bag as a viewer does: by nothing but the definitions inside it."""

from collections import defaultdict

from rosbags.highlevel import AnyReader


def read_outputs(folder):
    topics = defaultdict(list)
    with AnyReader([folder / "outputs.mcap"]) as reader:
        for connection, _, data in reader.messages():
            topics[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return topics
