"""Zeroes the smallest weights, or the smallest blocks of them."""

import numpy as np
from numpy.typing import NDArray

from neuro_perception.training.pruning.subject import Floats


def smallest(sizes: Floats, count: int) -> NDArray[np.bool_]:
    """Marks exactly so many. Selection finds the threshold in linear time."""
    flat = sizes.ravel()
    if count <= 0:
        return np.zeros(sizes.shape, bool)
    # Earlier steps leave many equal zeros, on which selection is slow.
    zeros = flat.size - np.count_nonzero(nonzero := flat > 0)
    threshold = 0
    if count > zeros:
        others = flat.compress(nonzero)
        others.partition(count - zeros - 1)
        threshold = others[count - zeros - 1]
    marks = flat < threshold
    marks[np.flatnonzero(flat == threshold)[: count - np.count_nonzero(marks)]] = True
    return marks.reshape(sizes.shape)


def zero_weights(weights: Floats, ratio: float, gain: Floats | float = 1.0) -> None:
    """In place. `weights` are (out, taps, in), and count for `gain` times their size."""
    sizes = np.abs(weights)
    sizes *= np.abs(np.reshape(gain, (-1, 1, 1))).astype(np.float32)
    weights *= ~smallest(sizes, round(ratio * sizes.size))


def zero_blocks(
    weights: Floats, ratio: float, block: tuple[int, int], gain: Floats | float = 1.0
) -> None:
    """The same for blocks of so many outputs and inputs of one tap, by their mean square."""
    sizes = block_sizes(weights * np.reshape(gain, (-1, 1, 1)).astype(np.float32), block)
    kept = ~smallest(sizes, round(ratio * sizes.size))
    for rows, marks in zip(_cut(weights, block[0]), kept, strict=True):
        rows *= marks.repeat(block[1], axis=1)[:, : weights.shape[2]]


def block_sizes(weights: Floats, block: tuple[int, int]) -> Floats:
    """Each block's mean square."""
    return np.array([_block_means(rows, block[1]) for rows in _cut(np.square(weights), block[0])])


def _cut(array: Floats, size: int) -> list[Floats]:
    return [array[start : start + size] for start in range(0, len(array), size)]


def _block_means(squares: Floats, size: int) -> Floats:
    starts = np.arange(0, squares.shape[2], size)
    sums: Floats = np.add.reduceat(squares.mean(axis=0), starts, axis=1)
    return np.asarray(sums / np.diff(starts, append=squares.shape[2]), np.float32)
