"""All nodes under `neuro-perception run`, on a looping bag with bursts of events."""

import argparse
import bisect
import gc
import itertools
import json
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import robot_bag
from diagnostic_msgs.msg import DiagnosticArray
from proc_usage import cpu_seconds, memory_mb, stolen_ms
from sensor_msgs.msg import Image, LaserScan
from visualization_msgs.msg import Marker, MarkerArray

from neuro_perception.demo.harness import Harness, private_ros
from neuro_perception.messages.fields import Fields
from neuro_perception.nodes.bag_player import BagPlayer
from neuro_perception.nodes.config import PlayerConfig
from neuro_perception.recordings.bags.storage import Record
from neuro_perception.runtime.processes import reuse_large_blocks
from neuro_perception.sensors.events import EventBatch, first_at
from neuro_perception.simulation.events import in_order, moving_discs, sensor_noise

SIZE, LOOP_S, RATE = (640, 480), 10, 1e6
BURST_US, BURST_RATE = (6_000_000, 6_200_000), 20e6
ACTIONS, STARTS_S = ("swipe_right", "wave", "swipe_left"), (0.5, 3.0, 6.4)
LOSSES = "shed", "late_events", "late_packets", "lost_packets"
OUTSIDE_BURSTS = tuple(f"{name}_outside_bursts" for name in LOSSES)
TARGET_MS, WARM_UP_S = 50.0, 60


def write_loop(path: Path) -> Path:
    """Gestures and circling discs, with noise up to the rate. The burst is all moving edges."""
    rng = np.random.default_rng(0)
    people = robot_bag.gestures(ACTIONS, STARTS_S, SIZE)[0].events
    discs = moving_discs(SIZE, 1.0, 3, rng)
    discs["t"] += 9_000_000
    noise_hz = (RATE - (len(people) + len(discs)) / LOOP_S) / (SIZE[0] * SIZE[1])
    noise = sensor_noise(SIZE, (0, LOOP_S * 10**6), noise_hz, 10, rng)
    burst_s = (BURST_US[1] - BURST_US[0]) / 1e6
    burst = moving_discs(SIZE, burst_s, 70, rng)
    burst = burst[np.sort(rng.choice(len(burst), round((BURST_RATE - RATE) * burst_s), False))]
    burst["t"] += BURST_US[0]
    events = in_order(people, discs, noise, burst)
    return robot_bag.write_bag(
        path,
        robot_bag.transforms(),
        robot_bag.camera_infos(10 * LOOP_S),
        robot_bag.sweeps(10 * LOOP_S),
        robot_bag.packets(EventBatch(events[: first_at(events, LOOP_S * 10**6)], SIZE)),
    )


class Watch:
    """A consumer. Delays run from the publication of the input that an output is the answer to."""

    def __init__(self, harness: Harness) -> None:
        self.delays_ms: dict[str, list[float]] = {"depth": [], "scan": [], "gesture": []}
        self.counts, self.labels = Counter[str](), Counter[str]()
        self.unanswered: set[int] = set()  # Sweeps, counted from 1.
        self._sent: dict[int, tuple[int, float]] = {}  # By stamp: a sweep's number, and when.
        self._packets: list[tuple[int, float]] = []  # Of this loop: the last event, and when.
        self._burst_at = self._reported_at = 0.0
        subscribe = harness.node.create_subscription
        subscribe(Image, "depth/image", lambda data: self._on_depth("depth", data), 10, raw=True)
        subscribe(LaserScan, "depth/scan", lambda data: self._on_depth("scan", data), 10, raw=True)
        subscribe(Marker, "gesture/marker", self._on_gesture, 10)
        subscribe(
            MarkerArray, "motion/markers", lambda _: self.counts.update(["markers"]), 10, raw=True
        )
        subscribe(DiagnosticArray, "/diagnostics", self._on_report, 10)

    def on_publish(self, record: Record) -> None:
        now = time.monotonic()
        self.counts[record.topic] += 1
        if record.topic == robot_bag.POINTS:
            self.unanswered.add(number := self.counts[record.topic])
            self._sent[Fields(record.data, False).header()[0]] = number, now
        elif record.topic == robot_bag.EVENTS:
            if self._packets and record.time_ns < self._packets[-1][0]:
                self._packets = []
            self._packets.append((record.time_ns, now))
            if BURST_US[0] <= (record.time_ns - robot_bag.START_NS) // 1000 <= BURST_US[1]:
                self._burst_at = now

    def _on_depth(self, name: str, data: bytes) -> None:
        number, sent = self._sent[Fields(data, False).header()[0]]
        if name == "depth":
            self.unanswered.discard(number)
        self.delays_ms[name].append(1e3 * (time.monotonic() - sent))

    def delay_ms(self, msg: Any) -> float:
        """Its stamp is the end of the window that decided it: 1 ms allows for the clock's drift."""
        packets, stamp_ns = self._packets, msg.header.stamp.sec * 10**9 + msg.header.stamp.nanosec
        index = min(bisect.bisect_left(packets, (stamp_ns - 10**6, 0.0)), len(packets) - 1)
        return 1e3 * (time.monotonic() - packets[index][1])

    def _on_gesture(self, msg: Any) -> None:
        self.delays_ms["gesture"].append(self.delay_ms(msg))
        self.labels[msg.text] += 1

    def _on_report(self, msg: Any) -> None:
        if (status := msg.status[0]).name.endswith("event_ingest"):
            had_burst = self._burst_at > self._reported_at - TARGET_MS / 1e3
            for pair in status.values:
                if pair.key in LOSSES:
                    new = int(pair.value) - self.counts[pair.key]
                    self.counts[pair.key] += new
                    self.counts[f"{pair.key}_outside_bursts"] += 0 if had_burst else new
            self._reported_at = time.monotonic()


