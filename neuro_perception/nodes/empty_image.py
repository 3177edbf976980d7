"""Why a usable sweep gave an empty depth image."""

from neuro_perception.nodes.problems import Level, Problem
from neuro_perception.sensors.sweep import Sweep


def explain_empty_image(sweep: Sweep, camera_frame: str) -> Problem:
    points, returns = sweep.points, sweep.count_returns()
    if not len(points):
        cause = "the cloud is empty"
    elif not returns:
        cause = f"all {len(points):,} points are NaN, infinite or zero: is the LiDAR blocked?"
    else:
        cause = (
            f"none of {returns:,} returns is in view between min_depth and max_depth: "
            f"is the LiDAR covered, or {camera_frame!r} not an optical frame (z forward)?"
        )
    return Problem(Level.WARN, f"no point inside the image: {cause}")
