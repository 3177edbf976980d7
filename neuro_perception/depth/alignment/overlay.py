"""A picture by which a person can judge the calibration."""

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.match import Match
from neuro_perception.depth.alignment.verdict import Alignment, Sample

_RANGES_M = 2.0, 6.0, 15.0, 50.0
_COLOURS = (255, 40, 40), (255, 230, 0), (0, 255, 90), (0, 200, 255)


def draw_overlay(sample: Sample, mend: Alignment | None = None) -> NDArray[np.uint8]:
    """The frame's image in grey under the LiDAR's edges, from red when near to blue when far."""
    if mend and mend.status == "misaligned":
        pose = mend.correction @ sample.lidar_to_camera
        return draw_match(Match(sample.evidence, pose, mend.camera))
    return draw_match(sample.match)


def draw_match(match: Match) -> NDArray[np.uint8]:
    """The same, under any calibration."""
    picture = np.repeat(match.frame.picture[..., None], 3, axis=2)
    height, width = picture.shape[:2]
    points = match.edges.points[~match.edges.is_signed]
    u, v = match.pixels(points)
    is_inside = (u >= 0) & (u < width - 1) & (v >= 0) & (v < height - 1)
    ranges = np.linalg.norm(points[is_inside], axis=1)
    colours = np.stack([np.interp(ranges, _RANGES_M, c) for c in np.transpose(_COLOURS)], axis=1)
    for down, right in np.ndindex(2, 2):
        picture[v[is_inside].astype(int) + down, u[is_inside].astype(int) + right] = colours
    return picture
