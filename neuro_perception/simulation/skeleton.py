"""A person in three dimensions, from 20 joints in the Kinect's order, drawn as capsules.

Lengths are metres: x to the right, y down, and z away from the camera.
"""

from dataclasses import dataclass

import numpy as np

from neuro_perception.simulation.event_camera import Floats
from neuro_perception.simulation.people import ArmPose, capsule, jointed_hand, random_look

HEAD, NECK, SPINE, PELVIS = range(4)
ARMS = 4, 8  # Each is followed by its elbow, wrist and hand. The first is on the picture's left.
LEGS = 12, 16  # Each is followed by its knee, ankle and foot.


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A person over time."""

    joints: Floats  # (frames, 20, 3)
    curl: Floats  # (frames, 2): of each hand, 0 when open and 1 for a fist.
    turn: Floats  # (frames, 2): of each hand about its own axis.


def unit(vectors: Floats) -> Floats:
    """Of length 1 along the last axis."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def two_bones(reach: Floats, length: float, towards: Floats) -> tuple[Floats, Floats]:
    """The middle joint and the end of a limb, from its root. It bends `towards` a direction."""
    distance = np.linalg.norm(reach, axis=1, keepdims=True)
    distance = distance / (1 + (distance / length) ** 12) ** (1 / 12)  # It never quite locks.
    along = unit(reach)
    aside = unit(towards - along * (along * towards).sum(axis=1, keepdims=True))
    middle = along * distance / 2 + aside * np.sqrt(length**2 - distance**2) / 2
    return middle, along * distance


def projected(points: Floats, distance: float) -> tuple[Floats, Floats]:
    """Where points are in the plane z = 0 for a camera so far before it, and how much they grow."""
    growth = distance / np.maximum(distance + points[..., 2], 0.3)
    return points[..., :2] * growth[..., None], growth


def dressed(person: Skeleton, distance: float, rng: np.random.Generator) -> Floats:
    """The capsules of someone of random build and clothes, in the plane z = 0."""
    points, growth = projected(person.joints, distance)
    skin, shirt, trousers = (random_look(rng, pattern) for pattern in (0.1, 0.3, 0.2))
    shirt *= rng.uniform(0.1, 1.3)
    if abs(shirt[0] - skin[0]) < 0.35:  # Or the hand would vanish before the chest.
        shirt[0] = skin[0] - np.sign(skin[0]) * rng.uniform(0.35, 1.2)
    upper = shirt + np.array([rng.normal(0, 0.2), 0, 0])
    sleeve = upper if rng.random() < 0.45 else skin
    build = rng.uniform(0.85, 1.2)

    def bone(start: int, end: int, first: float, last: float, look: Floats) -> Floats:
        radii = build * first * growth[:, start], build * last * growth[:, end]
        return capsule(points[:, start], points[:, end], radii, look)

    parts = []
    for hip in LEGS:
        parts.append(bone(hip, hip + 1, 0.085, 0.06, trousers))
        parts.append(bone(hip + 1, hip + 2, 0.06, 0.045, trousers))
        parts.append(bone(hip + 2, hip + 3, 0.04, 0.04, random_look(rng, 0)))
    chest = 0.7 * points[:, NECK] + 0.3 * points[:, SPINE] + 0.1 * (points[:, 3] - points[:, 1])
    radii = 0.16 * build * growth[:, NECK], 0.14 * build * growth[:, PELVIS]
    parts.append(capsule(chest, points[:, PELVIS], radii, shirt))
    parts.append(bone(*ARMS, 0.05, 0.05, shirt))
    parts.append(bone(HEAD, NECK, 0.05, 0.045, skin))
    parts.append(bone(HEAD, HEAD, 0.095, 0.095, skin if rng.random() < 0.6 else trousers))
    arms = []
    for index, shoulder in enumerate(ARMS):
        elbow, wrist, hand = range(shoulder + 1, shoulder + 4)
        arm = [bone(shoulder, elbow, 0.05, 0.042, upper), bone(elbow, wrist, 0.042, 0.028, sleeve)]
        pointing = unit(person.joints[:, hand] - person.joints[:, wrist])
        angle = np.arctan2(pointing[:, 0], -pointing[:, 1])
        seen = np.hypot(pointing[:, 0], pointing[:, 1]).clip(0.35, 1)
        still = np.zeros(len(points))
        pose = ArmPose(still, still, still, still, person.turn[:, index], person.curl[:, index])
        length = rng.uniform(0.16, 0.205) * growth[:, wrist]
        arm += jointed_hand(points[:, wrist], angle, pose, 1 - 2 * index, length, skin, rng, seen)
        arms.append((-person.joints[:, wrist, 2].min(), index, arm))
    return np.stack(parts + [part for *_, arm in sorted(arms) for part in arm], axis=1)
