"""The spacing of the returns, and which of them the camera cannot see."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import Image

_SAMPLES = 512
_MAX_REACH = 32
_SCATTERED_SUPPORT = 4  # Their gaps vary, so one median gap would leave holes in a wall.
_NEARER = np.float32(0.9)


def read_at(image: NDArray[Any], y: NDArray[Any], x: NDArray[Any]) -> NDArray[Any]:
    """Pixels of an image, with 0 for those outside it."""
    height, width = image.shape
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    values: NDArray[Any] = image[y.clip(0, height - 1), x.clip(0, width - 1)]
    return np.where(inside, values, image.dtype.type(0))


def measure_spacing(sparse: Image, max_gap: int) -> tuple[int, int, int]:
    """The `reach`, `ring_gap` and `support` of `FillReport`."""
    rows, columns = np.nonzero(sparse)
    step = len(rows) // _SAMPLES + 1
    y, x = rows[::step, None], columns[::step, None]

    def first_gaps(gaps: Iterable[int], look: Callable[[int], NDArray[Any]]) -> NDArray[Any]:
        found = np.zeros(len(y), int)
        for gap in gaps:
            found[(found == 0) & look(gap).any(axis=1)] = gap
        return np.sort(found[found > 0])

    def rows_between(band: NDArray[Any]) -> int:
        across = first_gaps(range(2, 255), lambda gap: read_at(sparse, y + gap, x + band))
        return int(across[len(across) // 2] if len(across) else 4)

    band = np.arange(-1, 2)
    along = first_gaps(range(1, 2 * _MAX_REACH), lambda gap: read_at(sparse, y + band, x + gap))
    short_step, long_step = (int(along[len(along) * n // 4] if len(along) else 2) for n in (1, 3))
    reach, gaps_of_support, is_scattered = long_step // 2 + 1, 1, long_step >= 2 * short_step
    # Scattered returns have no ring to close, and are widened no further than the next one below.
    while (rows_apart := rows_between(np.arange(-reach, reach + 1))) < reach and is_scattered:
        reach, gaps_of_support = reach * 3 // 4, _SCATTERED_SUPPORT
    return reach, min(rows_apart, max_gap), min(gaps_of_support * rows_apart, max_gap)


def find_hidden(sparse: Image, epipole: Image, reach: int, ring_gap: int) -> NDArray[np.bool_]:
    """Returns that parallax has moved onto, or past, a clearly nearer neighbour.

    `e` is how far the return has moved relative to the neighbour between the LiDAR's view and the
    camera's, and `d` is where it now lies from it. Where both sensors see one surface, the two
    keep their order, so `d` is longer than `e`.
    """
    y, x = np.nonzero(sparse)
    depth = sparse[y, x]
    toward_x = epipole[0] - x.astype(np.float32) * epipole[2]
    toward_y = epipole[1] - y.astype(np.float32) * epipole[2]
    hidden = np.zeros(sparse.shape, bool)
    rows = ring_gap // 2 + 1
    for dy in range(-rows, rows + 1):
        for dx in range(-reach, reach + 1):
            near = read_at(sparse, y - dy, x - dx)
            with np.errstate(all="ignore"):
                parallax = 1 / depth - 1 / near
                ex, ey = toward_x * parallax, toward_y * parallax
                ee, de = ex * ex + ey * ey, np.float32(dx) * ex + np.float32(dy) * ey
                crossed = (np.abs(de) < ee) & (np.float32(dx * dx + dy * dy) <= 2 * ee)
            hidden[y, x] |= (near > 0) & (near < _NEARER * depth) & crossed
    return hidden
