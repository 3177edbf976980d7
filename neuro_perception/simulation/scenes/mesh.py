"""Collects the triangles of a place, with a colour and a surface for each."""

import itertools
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Triangles = NDArray[Any]  # (N, 3 corners, 3 axes)

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0.0, 1.0))))
_QUADS = (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)
_BOX = np.array([corners for a, b, c, d in _QUADS for corners in ((a, b, c), (a, c, d))])


class Surface(IntEnum):
    """What a surface does to a laser, and how it is textured."""

    MATT = 0
    GROUND = 1
    LEAF = 2
    GLOSS = 3  # Dark paint, which often returns nothing.
    GLASS = 4  # A laser mostly passes through.


@dataclass
class Mesh:
    """Parts in one frame, with z up."""

    parts: list[tuple[Triangles, NDArray[Any], Surface]] = field(default_factory=list)

    def add(self, triangles: Triangles, colour: ArrayLike, surface: Surface = Surface.MATT) -> None:
        """A part of one colour, given as red, green and blue from 0 to 1."""
        self.parts.append((triangles.astype(np.float32), np.asarray(colour) * np.ones(3), surface))

    def place(self, thing: "Mesh", at: ArrayLike, yaw: float = 0.0, scale: float = 1.0) -> None:
        """A turned and scaled copy of another mesh."""
        cos, sin = scale * np.cos(yaw), scale * np.sin(yaw)
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, scale]], np.float32)
        shift = np.asarray(at, np.float32)
        for triangles, colour, surface in thing.parts:
            moved = (triangles.reshape(-1, 3) @ turn + shift).reshape(-1, 3, 3)
            self.parts.append((moved, colour, surface))


def box(base: ArrayLike, size: ArrayLike, top: tuple[float, float] = (1.0, 1.0)) -> Triangles:
    """Boxes that stand on the centres `base`. `top` shrinks their upper face along x and y."""
    corners = _CORNERS * np.where(_CORNERS[:, 2:] > 0, (*top, 1.0), 1.0)
    placed = np.reshape(base, (-1, 1, 3)) + corners * np.reshape(size, (-1, 1, 3))
    return np.reshape(placed[:, _BOX], (-1, 3, 3))


def sheet(grid: NDArray[Any]) -> Triangles:
    """The surface through rows x columns x 3 points."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


def rod(start: ArrayLike, end: ArrayLike, radius: float, sides: int = 6) -> Triangles:
    """A closed cylinder."""
    ends = np.array([start, start, end, end], float)
    across = np.linalg.svd(ends[2:3] - ends[:1])[2][1:]
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    circle = radius * np.c_[np.cos(angle), np.sin(angle)] @ across
    return sheet(ends[:, None] + np.array([0, 1, 1, 0])[:, None, None] * circle)


def blob(centre: ArrayLike, size: ArrayLike, squareness: float = 1.0) -> Triangles:
    """An ellipsoid; a `squareness` above 1 makes it a box with rounded edges."""
    up, around = np.meshgrid(np.linspace(0, np.pi, 9), np.linspace(0, 2 * np.pi, 13))
    ball = np.stack([np.sin(up) * np.cos(around), np.sin(up) * np.sin(around), np.cos(up)], -1)
    shape = np.sign(ball) * np.abs(ball.round(9)) ** (1 / squareness)
    return sheet(np.asarray(centre) + shape * np.asarray(size) / 2)


def leaves(centres: NDArray[Any], size: float, rng: np.random.Generator) -> Triangles:
    """One small triangle at each centre, facing any way."""
    return np.asarray(rng.normal(centres[:, None], size / 2, (len(centres), 3, 3)))
