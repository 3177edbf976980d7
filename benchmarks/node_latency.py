"""Time from a sweep's publication to its depth image's arrival, between two processes."""

import argparse
import json
import sys
import time
from dataclasses import replace
from typing import Any

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, PointCloud2
from tqdm import trange

from neuro_perception.demo.harness import Harness, cloud_message, private_ros, time_message
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.sensors.camera import Camera
from neuro_perception.simulation.street import CAMERA, Street

PERIOD_S = 0.1
WARM_UP_SWEEPS = 10
TARGET_MS = 10.0
OWN_FIGURES = "latency_ms_p50", "latency_ms_p99", "pipeline_ms_p99"


def add_size_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=camera_of_size, default=CAMERA, help="as 1920x1200 (default: 1216x352)"
    )


def camera_of_size(text: str) -> Camera:
    """It sees as far to the sides as the street's own camera does."""
    width, height = map(int, text.split("x"))
    focal = CAMERA.k[0] * width / CAMERA.width
    camera = Camera.pinhole(width, height, focal, focal, width / 2, height / 2)
    return replace(camera, frame_id=CAMERA.frame_id)


def measure(harness: Harness, camera: Camera, sweeps: int, best_effort: bool) -> dict[str, Any]:
    clouds = [cloud_message(Street().sweep(position)) for position in range(10)]
    sent: dict[int, float] = {}
    latency_ms: dict[int, float] = {}

    def on_depth(msg: Any) -> None:
        index = stamp_ns(msg.header.stamp)
        latency_ms[index] = (time.perf_counter() - sent[index]) * 1000

    harness.start_node()
    harness.publish_calibration(camera)
    qos = qos_profile_sensor_data if best_effort else 5
    lidar = harness.node.create_publisher(PointCloud2, "points", qos)
    harness.node.create_subscription(Image, "depth/image", on_depth, 5)
    harness.wait_for_subscribed("image")
    harness.wait_for(lidar.get_subscription_count, "the node to subscribe")
    start = time.monotonic()
    for index in trange(WARM_UP_SWEEPS + sweeps, unit="sweep", disable=None):
        cloud = clouds[index % len(clouds)]
        cloud.header.stamp = time_message(index)
        sent[index] = time.perf_counter()
        lidar.publish(cloud)
        harness.spin_for(start + (index + 1) * PERIOD_S - time.monotonic())
    harness.spin_for(1.5)

    timed = [ms for index, ms in latency_ms.items() if index >= WARM_UP_SWEEPS]
    p50, p99 = np.percentile(timed or [np.nan], (50, 99)).round(2).tolist()
    # The node's median, so the pipeline's own slow sweeps count against the target too.
    pipeline_ms = float(harness.values()["pipeline_ms_p50"])
    return {
        "backend": harness.values()["backend"],
        "sweeps": sweeps,
        "lost": sweeps - len(timed),
        "pipeline_ms": pipeline_ms,
        "first_sweep_ms": round(latency_ms.get(0, np.nan), 2),
        "latency_ms_p50": p50,
        "latency_ms_p99": p99,
        "over_pipeline_ms_p50": round(p50 - pipeline_ms, 2),
        "over_pipeline_ms_p99": round(p99 - pipeline_ms, 2),
        # From the sweep's arrival in the node to the image's departure, over the last 10 s.
        **{f"node_{key}": float(harness.values()[key]) for key in OWN_FIGURES},
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=f"{__doc__} Fails on a lost sweep, or a p99 {TARGET_MS} ms over the pipeline."
    )
    parser.add_argument("--sweeps", type=int, default=600, help="at 10 Hz (default: 600)")
    parser.add_argument("--best-effort", action="store_true", help="as the driver's reliability")
    add_size_argument(parser)
    args = parser.parse_args()
    with private_ros() as folder, Harness(folder) as harness:
        result = measure(harness, args.size, args.sweeps, args.best_effort)
    print(json.dumps(result, indent=2))
    return 0 if result["lost"] == 0 and result["over_pipeline_ms_p99"] <= TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
