"""The real `event_ingest` node, over DDS."""

import array
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from event_camera_msgs.msg import EventPacket
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from neuro_perception.demo.harness import time_message
from neuro_perception.events.decoding.records import decode_libcaer
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.nodes.common.input_topic import InputTopic
from neuro_perception.nodes.common.versions import knows_rclpy
from neuro_perception.nodes.events import sources
from neuro_perception.notes import Notes
from neuro_perception.sensors.events import EventBatch, Tally, join_events
from neuro_perception.simulation.events import evt3_words, in_order, moving_discs, sensor_noise

SIZE, EPOCH_US = (160, 120), 1_700_000_000_000_000
RNG = np.random.default_rng(0)
EVENTS = in_order(moving_discs(SIZE, 0.1, 1, RNG), sensor_noise(SIZE, (0, 100_000), 1, 0, RNG))
UNFILTERED = "-p", "min_support:=0", "-p", "hot_pixel_hz:=0"


class Camera:
    """A best-effort driver, and a consumer of what the node makes of it."""

    def __init__(self, rig, *arguments, kind=EventPacket, topic="events"):
        self.rig, self.packets, self.seq = rig, [], 0
        self.process = rig.start_node(*arguments, name="event_ingest")
        qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.driver = rig.node.create_publisher(kind, topic, qos)
        rig.node.create_subscription(EventPacket, "events/filtered", self.packets.append, 100)
        rig.wait_for_subscribed("filtered")

    def connect(self):
        self.rig.wait_for(self.driver.get_subscription_count, "the node to subscribe")
        self.rig.spin_for(0.5)  # Best effort has no history for the other side's discovery.

    def send(self, events=EVENTS, data=None, encoding="evt3", size=SIZE, at_us=0):
        self.seq += 1
        msg = EventPacket(width=size[0], height=size[1], seq=self.seq, encoding=encoding)
        stamp_us = EPOCH_US + at_us + int(events["t"][1])
        msg.header.frame_id, msg.header.stamp = "dvs", time_message(1000 * stamp_us)
        msg.events = array.array("B", data or evt3_words(events).tobytes())
        self.driver.publish(msg)

    def heard(self):
        parts = []
        for msg in self.packets:
            assert (msg.encoding, msg.time_base) == ("libcaer", stamp_ns(msg.header.stamp))
            parts.append(decode_libcaer(bytes(msg.events), (msg.width, msg.height), Tally()))
            parts[-1]["t"] += msg.time_base // 1000 - EPOCH_US
        return join_events(parts)

    def wait_for_events(self, count):
        self.rig.wait_for(lambda: len(self.heard()) >= count, f"{count} events")
        return self.heard()


@pytest.mark.skipif("ROS_DISTRO" in os.environ, reason="a distribution may have any rclpy")
def test_the_wheels_rclpy_is_a_known_one():
    assert knows_rclpy()


@pytest.mark.parametrize("is_unknown", [False, True])
def test_large_packets_shorten_the_queue_and_none_is_lost_or_doubled_by_that(
    event_harness, request, is_unknown
):
    if is_unknown:
        request.getfixturevalue("unknown_rclpy")
    node, qos = event_harness.node, QoSProfile(depth=100)
    driver = node.create_publisher(EventPacket, "large", qos)
    topic = InputTopic(node, [EventPacket], "large", None, depth=64, most_bytes=100_000)
    event_harness.wait_for(driver.get_subscription_count, "the subscription")
    heard = []

    def take():
        heard.extend(each.decode().seq for each in topic.take())

    for seq in range(40):
        driver.publish(EventPacket(seq=seq, events=array.array("B", bytes(20_000 * (seq > 5)))))
        event_harness.wait_for(lambda seq=seq: take() or seq in heard, "the packet")
    assert heard == list(range(40))
    for seq in range(40, 60):
        driver.publish(EventPacket(seq=seq, events=array.array("B", bytes(20_000))))
    event_harness.spin_for(0.3)
    take()
    assert heard[40:] == [56, 57, 58, 59]


