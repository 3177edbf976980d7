"""Depth in colours, for people."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.stages import Image

NEAR_M, FAR_M = 1.0, 100.0
DEPTH_COLOURS = (
    (122, 4, 3),
    (240, 91, 18),
    (243, 200, 58),
    (90, 230, 120),
    (40, 170, 240),
    (55, 40, 140),
)
BACKGROUND = 24


def coloured_depth(depth: Image) -> Rgb:
    """From red at `NEAR_M` to blue at `FAR_M`, by the logarithm."""
    share = np.log(np.fmax(depth, NEAR_M) / NEAR_M) / np.float32(np.log(FAR_M / NEAR_M))
    return coloured(share, depth > 0, DEPTH_COLOURS)


def coloured(share: NDArray[Any], shown: NDArray[np.bool_], colours: tuple[Any, ...]) -> Rgb:
    codes = np.where(shown, 254 * share.clip(0, 1), 255).astype(np.uint8)
    return _table_of(colours).take(codes, axis=0)


@functools.lru_cache(maxsize=8)
def _table_of(colours: tuple[Any, ...]) -> Rgb:
    stops = np.linspace(0, 254, len(colours))
    table = np.transpose([np.interp(range(256), stops, each) for each in np.transpose(colours)])
    table[255] = BACKGROUND
    return np.ascontiguousarray(table, np.uint8)
