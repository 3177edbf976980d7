"""Lays things out as streets, woods and rooms, with a clear path along x through the origin."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from neuro_perception.simulation.scenes import things
from neuro_perception.simulation.scenes.mesh import Mesh, Surface, box, rod, sheet

PATH_M = 25.0  # Outdoors, the path is clear this far to either side of the origin.
_REACH_M = 110.0


class _Scatter:
    """Places copies of a few variants of each thing, which is far quicker than making each."""

    def __init__(self, rng: Generator) -> None:
        self.mesh, self._rng = Mesh(), rng
        self._variants: dict[tuple[object, int], Mesh] = {}

    def put(
        self, make: Callable[[Generator], Mesh], x: float, y: float, yaw: float | None = None
    ) -> None:
        key = make, int(self._rng.integers(6))
        if key not in self._variants:
            self._variants[key] = make(self._rng)
        turn = self._rng.uniform(0, 2 * np.pi) if yaw is None else yaw
        self.mesh.place(self._variants[key], (x, y, 0), turn, self._rng.uniform(0.9, 1.1))

    def strew(self, make: Callable[[Generator], Mesh], most: int, clear_m: float) -> None:
        """Up to `most`, thickest near the origin, and at least `clear_m` beside the path."""
        for x, y in self._rng.normal(0, (40, 22), (int(most * self._rng.random()), 2)):
            self.put(make, x, y + np.copysign(clear_m, y))

    def line(self, make: Callable[[Generator], Mesh], y: float, gap_m: float, yaw: float) -> None:
        """A row along x, with random gaps."""
        x = -0.7 * _REACH_M
        while (x := x + 4.8 + self._rng.exponential(gap_m)) < 0.7 * _REACH_M:
            self.put(make, x, y + self._rng.normal(0, 0.2), yaw + self._rng.normal(0, 0.05))


def _ground(mesh: Mesh, roughness_m: float, road_m: float, rng: Generator) -> None:
    steps = 3 * np.sinh(np.linspace(-4.8, 4.8, 121))
    x, y = np.meshgrid(steps, steps)
    wild = np.clip(np.abs(y) - road_m - 2, 0, 1)
    z = wild * rng.normal(0, roughness_m, x.shape) - 0.04
    colour = things.green(rng) if rng.random() < 0.7 else things.paint(rng)
    mesh.add(sheet(np.stack([x, y, z], axis=-1)), colour, Surface.GROUND)


def _road(mesh: Mesh, half_width: float, pavement: float, rng: Generator) -> None:
    x, y = np.meshgrid(np.arange(-180.0, 181, 2), np.linspace(-half_width, half_width, 7))
    camber = rng.uniform(0, 0.08) * (1 - (y / half_width) ** 2)
    mesh.add(sheet(np.stack([x, y, camber], axis=-1)), rng.uniform(0.15, 0.4), Surface.GROUND)
    dashes = [(at, 0, camber.max() + 0.01) for at in range(-90, 90, 9)]
    mesh.add(box(dashes, (3, 0.14, 0.001)), 0.85, Surface.GROUND)
    slabs = [(at, s * (half_width + pavement / 2), -0.1) for at in x[0, ::2] for s in (-1, 1)]
    size = 4, pavement, rng.uniform(0.12, 0.26)
    mesh.add(box(slabs, size), rng.uniform(0.3, 0.55), Surface.GROUND)


def _frontage(scatter: _Scatter, side: int, edge: float, rng: Generator) -> None:
    """Plots of land beside the road, each with a fence, a house, both or neither."""
    x, built, fenced, setback = -_REACH_M, rng.uniform(0.1, 1.2), rng.random(), rng.exponential(5)
    while x < _REACH_M:
        size = rng.uniform((8, 8, 3), (24, 14, 14))
        if rng.random() < built:
            y = side * (edge + size[1] / 2 + 0.5 + setback * rng.uniform(0.5, 1.5))
            at = x + size[0] / 2, y, 0
            scatter.mesh.place(things.building(size, rng), at, rng.normal(0, 0.06))
        if rng.random() < fenced and abs(x) < 70:
            fence = things.fence(rng)
            for along in np.arange(2, size[0], 4):
                scatter.mesh.place(fence, (x + along, side * (edge + 0.4), 0))
            for out in np.arange(2, 3 * setback * rng.random(), 4)[:4]:
                scatter.mesh.place(fence, (x, side * (edge + 0.4 + out), 0), np.pi / 2)
        x += size[0] + rng.choice([0, 3, 6, 14])


def _wires(mesh: Mesh, y: float, rng: Generator) -> None:
    height, span = rng.uniform((4.5, 20), (8, 35))
    for x in np.arange(-_REACH_M + rng.uniform(0, span), _REACH_M, span):
        parts = [rod((x, y, 0), (x, y, height + 0.4), 0.12)]
        for across in (-0.4, 0.4):
            sag = [(x + span * t, y + across, height - 3 * t * (1 - t)) for t in np.arange(5) / 4]
            parts += [rod(sag[i], sag[i + 1], 0.015, 3) for i in range(4)]
        mesh.add(np.concatenate(parts), 0.15)


def street(rng: Generator) -> Mesh:
    """Anything from a town centre to a country road."""
    scatter, half_width, pavement = _Scatter(rng), rng.uniform(3.6, 9), rng.uniform(0.8, 4)
    edge = half_width + pavement
    _ground(scatter.mesh, rng.uniform(0, 0.05), edge, rng)
    _road(scatter.mesh, half_width, pavement, rng)
    for side in (-1, 1):
        _frontage(scatter, side, edge, rng)
        is_across = half_width > 6.5 and rng.random() < 0.4
        parked = side * (half_width - 0.7 - is_across)
        scatter.line(things.vehicle, parked, rng.choice([1, 6, 40]), is_across * np.pi / 2)
        scatter.line(things.pole, side * (half_width + 0.4), rng.uniform(2, 20), 0)
        scatter.line(things.tree, side * (edge - 0.3), rng.choice([4, 15, 200]), 0)
        scatter.line(things.person, side * (edge - 0.7), rng.choice([4, 40]), 0)
        scatter.put(things.vehicle, side * rng.uniform(PATH_M + 6, 60), rng.normal(0, 1.5), 0)
        if rng.random() < 0.6:  # The road ends or bends.
            end = things.building(rng.uniform((20, 8, 5), (50, 14, 14)), rng)
            scatter.mesh.place(end, (side * rng.uniform(55, 100), 0, 0), rng.normal(1.57, 0.4))
        if rng.random() < 0.3:
            _wires(scatter.mesh, side * edge, rng)
    for make, most in ((things.tree, 70), (things.bush, 80), (things.weeds, 60)):
        scatter.strew(make, most, edge + 1)
    for make, most in ((things.vehicle, 30), (things.clutter, 50), (things.pole, 40)):
        scatter.strew(make, most, half_width + 0.5)
    return scatter.mesh


def wood(rng: Generator) -> Mesh:
    """A track through trees and scrub on rough ground."""
    scatter = _Scatter(rng)
    _ground(scatter.mesh, rng.uniform(0.02, 0.12), 0, rng)
    for make, most in ((things.tree, 80), (things.bush, 70), (things.weeds, 90)) * 2:
        scatter.strew(make, most, 3.5)
    for make, most in ((things.clutter, 30), (things.person, 10), (things.fence, 20)):
        scatter.strew(make, most, 2.5)
    return scatter.mesh


def room(rng: Generator) -> Mesh:
    """A furnished room of 3 to 12 m, with a doorway into the next. The origin is clear."""
    scatter, size = _Scatter(rng), rng.uniform((3, 3, 2.4), (12, 8, 3.6))
    mesh, (length, width, height) = scatter.mesh, size
    x, y = (size[:2] / 2 - 0.7) * rng.uniform(-1, 1, 2)
    mesh.add(box((x + 1.5, y, -0.01), (length + 3, width, height)), things.paint(rng))
    mesh.add(box((x + 1.5, y, 0), (length + 3, width, 0.001)), things.paint(rng), Surface.GROUND)
    door, wall = y + rng.uniform(-0.3, 0.3) * width, x + length / 2
    pieces = [(wall, door + side * (width / 2 + 0.45), 0) for side in (-1, 1)] + [(wall, door, 2)]
    mesh.add(box(pieces, (0.12, width, height)), things.paint(rng))
    kinds = (things.furniture,) * 6 + (things.clutter, things.person)
    for _ in range(int(length * width * rng.uniform(0.2, 0.6)) + 3):
        spot = (x + 1.5, y) + rng.uniform(-0.5, 0.5, 2) * (length + 3, width)
        if np.hypot(*spot) > 1.4:
            yaw = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.15)
            scatter.put(kinds[rng.integers(len(kinds))], spot[0], spot[1], yaw)
    for side in rng.choice([-1, 1], 5):  # Pictures: edges in the image that have no depth.
        hook = x + rng.uniform(-0.4, 0.4) * length, y + side * width / 2, rng.uniform(0.9, 1.5)
        mesh.add(box(hook, rng.uniform((0.3, 0.02, 0.3), (1.4, 0.05, 0.9))), things.paint(rng))
    return mesh
