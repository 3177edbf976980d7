"""The real `gesture` and `motion` nodes, together and alone, over DDS."""

import dataclasses
import os
import signal
import statistics
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from gesture_files import filmed
from sensor_msgs.msg import Image, Imu
from std_msgs.msg import Bool
from visualization_msgs.msg import Marker, MarkerArray

from neuro_perception import InputError
from neuro_perception.demo.event_driver import EPOCH_US, FRAME, EventDriver
from neuro_perception.demo.harness import NodeProcess
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.messages.results import header
from neuro_perception.nodes.common.publishers import LATCHED, filled
from neuro_perception.nodes.config import node_command
from neuro_perception.nodes.events.placement import chosen_cores
from neuro_perception.sensors.events import join_batches
from neuro_perception.simulation.event_camera import Pixels
from neuro_perception.simulation.motion_clips import turning_clip

TOPICS = {
    "gesture/marker": Marker,
    "gesture/saliency": Image,
    "gesture/layers": DiagnosticArray,
    "motion/markers": MarkerArray,
    "motion/wake": Bool,
}


def listen(rig):
    heard = {topic: [] for topic in TOPICS}
    for topic, kind in TOPICS.items():
        rig.node.create_subscription(
            kind, topic, heard[topic].append, LATCHED if kind is Bool else 50
        )
    rig.wait_for_subscribed("marker", "saliency", "layers", node="gesture")
    rig.wait_for_subscribed("markers", "wake", node="motion")
    return heard


def wait_for_message(rig, node, phrase):
    rig.wait_for(lambda: node in rig.statuses and phrase in rig.statuses[node].message, phrase)


