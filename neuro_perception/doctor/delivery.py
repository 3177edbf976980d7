"""Checks that messages arrive: quality of service, losses, and this computer's DDS buffers."""

import contextlib
import itertools
import os
import statistics
from pathlib import Path

from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart
from neuro_perception.messages.inputs import is_static
from neuro_perception.messages.picture import PICTURE_TYPES
from neuro_perception.messages.point_cloud import POINT_TYPES
from neuro_perception.nodes.common import dds
from neuro_perception.nodes.common.dds import FASTDDS_VARIABLES
from neuro_perception.recordings.survey import Stream, Survey

BUFFER_LIMITS = Path("/proc/sys/net/core")
_BUFFERS = {"rmem_max": 16 << 20, "wmem_max": 8 << 20}  # As the shipped profiles ask for.
_LARGE_BYTES = 500_000  # Fast DDS's own segment holds no more.
_PROFILE = "give every process the shipped profile, as docs/how-to/vehicle.md says"


def examine(survey: Survey, chart: Chart, topics: list[str], tf: list[str]) -> None:
    for topic in topics:
        _arrival(chart, topic, survey.streams[topic])
    for topic in tf:
        _tf(chart, topic, survey.streams[topic])
    for topic, stream in survey.streams.items():
        if topic in topics or not stream.type:  # Our inputs, and our outputs.
            _matches(chart, topic, stream)
    kept = [heard for topic in topics for heard in survey.streams[topic].kept]
    _this_computer(chart, any(len(heard.data) > _LARGE_BYTES for heard in kept))


def _arrival(chart: Chart, topic: str, stream: Stream) -> None:
    is_best_effort = not all(each.is_reliable for each in stream.publishers)
    if stream.hindrance:
        chart.add(FAIL, "topics", f"{topic}: {stream.hindrance}", "source its driver's workspace")
    elif not stream.kept:
        remedy = f"it is best effort: {_PROFILE}" if is_best_effort else "is the sensor connected?"
        chart.add(FAIL, "topics", f"nothing arrives on {topic}", remedy)
    elif stream.type in (*POINT_TYPES, *PICTURE_TYPES) and len(stream.times) > 5:
        gaps = [b - a for (_, a), (_, b) in itertools.pairwise(stream.times) if b > a]
        if len(gaps) < 5:
            return
        period_ns = statistics.median_low(sorted(gaps)[: len(gaps) // 2])
        missing = sum(max(round(gap / period_ns) - 1, 0) for gap in gaps)
        if (share := missing / (missing + len(gaps) + 1)) > 0.05:
            text = f"{topic} comes at {1e9 / period_ns:.0f} Hz, but {share:.0%} of it is missing"
            chart.add(WARN, "QoS", text, f"large best-effort messages get lost: {_PROFILE}")
        else:
            chart.add(OK, "topics", f"{topic} comes at {1e9 / statistics.median(gaps):.1f} Hz")


def _tf(chart: Chart, topic: str, stream: Stream) -> None:
    """The nodes listen as tf2_ros does."""
    for each in stream.publishers:
        if not each.is_reliable or (is_static(topic) and not each.is_latched):
            needed = "reliable and transient local" if is_static(topic) else "reliable"
            text = f"no TF listener hears what {each.node} publishes on {topic}"
            chart.add(FAIL, "QoS", text, f"publish it {needed}")


def _matches(chart: Chart, topic: str, stream: Stream) -> None:
    for offer, request in itertools.product(stream.publishers, stream.subscribers):
        text = f"{request.node} hears nothing from {offer.node} on {topic}"
        if request.is_reliable and not offer.is_reliable:
            chart.add(WARN, "QoS", text, "subscribe best effort")
        elif request.is_latched and not offer.is_latched:
            chart.add(WARN, "QoS", text, "subscribe volatile")


def _this_computer(chart: Chart, has_large_messages: bool) -> None:
    if (free := dds.free_shared_bytes()) < 4 * dds.SEGMENT_BYTES:
        text = f"/dev/shm has {free >> 20} MiB free here, and each process takes 24"
        chart.add(WARN, "DDS", text, "run `fastdds shm clean`; give a container --shm-size=512m")
    if not has_large_messages:
        return
    for name, needed in _BUFFERS.items():
        with contextlib.suppress(OSError):
            if (limit := int((BUFFER_LIMITS / name).read_text())) < needed:
                text = f"net.core.{name} is {limit:,} here, too little for sweeps over UDP"
                chart.add(WARN, "DDS", text, f"sudo sysctl net.core.{name}={needed}")
    if not any(map(os.environ.get, (*FASTDDS_VARIABLES, "CYCLONEDDS_URI"))):
        text = "no DDS profile is set here, so drivers will send large messages slowly or lose them"
        chart.add(WARN, "DDS", text, _PROFILE)
