"""Sweeps of the generated street through the real node, over DDS."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import Image, PointCloud2

from neuro_perception.nodes.rig import Rig, cloud_message, image_pixels, private_ros
from neuro_perception.sensors.sweep import Sweep

PERIOD_NS = 100_000_000


class DriveResult(NamedTuple):
    """The images of the last sweep, and the node's own report."""

    depth: NDArray[np.float32]
    confidence: NDArray[np.float32]
    backend: str
    pipeline_ms: float


def drive(sweeps: Iterable[Sweep]) -> DriveResult:
    """Send each sweep once the one before has come back, so that a slow machine skips none."""
    with private_ros() as folder, Rig(folder) as rig:
        rig.start_node()
        rig.publish_calibration()
        lidar = rig.node.create_publisher(PointCloud2, "points", 1)
        images: dict[str, Any] = {}
        for name in ("image", "confidence"):
            keep = partial(images.__setitem__, name)
            rig.node.create_subscription(Image, f"depth/{name}", keep, 1)
        rig.wait_for_subscribed("image", "confidence")
        rig.wait_for(lidar.get_subscription_count, "the node to subscribe")
        for index, sweep in enumerate(sweeps, start=1):
            images.clear()
            lidar.publish(cloud_message(sweep, index * PERIOD_NS))
            rig.wait_for(lambda: len(images) == 2, "depth")
        rig.wait_for(lambda: int(rig.values()["completed"]) >= index, "the node's report")
        return DriveResult(
            image_pixels(images["image"]),
            image_pixels(images["confidence"]),
            rig.values()["backend"],
            float(rig.values()["pipeline_ms_p50"]),
        )
