"""Follows the ground outwards from the vehicle, with no height or plane given."""

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import Image

RING_M = 0.5
MAX_SLOPE = 0.2
_SECTORS = 180
_MAX_RISE_M = 0.6  # Across a stretch that is not seen. More would take a car's bonnet for a road.


def ground_under(distance: Image, azimuth: Image, z: Image) -> Image:
    """The ground's z at each point, or minus infinity if no level ground is in view."""
    sector = ((azimuth + np.pi) * (_SECTORS / (2 * np.pi))).astype(np.intp) % _SECTORS
    ring = (distance / RING_M).astype(np.intp)
    lowest = np.full((ring.max(initial=2) + 1, _SECTORS), np.inf, np.float32)
    np.minimum.at(lowest.reshape(-1), ring * _SECTORS + sector, z)
    lowest[np.isinf(lowest)] = np.nan
    if (start := _nearest_level(lowest)) is None:
        return np.full_like(z, -np.inf)
    ground = np.empty_like(lowest)
    height, seen_at = np.full(_SECTORS, start[0], np.float32), np.full(_SECTORS, start[1])
    for index, low in enumerate(lowest):
        reach = MAX_SLOPE * RING_M * np.maximum(np.abs(index - seen_at), 1)
        goes_on = (-reach <= low - height) & (low - height <= np.minimum(reach, _MAX_RISE_M))
        height[goes_on], seen_at[goes_on] = low[goes_on], index
        ground[index] = height
    return ground[ring, sector]


def _nearest_level(lowest: NDArray[np.float32]) -> tuple[float, int] | None:
    """The height and ring at which sectors first have three level rings in a row."""
    is_gentle = np.abs(np.diff(lowest, axis=0)) <= MAX_SLOPE * RING_M
    is_level = is_gentle[:-1] & is_gentle[1:]
    if not len(sectors := np.flatnonzero(is_level.any(axis=0))):
        return None
    rings = is_level[:, sectors].argmax(axis=0)
    heights = lowest[rings, sectors]
    chosen = np.argsort(heights)[len(heights) // 4]  # Roofs and tables are level too, and higher.
    return float(heights[chosen]), int(rings[chosen])
