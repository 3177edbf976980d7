"""`sensor_msgs/LaserScan` from an array."""

import array
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def scan_fields(ranges: NDArray[np.float32], max_range: float) -> dict[str, Any]:
    """The attributes, but for the header, of beams that go all round from straight behind."""
    step = 2 * math.pi / len(ranges)
    return {
        "angle_min": -math.pi,
        "angle_max": math.pi - step,
        "angle_increment": step,
        "range_max": max_range,
        "ranges": array.array("f", ranges.tobytes()),
    }
