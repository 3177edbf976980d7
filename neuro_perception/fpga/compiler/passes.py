"""The passes that make a row of a layer, and how two planes of the output share them."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tile(NamedTuple):
    """What one plane of the input adds to one of the output.

    A plane is as many channels as there are lanes.
    """

    plane: int
    rows: tuple[int, ...]  # The rows of the window that it reads.
    filter_block: int
    weights: NDArray[np.int64]  # (in, out)
    paired: bool = False


class Pass(NamedTuple):
    """A tile whose weights are in the parameter memory."""

    plane: int
    rows: tuple[int, ...]
    filter_block: int
    matrix_block: int
    paired: bool  # It also adds to the next plane of the output.


def paired(planes: list[list[Tile]]) -> list[list[Tile]]:
    """With 8-bit weights, a plane's pass also does the next plane's pass over the same input.

    Each plane keeps one pass at least, since only one is finished at a time.
    """
    planes = [list(tiles) for tiles in planes]
    for own, following in pairwise(planes):
        for index, tile in enumerate(own):
            alike = (n for n, other in enumerate(following) if _source(other) == _source(tile))
            if len(following) > 1 and (found := next(alike, None)) is not None:
                weights = _in_one_word(tile.weights, following.pop(found).weights)
                own[index] = tile._replace(weights=weights, paired=True)
    return planes


def _source(tile: Tile) -> tuple[Any, ...]:
    return tile.plane, tile.rows, tile.filter_block


def _in_one_word(lower: NDArray[np.int64], upper: NDArray[np.int64]) -> NDArray[np.int64]:
    """The array extends the lower byte's sign, which borrows from the upper weight."""
    return (upper << 8) + lower