def test_the_output_equals_the_pipelines_in_ros_time(event_harness):
    camera, images = Camera(event_harness, "-p", "rotation_deg:=90", topic="cam/events"), []
    event_harness.node.create_subscription(Image, "events/preview", images.append, 100)
    event_harness.wait_for_subscribed("preview")
    camera.connect()
    for part in np.array_split(EVENTS, 20):
        camera.send(part)
    ingest = EventIngest(IngestConfig(rotation_deg=90), Tally())
    expected = ingest.process(EventBatch(EVENTS.copy(), SIZE)).events
    assert 0.5 * len(EVENTS) < len(expected) < 0.95 * len(EVENTS)
    assert camera.wait_for_events(len(expected)).tolist() == expected.tolist()
    assert [msg.seq for msg in camera.packets] == list(range(len(camera.packets)))
    assert {(m.header.frame_id, m.width, m.height) for m in camera.packets} == {("dvs", 120, 160)}

    event_harness.wait_for(lambda: len(images) > 5, "previews of a still scene")
    assert (set(images[0].data), set(images[-1].data)) == ({0, 128, 255}, {128})
    event_harness.wait_for_count("events_in", len(EVENTS))
    manual = (Path(__file__).parents[2] / "docs/reference/event-ingest.md").read_text()
    assert set(re.findall(r"`(\w+)`", manual)) >= set(event_harness.values())
    assert camera.process.stop(signal.SIGTERM) == 0


def test_an_event_array_driver(event_harness):
    messages = pytest.importorskip("dvs_msgs.msg")
    camera = Camera(event_harness, *UNFILTERED, kind=messages.EventArray)
    camera.connect()
    events = [
        messages.Event(x=x, y=y, ts=time_message(1000 * (EPOCH_US + t)), polarity=bool(on))
        for t, x, y, on in EVENTS[:99].tolist()
    ]
    camera.driver.publish(messages.EventArray(width=SIZE[0], height=SIZE[1], events=events))
    assert camera.wait_for_events(99).tolist() == EVENTS[:99].tolist()


def test_a_message_of_an_unlisted_package_is_known_by_its_fields(
    event_harness, monkeypatch, request
):
    messages = pytest.importorskip("dvs_msgs.msg")
    monkeypatch.setattr(sources, "EVENT_TYPES", (sources.PACKET_TYPE,))
    node, batches = event_harness.node, []
    source = sources.TopicSource(node, Notes(), Tally())
    context = rclpy.Context()  # One participant cannot have two types on a topic.
    context.init(domain_id=node.context.get_domain_id())
    request.addfinalizer(context.shutdown)
    other = rclpy.create_node("driver", namespace=node.get_namespace(), context=context)
    request.addfinalizer(other.destroy_node)
    driver = other.create_publisher(messages.EventArray, "events", 1)
    event = messages.Event(x=3, y=4, ts=time_message(5000), polarity=True)

    def has_events():
        source.input.follow_graph()
        driver.publish(messages.EventArray(width=9, height=9, events=[event]))
        batches.extend(source.batches())
        return batches

    event_harness.wait_for(has_events, "events")
    assert batches[0].events.tolist() == [(5, 3, 4, 1)]


