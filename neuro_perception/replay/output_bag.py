"""An MCAP file of the nodes' topics, written without ROS."""

import contextlib
import functools
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import CompressionType, Writer
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from neuro_perception.files import shared_file
from neuro_perception.messages.events import PACKET_TYPE
from neuro_perception.messages.results import LATCHED_TOPICS

TF_STATIC = "/tf_static"
# Transient local, as TF's listeners demand, in the form that every rosbag2 reads.
_LATCHED = "".join(
    (
        "- history: 1\n  depth: 1\n  reliability: 1\n  durability: 1\n  liveliness: 1\n",
        *(
            f"  {span}: {{sec: 9223372036, nsec: 854775807}}\n"
            for span in ("deadline", "lifespan", "liveliness_lease_duration")
        ),
        "  avoid_ros_namespace_conventions: false",
    )
)
_BACKLOG = 8  # Messages that wait for the writing thread.
_ARRAY_TYPES = {"bool": "?", "byte": "u1", "char": "u1"}
_PACKET = (
    "std_msgs/Header header, uint32 height, uint32 width, uint64 seq, uint64 time_base, "
    "string encoding, bool is_bigendian, uint8[] events"
)


@functools.cache
def typestore() -> Typestore:
    """ROS's messages, and ours."""
    store, folder = get_typestore(Stores.ROS2_JAZZY), shared_file("msg")
    types: dict[str, Any] = get_types_from_msg(_PACKET.replace(", ", "\n"), PACKET_TYPE)
    for path in folder.glob("*.msg"):
        types |= get_types_from_msg(path.read_text(), f"neuro_perception/msg/{path.stem}")
    store.register(types)
    return store


def message(kind: str, fields: dict[str, Any]) -> Any:
    """A message from nested dicts. What is left out is zero or empty, or the identity."""
    store = typestore()
    if kind == "geometry_msgs/msg/Quaternion":
        fields = {"w": 1.0} | fields
    described = dict(store.fielddefs[kind][1])
    if unknown := fields.keys() - described.keys():
        raise KeyError(f"{kind} has no {sorted(unknown)}")
    return store.types[kind](
        *(_value(shape, fields.get(name)) for name, shape in described.items())
    )


def _value(shape: Any, given: Any) -> Any:
    node, detail = shape
    if node == Nodetype.NAME:
        return message(detail, given or {}) if isinstance(given, dict | None) else given
    if node == Nodetype.BASE:
        return given if given is not None else "" if detail[0] == "string" else 0
    item, length = detail
    if item[0] == Nodetype.BASE and item[1][0] != "string":
        empty = np.zeros(length if node == Nodetype.ARRAY else 0)
        return np.asarray(
            empty if given is None else given, _ARRAY_TYPES.get(item[1][0], item[1][0])
        )
    return [_value(item, each) for each in given or ()]


class OutputBag:
    """Packs and writes in a thread of its own. The file appears at `finish`, whole."""

    def __init__(self, path: Path, namespace: str, cleanup: contextlib.ExitStack) -> None:
        self._path, self._prefix = path, "/" + f"{namespace.strip('/')}/".lstrip("/")
        self._partial = path.with_name(f".{path.name}.partial")  # The next run replaces it.
        cleanup.callback(self._partial.unlink, missing_ok=True)  # First: Ctrl-C can come any time.
        self._file = self._partial.open("wb")
        # Zstandard would take longer than the depth itself.
        self._writer = Writer(self._file, compression=CompressionType.LZ4, enable_crcs=False)
        self._writer.start("ros2", "neuro_perception")
        self._channels: dict[str, int] = {}
        self._thread, self._pending = ThreadPoolExecutor(1), deque[Future[None]]()
        cleanup.callback(self._close)

    def write(self, topic: str, time_ns: int, content: Any) -> None:
        """The message must not change afterwards."""
        while len(self._pending) >= _BACKLOG:
            self._pending.popleft().result()
        self._pending.append(self._thread.submit(self._write, topic, max(time_ns, 0), content))

    def finish(self) -> None:
        while self._pending:
            self._pending.popleft().result()
        self._writer.finish()  # type: ignore[no-untyped-call]
        self._file.flush()
        os.fsync(self._file.fileno())
        self._partial.replace(self._path)

    def _close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        with contextlib.suppress(OSError):
            self._file.close()

    def _write(self, topic: str, time_ns: int, content: Any) -> None:
        store, kind = typestore(), content.__msgtype__
        if topic not in self._channels:
            definition = store.generate_msgdef(kind, ros_version=2)[0].encode()
            schema = self._writer.register_schema(kind, "ros2msg", definition)
            name = topic if topic == TF_STATIC else self._prefix + topic
            metadata = {"offered_qos_profiles": _LATCHED * (topic in (TF_STATIC, *LATCHED_TOPICS))}
            self._channels[topic] = self._writer.register_channel(name, "cdr", schema, metadata)
        data: Any = store.serialize_cdr(content, kind)
        self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
