"""People as capsules: a jointed hand on an arm, a standing body, and a walker.

Lengths are metres in the picture's plane: x to the right and y down.
"""

from dataclasses import dataclass

import numpy as np

from neuro_perception.simulation.event_camera import Floats

# Of the four fingers and the thumb, in hand lengths: the knuckle across and along the hand, the
# finger's length, and its angle from the hand's axis when spread.
_FINGERS = np.array(
    [
        [-0.17, 0.47, 0.36, -0.45],
        [-0.06, 0.52, 0.44, -0.17],
        [0.05, 0.54, 0.47, 0.02],
        [0.16, 0.52, 0.43, 0.24],
        [0.15, 0.14, 0.46, 0.55],
    ]
)
_PHALANGES = np.array([0.45, 0.3, 0.25])
_FULL_CURL = np.array([1.3, 2.9, 3.8])  # Each bone's angle from the palm, in a fist.


@dataclass(frozen=True, eq=False)
class ArmPose:
    """An arm over time. Each field has a value for every frame; angles are radians."""

    x: Floats  # The wrist, from where it is when the hand is raised.
    y: Floats
    nearness: Floats  # The hand's growth as it nears the camera.
    bend: Floats  # At the wrist, clockwise in the picture.
    turn: Floats  # About the hand's own axis.
    curl: Floats  # 0 for an open hand and 1 for a fist.


def capsule(
    start: Floats, end: Floats, radii: tuple[Floats | float, Floats | float], look: Floats
) -> Floats:
    """Rows of `np_capsule`, from points of shape (frames, 2)."""
    rows = np.empty((len(start), 9))
    rows[:, :2], rows[:, 2], rows[:, 3:5], rows[:, 5] = start, radii[0], end, radii[1]
    rows[:, 6:] = look
    return rows


def random_look(rng: np.random.Generator, pattern: float) -> Floats:
    """Brightness against a background of 0, shading, and the depth of a pattern."""
    level = rng.choice([-1, 1]) * rng.uniform(0.45, 1.4)
    rim = rng.uniform(0, 0.45)
    return np.array([level + rim / 2, rim, rng.uniform(0, pattern)])


def gesturer(pose: ArmPose, rng: np.random.Generator, with_body: bool) -> tuple[Floats, Floats]:
    """A random person's capsules, and the middle of their hand, around the raised wrist."""
    side, length = rng.choice([-1, 1]), rng.uniform(0.16, 0.205)
    skin, shirt = random_look(rng, 0.12), random_look(rng, 0.4)
    shirt *= rng.uniform(0.1, 1.3)
    sleeve = shirt if rng.random() < 0.5 else skin
    wrist = np.stack([pose.x, pose.y], axis=1)
    lean = rng.normal(0, 0.25)
    elbow = rng.uniform(0.17, 0.27) * np.array([-np.sin(lean), np.cos(lean)])
    shoulder = elbow + np.array([-side * rng.uniform(0.05, 0.24), -rng.uniform(0.1, 0.24)])
    # The elbow trails the wrist, and is dragged along once the forearm is at full stretch.
    forearm = wrist - (elbow + rng.uniform(0.1, 0.7) * wrist)
    reach = np.hypot(*forearm.T)[:, None]
    forearm *= np.minimum(0.28 / (reach + 1e-6), 1)
    elbows, shoulders = wrist - forearm, shoulder + rng.uniform(0, 0.08) * wrist
    heading = np.unwrap(np.arctan2(forearm[:, 0], -forearm[:, 1]))
    angle = rng.uniform(0.4, 1) * heading + pose.bend + rng.normal(0, 0.15)
    girth = length * rng.uniform(0.85, 1.2)
    parts = _standing(shoulders, -side, shirt, skin, rng) if with_body else []
    if with_body or rng.random() < 0.5:
        parts.append(capsule(shoulders, elbows, (0.28 * girth, 0.23 * girth), shirt))
    parts.append(capsule(elbows, wrist, (0.23 * girth, 0.15 * girth * pose.nearness), sleeve))
    parts += jointed_hand(wrist, angle, pose, side, length * pose.nearness, skin, rng)
    middle = wrist + length / 2 * np.stack([np.sin(angle), -np.cos(angle)], axis=1)
    return np.stack(parts, axis=1), middle


