"""Version 2's savings: tiles that the fill already has right, and the rows of the sky."""

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import PIXELS_PER_CELL, Codes

FLAT_CONFIDENCE = np.float32(0.997)  # Measured: the share of flat pixels that are within 10%.
_TILE_CELLS = 4  # A tile is one row of so many cells.
# The most contrast that is flat: to a farther ring above, to a nearer one, and across the image.
_RISE, _FALL, _ACROSS = 64, 52, 44
_DISTANCE = 32  # From this distance feature on, two steps of it take one off each limit.
_MARGIN = 2  # Rows of cells


def repeat_sky(features: Codes, head_rows: range) -> Codes:
    """Rows that are far from any valid pixel repeat the last that is not."""
    rows = np.arange(len(features)).clip(head_rows.start - _MARGIN, head_rows.stop + _MARGIN - 1)
    return features.take(rows, axis=0)


def flat_pixels(features: Codes) -> NDArray[np.bool_]:
    """Those of the tiles with no rough cell in them or next to them."""
    rows, columns, _ = features.shape
    step, _, across, _, _, up, down, _ = features.reshape(rows, columns, 4, -1).astype(int).T
    excess = np.maximum(np.maximum(step - _RISE, -_FALL - step), np.abs(across) - _ACROSS)
    slack = np.maximum(np.maximum(up, down) - _DISTANCE, 0) // 2
    rough = np.pad((excess + slack > 0).any(axis=0).T, [(1, 1), (1, 1 + -columns % _TILE_CELLS)])
    around = np.lib.stride_tricks.sliding_window_view(rough, (3, _TILE_CELLS + 2))
    flat = ~np.asarray(around[:, ::_TILE_CELLS].any(axis=(2, 3)), np.bool_)
    return flat.repeat(PIXELS_PER_CELL, axis=0).repeat(_TILE_CELLS * PIXELS_PER_CELL, axis=1)
