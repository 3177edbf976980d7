"""CPU, memory and delay of the three event nodes in one process, beside an empty subscriber."""

import argparse
import dataclasses
import itertools
import json
import sys
import time

import numpy as np
from proc_usage import cpu_seconds, memory_mb
from std_msgs.msg import Bool
from visualization_msgs.msg import Marker

from neuro_perception.demo.event_driver import EventDriver
from neuro_perception.demo.harness import Harness, NodeProcess, private_ros
from neuro_perception.sensors.events import EventBatch, join_batches
from neuro_perception.simulation.event_camera import Pixels
from neuro_perception.simulation.events import sensor_noise
from neuro_perception.simulation.gesture_clips import GESTURES, make_clip

SIZE, NOISE_HZ, HOT_PIXELS = (346, 260), 0.3, 10
EMPTY_SUBSCRIBER = """
import sys, rclpy
from event_camera_msgs.msg import EventPacket
from rclpy.qos import qos_profile_sensor_data
rclpy.init()
node = rclpy.create_node("empty")
node.create_subscription(EventPacket, sys.argv[1], lambda msg: None, qos_profile_sensor_data)
rclpy.spin(node)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of stillness (default: 20)")
    parser.add_argument("--gestures", type=int, default=40, help="(default: 40)")
    args, rng, results = parser.parse_args(), np.random.default_rng(0), {}
    kinds = zip(range(args.gestures), itertools.cycle(GESTURES), itertools.cycle(("close", "far")))
    clips = [make_clip("test", number, *kind, SIZE) for number, *kind in kinds]
    pixels = Pixels(shot_hz=NOISE_HZ)
    noise = sensor_noise(SIZE, (0, args.seconds * 10**6), NOISE_HZ, HOT_PIXELS, rng)
    scenes = {
        "still": [EventBatch(noise, SIZE)],
        "gestures": [
            join_batches([*dataclasses.replace(c, pixels=pixels).batches()])[0] for c in clips
        ],
    }
    with private_ros() as folder, Harness(folder) as harness:
        driver, heard, starts = EventDriver(harness), [], []
        command = sys.executable, "-c", EMPTY_SUBSCRIBER, driver.publisher.topic_name
        empty = NodeProcess(folder / "empty.log", command)
        harness.callback(empty.stop)
        pids = {
            "empty": empty.process.pid,
            "nodes": harness.start_node(name="event_pipeline").process.pid,
        }
        # The marker goes out just after the Gesture message, and needs no colcon build.
        harness.node.create_subscription(
            Marker, "gesture/marker", lambda m: heard.append((time.monotonic(), m.text)), 10
        )
        harness.node.create_subscription(Bool, "motion/wake", lambda _: None, 10)
        harness.wait_for_subscribed("marker", node="gesture")
        driver.connect(subscribers=2)
        for name, batches in scenes.items():
            used, seconds, sizes = dict.fromkeys(pids, 0.0), 0.0, []
            for batch in batches:
                before = {key: cpu_seconds(pid) for key, pid in pids.items()}
                driver.play(batch, pause_s=0)
                seconds += time.monotonic() - driver.started_at
                used = {
                    key: used[key] + cpu_seconds(pid) - before[key] for key, pid in pids.items()
                }
                starts.append(driver.started_at)
                sizes.append(round(memory_mb(pids["nodes"], "VmRSS"), 1))
                harness.spin_for(0.35)
                driver.now_us += 350_000
            results[name] = {
                "events_a_second": round(sum(len(batch.events) for batch in batches) / seconds),
                **{f"{key}_percent": round(100 * used[key] / seconds, 1) for key in pids},
                "first_and_last_mb": [sizes[0], sizes[-1]],
            }
        harness.spin_for(1.5)
        results["lost_packets"] = driver.packets - int(harness.values("event_ingest")["packets"])
    delays = [
        (max(at - start - clip.times_s[2], 0), at - start - clip.times_s[0])
        for clip, start in zip(clips, starts[1:], strict=True)
        for at, label in heard
        if label == clip.label and 0 < at - start < clip.seconds + 0.35
    ]
    after_end, after_onset = (1e3 * np.percentile(delays, [50, 99], axis=0).T).round().tolist()
    results |= {"recognised": len(delays), "after_end_ms": after_end, "after_onset_ms": after_onset}
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