def jointed_hand(
    wrist: Floats,
    angle: Floats,
    pose: ArmPose,
    side: int,
    length: Floats,
    skin: Floats,
    rng: np.random.Generator,
    foreshortening: Floats | float = 1.0,
) -> list[Floats]:
    """A palm and 15 finger bones. Of `pose` it takes the turn and the curl."""
    along = np.stack([np.sin(angle), -np.cos(angle)], axis=1) * (foreshortening * length)[:, None]
    across = side * np.stack([np.cos(angle), np.sin(angle)], axis=1) * length[:, None]
    tip_forward, width = rng.uniform(-0.2, 0.6), rng.uniform(0.88, 1.15)
    cos_turn, sin_turn = np.cos(pose.turn), np.sin(pose.turn)

    def placed(point: Floats) -> Floats:
        """From across, along and out of the palm."""
        u = point[..., 0] * width * cos_turn + point[..., 2] * sin_turn
        v = point[..., 1] * np.cos(tip_forward) - point[..., 2] * np.sin(tip_forward)
        return np.asarray(wrist + u[:, None] * across + v[..., None] * along)

    flat = skin * [1, 0.3, 1]
    parts = [
        capsule(
            placed(np.array([0.6 * x, 0.1, 0])),
            placed(np.array([x, 0.44, 0])),
            (0.11 * length, 0.1 * length),
            flat,
        )
        for x in (-0.12, 0.0, 0.12)
    ]
    spread, radius = rng.uniform(0, 1), rng.uniform(0.045, 0.06) * length
    for index, (x, y, size, splay) in enumerate(_FINGERS * rng.normal(1, 0.04, _FINGERS.shape)):
        is_thumb = index == 4
        point = np.tile([x, y, 0.0], (len(wrist), 1))
        curl = np.clip(pose.curl + rng.uniform(0, 0.1), 0, 1)
        direction = splay * spread * (1 - curl) + is_thumb * (0.35 - 0.9 * curl)
        for share, full in zip(_PHALANGES, _FULL_CURL, strict=True):
            lift = curl * full * (0.35 if is_thumb else 1)
            bone = np.sin(direction) * np.cos(lift), np.cos(direction) * np.cos(lift), np.sin(lift)
            start, point = point, point + size * share * np.stack(bone, axis=1)
            thick = radius * (1.2 if is_thumb else 1)
            parts.append(capsule(placed(start), placed(point), (thick, 0.92 * thick), skin))
    return parts


def _standing(
    shoulder: Floats, inward: int, shirt: Floats, skin: Floats, rng: np.random.Generator
) -> list[Floats]:
    neck, trousers = shoulder + np.array([0.19 * inward, 0]), random_look(rng, 0.2)

    def limb(x0: float, y0: float, x1: float, y1: float, radius: float, look: Floats) -> Floats:
        start, end = neck + np.array([x0, y0]), neck + np.array([x1, y1])
        return capsule(start, end, (radius, 0.85 * radius), look)

    return [
        *(limb(x, 0.55, 1.3 * x, 1.35, 0.075, trousers) for x in (-0.09, 0.09)),
        limb(0, 0.12, 0, 0.45, rng.uniform(0.15, 0.2), shirt),
        limb(0.2 * inward, 0.03, 0.26 * inward, 0.62, 0.048, shirt),
        limb(0, -0.21, 0, -0.15, 0.085, skin),
    ]


def walker(t: Floats, rng: np.random.Generator) -> Floats:
    """Someone who strolls or jogs, at any angle to the view. Their hip passes 0 at time 0."""
    pace, sideways = rng.uniform(0.6, 2.2), rng.choice([-1, 1]) * np.cos(rng.uniform(0, 1.45))
    phase = 2 * np.pi * (0.55 + 0.28 * pace) * t + rng.uniform(0, 7)
    stride, breadth = 0.2 + 0.16 * pace, np.sqrt(1 - sideways**2)
    skin, shirt, trousers = (random_look(rng, pattern) for pattern in (0.1, 0.4, 0.2))
    hip = np.stack([pace * sideways * t + 0.02 * np.sin(phase), 0.02 * np.cos(2 * phase)], axis=1)
    neck = hip + np.array([0.04 * sideways, -0.52])

    def bone(start: Floats, length: float, swing: Floats) -> Floats:
        return np.asarray(start + length * np.stack([sideways * np.sin(swing), np.cos(swing)], 1))

    parts = [capsule(neck + np.array([0, 0.1]), hip, (0.17, 0.14), shirt)]
    parts.append(capsule(neck - [0, 0.22], neck - [0, 0.16], (0.085, 0.075), skin))
    arm_swing, crook = rng.uniform(0.2, 1.2), rng.uniform(0.1, 1.2)
    for sign in (-1, 1):
        swing, out = sign * stride * np.sin(phase), np.array([sign * breadth, 0])
        knee = bone(hip + 0.09 * out, 0.44, swing)
        foot = bone(knee, 0.45, swing - 1.6 * stride * np.maximum(sign * np.cos(phase), 0))
        elbow = bone(neck + 0.2 * out, 0.3, -arm_swing * swing)
        wrist = bone(elbow, 0.26, crook - 1.3 * arm_swing * swing)
        parts += [
            capsule(hip + 0.09 * out, knee, (0.085, 0.06), trousers),
            capsule(knee, foot, (0.06, 0.045), trousers),
            capsule(neck + 0.2 * out, elbow, (0.05, 0.042), shirt),
            capsule(elbow, wrist, (0.042, 0.03), shirt),
            capsule(wrist, wrist + 0.4 * (wrist - elbow), (0.035, 0.04), skin),
        ]
    return np.stack(parts, axis=1)
