"""How fresh the event nodes' answers stay on part of one core, on vehicle_soak.py's bursts."""

import argparse
import gc
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import robot_bag
from proc_usage import cpu_seconds
from sensor_msgs.msg import Image
from vehicle_soak import ACTIONS, LOOP_S, Watch, write_loop

from neuro_perception.demo.harness import Harness, private_ros
from neuro_perception.nodes.bag_player import BagPlayer
from neuro_perception.nodes.config import PlayerConfig, WorkerConfig
from neuro_perception.runtime.processes import end_with_parent, reuse_large_blocks

TARGET_MS = 100.0
COUNTS = "packets", "lost_packets", "late_packets", "events_in", "shed", "late_events"
# Stops every thread of a process for all but its share of each 10 ms. Unlike a cgroup's quota,
# that needs no root, and the process cannot save up what it does not use.
THROTTLE = """
import os, signal, sys, time
pid, share = int(sys.argv[1]), float(sys.argv[2])
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
try:
    while True:
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.01 * (1 - share))
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.01 * share)
finally:
    os.kill(pid, signal.SIGCONT)
"""


def starve(harness: Harness, pid: int, share: float) -> None:
    """The node gets one core, and everything else keeps to the others."""
    *others, core = sorted(os.sched_getaffinity(0))
    for process, cores in ((pid, [core]), (os.getpid(), others or [core])):
        for task in Path(f"/proc/{process}/task").iterdir():
            os.sched_setaffinity(int(task.name), cores)
    command = sys.executable, "-S", "-c", THROTTLE, str(pid), str(share)
    throttle = harness.enter_context(subprocess.Popen(command, preexec_fn=end_with_parent))
    harness.callback(throttle.terminate)


def measure(harness: Harness, bag: Path, args: argparse.Namespace) -> dict[str, Any]:
    arguments = "-r", f"events:={robot_bag.EVENTS}", "-p", f"max_delay_s:={args.max_delay_s}"
    pid, loops = harness.start_node(*arguments, name="event_pipeline").process.pid, args.loops
    watch, saliency_ms = Watch(harness), []
    # Gestures are few, but this comes from the same stage at 15 Hz, and during the bursts too.
    harness.node.create_subscription(
        Image, "gesture/saliency", lambda msg: saliency_ms.append(watch.delay_ms(msg)), 10
    )
    harness.wait_for_subscribed("marker", "saliency", node="gesture")
    starve(harness, pid, args.share)
    played = PlayerConfig(file=str(bag), loop=True, delay_s=2.0)
    player = BagPlayer(harness.node, played, lambda: None, watch.on_publish)
    harness.callback(player.close)
    gc.freeze()  # As in the nodes.
    harness.spin_for(played.delay_s)
    before = cpu_seconds(pid)
    harness.spin_for(loops * LOOP_S)
    player.close()
    cpu = (cpu_seconds(pid) - before) / (loops * LOOP_S)
    delays = {"gesture": watch.delays_ms["gesture"], "saliency": saliency_ms.copy()}
    harness.spin_for(2.5)
    ingest = harness.values("event_ingest")
    return {
        "cpu_percent": round(100 * cpu, 1),
        "gestures_made": dict.fromkeys(ACTIONS, loops),
        "gestures_found": watch.labels,
        "markers": watch.counts["markers"],
        **{name: int(ingest[name]) for name in COUNTS},
        "p50_p99_max_ms": {
            name: np.percentile(each or [np.nan], (50, 99, 100)).round(1).tolist()
            for name, each in delays.items()
        },
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=f"{__doc__} Fails unless the gestures' p99 is under {TARGET_MS} ms."
    )
    parser.add_argument("--loops", type=int, default=34, help=f"of {LOOP_S} s (default: 34)")
    parser.add_argument("--share", type=float, default=1 / 3, help="of a core (default: a third)")
    delay_s = WorkerConfig.max_delay_s
    parser.add_argument("--max-delay-s", type=float, default=delay_s, help="0 to compare with none")
    parser.add_argument("--bag", type=Path, help="keep the generated bag here, and use it again")
    args = parser.parse_args()
    if not 0 < args.share <= 1 or args.loops < 1:
        parser.error("--share must be over 0 and at most 1, and --loops at least 1")
    reuse_large_blocks()  # As in the nodes.
    with private_ros() as folder, Harness(folder) as harness:
        bag = args.bag or folder / "loop.mcap"
        result = measure(harness, bag if bag.exists() else write_loop(bag), args)
    print(json.dumps(result, indent=2))
    return 0 if result["p50_p99_max_ms"]["gesture"][1] < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
