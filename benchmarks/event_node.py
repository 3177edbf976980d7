"""CPU and memory of `event_ingest`, beside an empty rclpy subscriber to the same packets."""

import argparse
import array
import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from event_camera_msgs.msg import EventPacket
from node_memory import memory_mb
from rclpy.qos import QoSProfile, ReliabilityPolicy

from neuro_perception.nodes.node_process import NodeProcess
from neuro_perception.nodes.rig import Rig, private_ros, time_message
from neuro_perception.sensors.events import Events
from neuro_perception.simulation.events import evt3_words, in_order, moving_discs, sensor_noise

SIZE, PACKET_US = (640, 480), 4000
EMPTY_SUBSCRIBER = """
import sys, rclpy
from event_camera_msgs.msg import EventPacket
from rclpy.qos import qos_profile_sensor_data
rclpy.init()
node = rclpy.create_node("empty")
node.create_subscription(EventPacket, sys.argv[1], lambda msg: None, qos_profile_sensor_data)
rclpy.spin(node)
"""


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def scene(start_s: int, seconds: int, discs: int) -> Events:
    rng = np.random.default_rng(start_s)
    noise = sensor_noise(SIZE, (0, seconds * 10**6), 0.1, 10, rng)
    events = in_order(moving_discs(SIZE, seconds, discs, rng), noise)
    events["t"] += start_s * 10**6
    return events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of each scene (default: 20)")
    seconds, results, seq = parser.parse_args().seconds, {}, 0
    with private_ros() as folder, Rig(folder) as rig:
        qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        driver = rig.node.create_publisher(EventPacket, "events", qos)
        command = sys.executable, "-c", EMPTY_SUBSCRIBER, driver.topic_name
        empty = NodeProcess(folder / "empty.log", command)
        rig.callback(empty.stop)
        pids = {"empty": empty.process.pid, "node": rig.start_node(name="event_ingest").process.pid}
        rig.node.create_subscription(EventPacket, "events/filtered", lambda _: None, 10, raw=True)
        rig.wait_for_subscribed("filtered")
        rig.wait_for(lambda: driver.get_subscription_count() == 2, "both subscribers")
        for index, (name, discs) in enumerate({"still": 0, "moving": 1}.items()):
            events = scene(index * seconds, seconds, discs)
            parts = np.split(events, np.flatnonzero(np.diff(events["t"] // PACKET_US)) + 1)
            packets = [(int(part["t"][0]), evt3_words(part).tobytes()) for part in parts]
            before, start = {key: cpu_seconds(pid) for key, pid in pids.items()}, time.monotonic()
            for time_us, data in packets:
                rig.spin_for(start + time_us / 1e6 - index * seconds - time.monotonic())
                seq += 1
                msg = EventPacket(width=SIZE[0], height=SIZE[1], seq=seq, encoding="evt3")
                msg.header.stamp, msg.events = time_message(1000 * time_us), array.array("B", data)
                driver.publish(msg)
            results[name] = {"events_a_second": len(events) // seconds}
            for key, pid in pids.items():
                share = (cpu_seconds(pid) - before[key]) / (time.monotonic() - start)
                results[name][f"{key}_percent"] = round(100 * share, 1)
            rig.spin_for(1.5)
            results[name]["node_peak_mb"] = round(memory_mb(pids["node"], "VmHWM"), 1)
            results[name]["lost_packets"] = seq - int(rig.values()["packets"])
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
