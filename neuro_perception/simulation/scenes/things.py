"""Random things that stand on the origin: plants, vehicles, people, buildings and furniture."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuro_perception.simulation.scenes.mesh import Mesh, Surface, blob, box, leaves, rod

_BARK, _TYRE, _WINDOW = (0.25, 0.2, 0.15), 0.05, (0.08, 0.1, 0.13)


def paint(rng: Generator) -> NDArray[Any]:
    """A colour, more often dull than bright."""
    return np.clip(rng.uniform(0.08, 0.8) * (1 + rng.normal(0, 0.4, 3) * rng.random()), 0.02, 0.95)


def green(rng: Generator) -> NDArray[Any]:
    """A colour of foliage."""
    return rng.uniform((0.1, 0.2, 0.04), (0.3, 0.42, 0.14))


def _clumps(centres: NDArray[Any], spread: float, count: int, rng: Generator) -> NDArray[Any]:
    offsets: NDArray[Any] = rng.normal(0, spread, (count, 3)).clip(-2 * spread, 2 * spread)
    return np.asarray(centres[rng.integers(len(centres), size=count)] + offsets)


def tree(rng: Generator) -> Mesh:
    """A round or pointed crown of leafy clumps on a trunk and branches; some are nearly bare."""
    mesh, trunk, crown = Mesh(), rng.uniform(0.8, 4), rng.uniform(2.5, 9)
    radius, girth = crown * rng.uniform(0.25, 0.55), rng.uniform(0.06, 0.3)
    up, around = rng.random(45), rng.uniform(0, 2 * np.pi, 45)
    outline = 1 - up if rng.random() < 0.25 else np.sqrt(1 - (2 * up - 1) ** 2)
    out = radius * outline * rng.uniform(0.5, 1, 45)
    tips = np.c_[out * np.cos(around), out * np.sin(around), trunk + crown * up]
    wood = [rod((0, 0, -0.3), (*rng.normal(0, 0.15, 2), trunk + 0.6 * crown), girth)]
    wood += [rod((0, 0, 0.5 * (trunk + tip[2])), tip, girth / 4, 3) for tip in tips[:10]]
    mesh.add(np.concatenate(wood), _BARK)
    centres = _clumps(tips, radius * rng.uniform(0.1, 0.2), rng.choice([700, 2000, 3500]), rng)
    mesh.add(leaves(centres, rng.uniform(0.1, 0.22) * radius**0.5, rng), green(rng), Surface.LEAF)
    return mesh


def bush(rng: Generator) -> Mesh:
    """Leaves around a core that stops most beams."""
    mesh, size, colour = Mesh(), rng.uniform((1, 1, 0.7), (3.5, 3, 3)), green(rng)
    ways = rng.normal(size=(30, 3))
    tips = ways / np.linalg.norm(ways, axis=1, keepdims=True) * size / 2 + (0, 0, 0.4 * size[2])
    centres = _clumps(tips, 0.09 * size.mean(), 1400, rng)
    mesh.add(leaves(centres, rng.uniform(0.08, 0.17), rng), colour, Surface.LEAF)
    if rng.random() < 0.7:
        mesh.add(blob((0, 0, 0.4 * size[2]), 0.75 * size), colour / 2, Surface.LEAF)
    return mesh


def weeds(rng: Generator) -> Mesh:
    """A patch of tall grass."""
    mesh, feet = Mesh(), np.c_[rng.normal(0, 1.0, (500, 2)), np.zeros(500)]
    blades = feet[:, None] + rng.normal(0, 0.04, (500, 3, 3))
    blades[:, 2, 2] += rng.uniform(0.15, 0.9) * rng.random(500)
    mesh.add(blades, green(rng), Surface.LEAF)
    return mesh


def fence(rng: Generator) -> Mesh:
    """Four metres along x of a hedge, a wall, a guard rail or railings."""
    mesh, height, kind = Mesh(), rng.uniform(0.7, 2.1), rng.random()
    if kind < 0.35:
        size, colour = np.array([4, rng.uniform(0.5, 1.2), height]), green(rng)
        mesh.add(box((0, 0, 0), size - (0, 0.25, 0.15)), colour / 2, Surface.LEAF)
        centres = (rng.random((1500, 3)) - (0.5, 0.5, 0)) * size
        mesh.add(leaves(centres, 0.11, rng), colour, Surface.LEAF)
    elif kind < 0.55:
        mesh.add(box((0, 0, -0.2), (4, 0.25, height)), paint(rng))
    else:
        pitch, width = rng.choice([0.12, 0.2, 0.4, 2.0]), rng.uniform(0.015, 0.08)
        posts = box([(x, 0, 0) for x in np.arange(-2, 2, pitch)], (width, 0.04, height))
        rails = box([(0, 0, 0.3 * height), (0, 0, 0.85 * height)], (4, 0.04, 0.05 + pitch / 12))
        mesh.add(np.concatenate([posts, rails]), paint(rng))
    return mesh


def vehicle(rng: Generator) -> Mesh:
    """A car with glass and seats, or now and then a van or a lorry, along x."""
    mesh, colour = Mesh(), paint(rng)
    length, width, height = rng.uniform((3.6, 1.6, 1.35), (4.9, 1.9, 1.8))
    surface = Surface.GLOSS if colour.mean() < 0.35 else Surface.MATT
    if rng.random() < 0.15:
        length, width, height = rng.uniform((4.8, 1.9, 2.0), (8, 2.5, 3.4))
        mesh.add(blob((-0.5, 0, height / 2 + 0.15), (length - 1, width, height - 0.3), 6), colour)
    else:
        cabin, back = np.array([0.68 * length, 0.92 * width, height - 0.9]), -0.08 * length
        floor = np.array([back, 0, 0.87])
        mesh.add(box(floor, cabin, (0.62, 0.8)), _WINDOW, Surface.GLASS)
        frame = [box((back, 0, height - 0.05), cabin * (0.64, 0.82, 0.1))]
        for x in (-0.5, 0.0, 0.5):
            for y in (-0.5, 0.5):
                foot, top = cabin * (x, y, 0), cabin * (0.62 * x, 0.8 * y, 1)
                frame.append(rod(foot + floor, top + floor, 0.06, 4))
        mesh.add(np.concatenate(frame), colour, surface)
        mesh.add(box([(back, -0.38, 0.8), (back, 0.38, 0.8)], (0.2, 0.45, 0.45), (1, 0.5)), 0.1)
    mesh.add(blob((0, 0, 0.58), (length, width, 0.75), rng.uniform(2, 4)), colour, surface)
    for x in (-0.31 * length, 0.31 * length):
        for y in (-width / 2, width / 2 - 0.2):
            mesh.add(rod((x, y, 0.31), (x, y + 0.2, 0.31), 0.31, 10), _TYRE)
    return mesh


def person(rng: Generator) -> Mesh:
    """Someone in mid-stride, perhaps with a bicycle."""
    mesh, stride, shirt = Mesh(), rng.uniform(0, 0.35), paint(rng)
    mesh.add(blob((0, 0, 1.63), (0.2, 0.18, 0.25)), np.array([0.7, 0.5, 0.4]) * rng.uniform(0.3, 1))
    mesh.add(blob((0, 0, 1.18), (0.27, 0.42, 0.7), 1.6), shirt)
    legs = [rod((0, 0.1 * s, 0.9), (stride * s, 0.1 * s, 0), 0.08) for s in (-1, 1)]
    arms = [rod((0, 0.24 * s, 1.45), (-stride * s, 0.28 * s, 0.85), 0.05) for s in (-1, 1)]
    mesh.add(np.concatenate(legs), paint(rng))
    mesh.add(np.concatenate(arms), shirt)
    if rng.random() < 0.3:
        angle = np.linspace(0, 2 * np.pi, 9)
        rim = np.c_[0.34 * np.cos(angle), np.full(9, 0.4), 0.34 + 0.34 * np.sin(angle)]
        for hub in ((-0.55, 0, 0), (0.55, 0, 0)):
            tubes = [rod(rim[i] + hub, rim[i + 1] + hub, 0.025, 3) for i in range(8)]
            mesh.add(np.concatenate([*tubes, rod(rim[2] + hub, (0, 0.4, 0.9), 0.03, 3)]), _TYRE)
    return mesh


def pole(rng: Generator) -> Mesh:
    """A bollard, a sign or a street lamp."""
    mesh, height = Mesh(), rng.choice([1.0, 2.6, 3.2, 7.0]) * rng.uniform(0.85, 1.15)
    mesh.add(rod((0, 0, -0.2), (0, 0, height), rng.uniform(0.03, 0.05 + height / 70)), paint(rng))
    if height > 5:
        mesh.add(rod((0, 0, height), (0, 1.8, height + 0.3), 0.06), 0.4)
    elif height > 2:
        size = rng.uniform((0.03, 0.3, 0.3), (0.2, 1.1, 0.9))
        mesh.add(box((0.06, 0, height - size[2]), size), rng.random(3))
    return mesh


def clutter(rng: Generator) -> Mesh:
    """A bin, a crate, a barrel or a boulder."""
    mesh, size = Mesh(), rng.uniform(0.3, 1.4, 3)
    is_round = rng.random() < 0.4
    mesh.add(blob(size * (0, 0, 0.45), size, 2) if is_round else box((0, 0, 0), size), paint(rng))
    return mesh


def building(size: NDArray[Any], rng: Generator) -> Mesh:
    """Walls with set-back windows, a roof with eaves, and perhaps balconies."""
    mesh, wall, (length, depth, height) = Mesh(), paint(rng), size
    recess, sill, pier = rng.uniform((0.05, 1.1, 0.8), (0.3, 1.9, 2.2))
    mesh.add(box((0, 0, -1), size - (2 * recess, 2 * recess, -1)), _WINDOW, Surface.GLOSS)
    floors = [(0, 0, z) for z in np.arange(-0.6, height - sill, 3.0)] + [(0, 0, height - sill)]
    along, across = (np.linspace(pier - s, s - pier, int(s / 2.8) + 2) / 2 for s in size[:2])
    walls = [
        box(floors, (length, depth, sill)),
        box(np.outer(along, (1, 0, 0)), (pier, depth + 0.01, height)),
        box(np.outer(across, (0, 1, 0)), (length + 0.01, pier, height)),
    ]
    if rng.random() < 0.3:
        spots = [(rng.choice(along), 0, z) for z in np.arange(2.7, height - 2, 3.0)]
        walls.append(box(spots, (3, depth + 2.4, 1)))
    mesh.add(np.concatenate(walls), wall)
    roof = length + 0.8, depth + 0.8, rng.choice([0.3, 0.4 * depth])
    mesh.add(box((0, 0, height), roof, (rng.choice([1, 0.5]), 0.02)), paint(rng) / 2)
    return mesh


def furniture(rng: Generator) -> Mesh:
    """A table, a chair, a sofa or shelves with things on them."""
    mesh, kind = Mesh(), rng.integers(4)
    sizes = (1.4, 0.8, 0.75), (0.45, 0.45, 0.45), (1.9, 0.85, 0.42), (1.1, 0.35, 1.8)
    length, depth, height = sizes[kind] * rng.uniform(0.8, 1.25, 3)
    feet = [(0.45 * length * x, 0.45 * depth * y, 0) for x in (-1, 1) for y in (-1, 1)]
    levels = np.arange(0.1, height, 0.4) if kind == 3 else np.array([height])
    parts = [
        box(feet, (0.04, 0.04, height)),
        box(np.outer(levels, (0, 0, 1)), (length, depth, 0.04)),
    ]
    if kind in (1, 2):
        parts.append(box((0, 0.45 * depth, height), (length, 0.15 * depth, 0.45)))
    if kind == 2:
        parts.append(blob((0, 0, 0.3), (length, depth, 0.5), 4))
    mesh.add(np.concatenate(parts), paint(rng))
    for level in np.repeat(levels, 2 * (kind in (0, 3))):
        spot = rng.uniform(-0.4, 0.4) * length, 0, level
        mesh.add(box(spot, rng.uniform(0.08, 0.35, 3)), paint(rng))
    return mesh