def soak(harness: Harness, folder: Path, bag: Path, seconds: int) -> dict[str, Any]:
    (config := folder / "vehicle.yaml").write_text("vehicle: {ros__parameters: {respawn: false}}")
    arguments = f"namespace:={harness.namespace}", "camera_info:=/camera/camera_info"
    arguments += f"points:={robot_bag.POINTS}", f"events:={robot_bag.EVENTS}"
    run = harness.start([sys.executable, "-m", "neuro_perception", "run", str(config), *arguments])
    watch = Watch(harness)
    harness.wait_for_subscribed("image", "scan", node="depth_completion")
    harness.wait_for_subscribed("marker", node="gesture")
    children = Path(f"/proc/{run.process.pid}/task/{run.process.pid}/children").read_text()
    pids = dict(zip(("depth", "events"), map(int, children.split()), strict=True))
    played = PlayerConfig(file=str(bag), loop=True, delay_s=2.0)
    player, memory = BagPlayer(harness.node, played, lambda: None, watch.on_publish), []
    gc.freeze()  # As in the nodes.
    harness.spin_for(played.delay_s)
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    marks = [(0, stolen_ms())]
    for loop in range(1, seconds // LOOP_S + 1):
        harness.spin_for(LOOP_S)
        if loop * LOOP_S % 60 == 0:
            marks.append((len(watch.delays_ms["depth"]), stolen_ms()))
        memory.append([memory_mb(pid, "VmRSS") for pid in pids.values()])
    cpu = {
        name: round(100 * (cpu_seconds(pid) - before[name]) / seconds) for name, pid in pids.items()
    }
    player.close()
    harness.spin_for(2.5)
    ingest, counts = harness.values("event_ingest"), watch.counts
    settled = np.array(memory[min(WARM_UP_S // LOOP_S, len(memory) // 2) :])
    return {
        "seconds": seconds,
        "sweeps": counts[robot_bag.POINTS],
        "sweeps_lost": sorted(watch.unanswered),
        "packets_not_taken": counts[robot_bag.EVENTS] - int(ingest["packets"]),
        "events_in": int(ingest["events_in"]),
        "events_kept": int(ingest["events_out"]),
        **{name: counts[name] for name in (*LOSSES, *OUTSIDE_BURSTS)},
        "gestures": watch.labels,
        "markers": counts["markers"],
        "p50_p99_max_ms": {
            name: np.percentile(each, (50, 99, 100)).round(1).tolist()
            for name, each in watch.delays_ms.items()
        },
        "depth_p99_and_stolen_ms_by_minute": [
            [round(np.percentile(watch.delays_ms["depth"][first:end] or [0], 99)), after - stolen]
            for (first, stolen), (end, after) in itertools.pairwise(marks)
        ],
        "cpu_percent": cpu,
        "first_last_most_mb": {
            name: [round(mb, 1) for mb in (column[0], column[-1], column.max())]
            for name, column in zip(pids, settled.T, strict=True)
        },
        "crashed": bool(run.stop()) or "Traceback" in run.log(),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800, help="(default: 1800)")
    parser.add_argument("--bag", type=Path, help="keep the generated bag here, and use it again")
    args = parser.parse_args()
    reuse_large_blocks()  # As in the nodes.
    with private_ros() as folder, Harness(folder) as harness:
        bag = args.bag or folder / "loop.mcap"
        result = soak(harness, folder, bag if bag.exists() else write_loop(bag), args.seconds)
    print(json.dumps(result, indent=2))
    is_slow = any(result["p50_p99_max_ms"][name][1] >= TARGET_MS for name in ("depth", "gesture"))
    flaws = "sweeps_lost", *OUTSIDE_BURSTS, "crashed"
    return int(is_slow or any(result[name] for name in flaws))


if __name__ == "__main__":
    sys.exit(main())
