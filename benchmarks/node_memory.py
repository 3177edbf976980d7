"""The node's resident memory over a long run, with its large outputs subscribed."""

import argparse
import json
import sys
from functools import partial
from typing import Any

import numpy as np
from node_latency import add_size_argument
from proc_usage import memory_mb
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from tqdm import trange

from neuro_perception.demo.harness import Harness, cloud_message, private_ros, time_message
from neuro_perception.simulation.street import Street

OUTPUTS = {"image": Image, "camera_info": CameraInfo, "confidence": Image, "points": PointCloud2}
TARGET_MB = 250
FLAT_MB = 5


def measure(harness: Harness, args: argparse.Namespace) -> dict[str, Any]:
    sweeps = max(args.sweeps, 10)
    outputs = {name: kind for name, kind in OUTPUTS.items() if name != "points" or args.cloud_step}
    clouds = [cloud_message(Street().sweep(5 * position)) for position in range(20)]
    pid = harness.start_node("-p", f"cloud_step:={args.cloud_step or 1}").process.pid
    harness.publish_calibration(args.size)
    lidar = harness.node.create_publisher(PointCloud2, "points", 5)
    arrived: dict[str, bytes] = {}
    for name, message_type in outputs.items():
        keep = partial(arrived.__setitem__, name)
        harness.node.create_subscription(message_type, f"depth/{name}", keep, 5, raw=True)
    harness.wait_for_subscribed(*outputs)
    harness.wait_for(lidar.get_subscription_count, "the node to subscribe")
    resident = []
    for index in trange(sweeps, unit="sweep", disable=None):
        cloud = clouds[index % len(clouds)]
        cloud.header.stamp = time_message(index)
        arrived.clear()
        lidar.publish(cloud)
        harness.wait_for(lambda: len(arrived) == len(outputs), "every output")
        resident.append(memory_mb(pid, "VmRSS"))

    tenths = [round(float(np.median(part)), 1) for part in np.array_split(resident, 10)]
    return {
        "sweeps": sweeps,
        "peak_mb": round(memory_mb(pid, "VmHWM"), 1),
        "shared_memory_mb": round(memory_mb(pid, "RssShmem"), 1),
        "median_mb_by_tenth": tenths,
        "growth_mb": round(tenths[-1] - tenths[1], 1),  # The first tenth warms up.
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=f"{__doc__} Fails at a peak of {TARGET_MB} MB or a growth of {FLAT_MB} MB."
    )
    parser.add_argument("--sweeps", type=int, default=10_000, help="back to back (default: 10000)")
    parser.add_argument("--cloud-step", type=int, default=1, help="0 for no cloud (default: 1)")
    add_size_argument(parser)
    args = parser.parse_args()
    with private_ros() as folder, Harness(folder) as harness:
        result = measure(harness, args)
    print(json.dumps(result, indent=2))
    return 0 if result["peak_mb"] < TARGET_MB and result["growth_mb"] < FLAT_MB else 1


if __name__ == "__main__":
    sys.exit(main())