def check_a_swipe(rig, heard, driver):
    clip, batch = filmed("swipe_right")
    origin_us = driver.play(batch)
    (marker,) = rig.wait_for(lambda: heard["gesture/marker"], "a gesture")
    assert (marker.text, marker.header.frame_id) == ("swipe_right", FRAME)
    seconds = (stamp_ns(marker.header.stamp) // 1000 - origin_us) / 1e6
    assert clip.times_s[0] < seconds < clip.times_s[2] + 0.05
    assert max(max(image.data) for image in heard["gesture/saliency"]) == 255
    rig.wait_for(lambda: [flag.data for flag in heard["motion/wake"]][-2:] == [True, False], "rest")
    boxes = [len(each.markers) - 1 for each in heard["motion/markers"]]
    assert max(boxes) >= 1 and boxes[-1] == 0


def test_in_one_process(event_harness):
    rig, core = event_harness, min(os.sched_getaffinity(0))
    process = rig.start_node("-p", f"cores:={core}", "-p", "priority:=-3", name="event_pipeline")
    heard, driver = listen(rig), EventDriver(rig, packet_us=20_000)
    driver.connect()
    check_a_swipe(rig, heard, driver)
    layers = [status for report in heard["gesture/layers"] for status in report.status]
    rates = [float(each.values[0].value) for each in layers if each.name == "conv1"]
    assert 0.001 < max(rates) < 0.15 and sum(map(int, layers[0].values[1].value.split())) == 8192
    threads = [int(task.name) for task in Path(f"/proc/{process.process.pid}/task").iterdir()]
    (worker,) = (t for t in threads if os.getpriority(os.PRIO_PROCESS, t) > os.nice(0))
    assert os.sched_getaffinity(worker) == {core}

    rig.name = "gesture"
    assert "no such file" in rig.set_parameters(model="absent").reason
    assert rig.set_parameters(backend="portable").successful
    rig.wait_for(lambda: rig.values("gesture")["backend"] == "portable", "the new kernels")
    assert process.stop(signal.SIGTERM) == 0
    assert "Traceback" not in process.log() and "unknown parameter" not in process.log()


def test_an_unknown_rclpy_gives_the_same_answers(unknown_rclpy, event_harness):
    event_harness.start_node(name="event_pipeline")
    heard, driver = listen(event_harness), EventDriver(event_harness, packet_us=20_000)
    driver.connect()
    check_a_swipe(event_harness, heard, driver)


def test_gestures_and_objects_go_out_as_vision_msgs(event_harness):
    kind = pytest.importorskip("vision_msgs.msg").Detection2DArray
    rig, heard = event_harness, {"gesture": [], "motion": []}
    rig.start_node(name="event_pipeline")
    for name, messages in heard.items():
        rig.node.create_subscription(kind, f"{name}/detections", messages.append, 200)
        rig.wait_for_subscribed("detections", node=name)
    driver = EventDriver(rig, packet_us=20_000)
    driver.connect()
    driver.play(filmed("swipe_right")[1])
    (gesture,) = rig.wait_for(lambda: heard["gesture"], "a gesture")[0].detections
    guess, box = gesture.results[0].hypothesis, gesture.bbox
    assert (guess.class_id, gesture.header.frame_id) == ("swipe_right", FRAME) and guess.score > 0.8
    assert 0 < box.center.position.x < 128 and 0 < box.size_y < box.size_x < 128
    rig.wait_for(lambda: heard["motion"] and not heard["motion"][-1].detections, "the scene's rest")
    things = [thing for each in heard["motion"] for thing in each.detections]
    hand = statistics.mode(thing.id for thing in things)
    first, *_, last = (thing for thing in things if thing.id == hand)
    assert last.bbox.center.position.x > first.bbox.center.position.x + 10
    assert first.results[0].hypothesis.class_id == "moving"


def test_in_three_processes(event_harness, tmp_path):
    rig = event_harness
    for name in ("gesture", "motion"):
        command = *node_command(name), "--ros-args", "-r", f"__ns:={rig.namespace}"
        rig.callback(NodeProcess(tmp_path / f"{name}.log", command).stop)
    heard, driver = listen(rig), EventDriver(rig, packet_us=20_000)
    wait_for_message(rig, "gesture", "nothing publishes")
    rig.start_node(name="event_ingest")
    rig.wait_for_subscribed("filtered", node="event_ingest")
    for name in ("gesture", "motion"):
        wait_for_message(rig, name, "watching")
    driver.connect()
    check_a_swipe(rig, heard, driver)


def test_an_imu_is_used_and_its_faults_are_named(event_harness):
    rig, clip = event_harness, dataclasses.replace(turning_clip("train", 4), pixels=Pixels())
    rig.start_node(name="event_pipeline")
    driver, imu = EventDriver(rig, packet_us=20_000), rig.node.create_publisher(Imu, "imu", 50)
    (batch,), sources = join_batches(list(clip.batches())), set()
    driver.connect()

    def send(time_us, frame=FRAME):
        message = filled(Imu(), header(1000 * (EPOCH_US + driver.now_us + time_us), frame))
        rate = message.angular_velocity
        rate.x, rate.y, rate.z = clip.gyro[min(time_us // 2000, len(clip.gyro) - 1)]
        imu.publish(message)
        sources.add(rig.values("motion").get("ego_motion"))

    rig.wait_for(lambda: driver.play(batch, 0, send) and "imu" in sources, "the gyro to be used")
    wait_for_message(rig, "motion", "imu has stopped")
    rig.wait_for(lambda: send(0, "body") or "from 'body'" in rig.statuses["motion"].message, "TF")


def test_big_and_little_cores_and_lists(tmp_path):
    for core, capacity in enumerate([400, 410, 900, 1024]):
        (tmp_path / f"cpu{core}").mkdir()
        (tmp_path / f"cpu{core}/cpu_capacity").write_text(f"{capacity}\n")
    allowed, texts = frozenset(range(4)), ("big", "little", "0, 2-3", "")
    expected = [{2, 3}, {0, 1}, {0, 2, 3}, allowed]
    assert [chosen_cores(text, allowed, tmp_path) for text in texts] == expected
    assert chosen_cores("big", allowed, tmp_path / "absent") == allowed
    for text in ("4", "3-1", "fast", "1,,2"):
        with pytest.raises(InputError, match="cores"):
            chosen_cores(text, allowed, tmp_path)