def test_bad_input_is_named_and_the_node_goes_on(event_harness):
    camera = Camera(event_harness, *UNFILTERED, "-p", "max_rate:=1e6", "-p", "max_delay_s:=0")
    assert event_harness.wait_for_report("no event packets").level == DiagnosticStatus.ERROR
    camera.connect()
    flood = EVENTS.repeat(8)
    flood["t"] //= 100
    cases = {
        "'evt21' is unknown": {"encoding": "evt21"},
        "size is 0x0": {"size": (0, 0)},
        "unknown words": {"data": b"\0\x80\0\x60\0\xb0", "at_us": 10**7},
        "outside the sensor": {"size": (80, 60), "at_us": 2 * 10**7},
        "time jumped back": {},
        "were shed": {"events": flood, "at_us": 3 * 10**7},
    }
    for report, arguments in cases.items():
        camera.send(**arguments)
        event_harness.wait_for_report(report)
    camera.seq += 3
    camera.packets.clear()
    camera.send(at_us=4 * 10**7)
    event_harness.wait_for_report("3 packets were lost")
    assert len(camera.wait_for_events(len(EVENTS))) == len(EVENTS)

    assert "does not fit" in event_harness.set_parameters(roi=[0, 0, 999, 0]).reason
    assert "does not exist" in event_harness.set_parameters(file="absent.raw").reason
    assert event_harness.set_parameters(roi=[0, 0, 80, 0]).successful
    camera.send(at_us=5 * 10**7)
    event_harness.wait_for(lambda: camera.packets[-1].width == 80, "the new roi")


@pytest.mark.parametrize(("max_delay_s", "speed"), [(0.05, 100), (0.0, 100), (0.05, 1)])
def test_only_a_flood_that_has_waited_is_shed(event_harness, max_delay_s, speed):
    node, tally = event_harness.node, Tally()
    source = sources.TopicSource(node, Notes(), tally)
    driver = node.create_publisher(EventPacket, "events", 20)
    event_harness.wait_for(driver.get_subscription_count, "the subscription")
    events = EVENTS.copy()
    events["t"] //= speed
    parts = np.array_split(events, 4)
    for seq, part in enumerate(parts, 1):
        data = array.array("B", evt3_words(part).tobytes())
        driver.publish(EventPacket(width=160, height=120, seq=seq, encoding="evt3", events=data))
    event_harness.spin_for(0.5)
    sizes = [len(batch.events) for batch in source.batches(max_delay_s)]
    if max_delay_s and speed > 1:  # The first shows the flood, and the last is fresh.
        assert sizes[0] + tally["late_events"] + sizes[1] == len(parts[0]) + len(parts[-1])
        assert sizes[0] < len(parts[0]) / 2 and tally["late_packets"] == 2
    else:
        assert sum(sizes) == len(events)
    assert (tally["packets"], tally["lost_packets"]) == (4, 0)


def test_what_came_too_late_is_named_and_counted(event_harness):
    camera = Camera(event_harness, "-p", "max_delay_s:=1e-9")  # Everything is late.
    camera.connect()
    flood = EVENTS.copy()
    flood["t"] //= 100
    camera.send(flood)
    event_harness.wait_for_report("events were shed", "too slow for max_delay_s")
    values = event_harness.values()
    assert len(flood) / 2 < int(values["late_events"]) <= int(values["events_in"]) <= len(flood)


@pytest.mark.parametrize("speed", [0.0, 1.0])
def test_a_file_is_replayed_whole_and_loops_on_request(event_harness, tmp_path, speed):
    path = tmp_path / "a.raw"
    path.write_bytes(b"% evt 3.0\n% geometry 160x120\n" + evt3_words(EVENTS).tobytes())
    camera = Camera(
        event_harness, *UNFILTERED, "-p", "file:=absent.raw", "-p", f"file_speed:={speed}"
    )
    event_harness.wait_for_report("absent.raw does not exist")
    assert event_harness.set_parameters(file=str(path)).successful
    heard = camera.wait_for_events(len(EVENTS))
    heard["t"] += EVENTS["t"][0] - heard["t"][0]
    assert heard.tolist() == EVENTS.tolist()
    event_harness.wait_for_report("the replay has ended")

    camera.packets.clear()
    assert event_harness.set_parameters(file_loop=True, file_speed=1.0).successful
    assert (np.diff(camera.wait_for_events(3 * len(EVENTS))["t"]) >= 0).all()
