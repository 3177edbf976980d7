"""Events into a dense grid, differentiably, so that training can warp them."""

import itertools

import torch


def render_bilinear(
    position: torch.Tensor, on: torch.Tensor, shape: tuple[int, int, int]
) -> torch.Tensor:
    """Bins x polarities x rows x columns, from each event's bin, y and x as real numbers (N x 3).

    An event is shared among the eight voxels around it. What falls outside `shape` is lost.
    """
    bins, rows, columns = shape
    corner = position.detach().floor()
    fraction, limits = position - corner, position.new_tensor(shape)
    grid = position.new_zeros(bins * 2 * rows * columns)
    for steps in itertools.product((0, 1), repeat=3):
        step = position.new_tensor(steps)
        inside = ((corner + step >= 0) & (corner + step < limits)).all(dim=1)
        share = torch.where(step > 0, fraction[inside], 1 - fraction[inside]).prod(dim=1)
        time, y, x = (corner + step)[inside].long().T
        grid = grid.index_add(0, ((2 * time + on[inside].long()) * rows + y) * columns + x, share)
    return grid.reshape(bins, 2, rows, columns)
