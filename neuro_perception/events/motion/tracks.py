"""Joins groups of firing neurons into objects, and follows each under one id."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from neuro_perception.events.motion.field import Rows

Box = list[float]  # Left, top, right, bottom.
Shift = tuple[float, float]
MAX_TRACKS = 64
FAINT = 0.6  # Of the threshold, is enough for a part of a known thing.
_COAST_STEPS = 3  # For which a lost object is still reported,
_MEMORY_STEPS = 150  # and for which it keeps its id, if it was seen for long enough.
_DRIFT = 0.5  # Pixels a step, by which a lost object may have moved unseen,
_MAX_DRIFT = 30.0  # and in all.
MOVED_STEPS = 4  # For which a region's pattern has to change, unless neurons fire in it.
_SURE_DRIVE = 1.6  # A weaker group has to fire twice.
_OWN_DRIVE = 4.5  # So strong a group leaves a track that it shares with a stranger.
_KNOWN_STEPS = 6  # After which a track's speed is trusted over that of one step.
_WALKING_SHIFT, _WALKING_SHRINK = 1.8, 0.25
_SLACK = 4.0  # Pixels.


@dataclass
class Track:
    """In working pixels. `shift` is that of one step, against the background."""

    number: int
    box: Box
    shift: Shift
    drive: float
    seen: int = 1
    missed: int = 0
    moved: int = MOVED_STEPS  # Steps in which it was seen to move, and not just to flicker.
    has_shift: bool = True  # A region in which no neurons fire has none of its own.
    usual_size: Shift = 0.0, 0.0

    @property
    def centre(self) -> Shift:
        """Of the box."""
        return (self.box[0] + self.box[2]) / 2, (self.box[1] + self.box[3]) / 2

    def holds(self, point: Shift, slack: float = _SLACK) -> bool:
        """Within the box, or nearly."""
        return gap(self.box, [*point, *point]) <= slack

    @property
    def is_shown(self) -> bool:
        """It has fired enough, and lately."""
        is_real = (self.seen >= 2 or self.drive >= _SURE_DRIVE) and self.moved >= MOVED_STEPS
        coast = _COAST_STEPS * (1 if self.has_shift else 4)
        return is_real and self.missed <= min(self.seen // 3, coast)


def gap(a: Box, b: Box) -> float:
    """The distance between two boxes; 0 if they overlap."""
    return math.hypot(max(a[0] - b[2], b[0] - a[2], 0), max(a[1] - b[3], b[1] - a[3], 0))


def longer_side(box: Box) -> float:
    """Of a box."""
    return max(box[2] - box[0], box[3] - box[1])


def union(a: Box, b: Box) -> Box:
    """The box around both."""
    return [min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])]


def _move_alike(a: Track, b: Track, leeway: float = 1.0) -> bool:
    speed = max(math.hypot(*a.shift), math.hypot(*b.shift))
    return math.dist(a.shift, b.shift) <= leeway * (1.5 + 0.4 * speed)


def _belong_together(a: Track, b: Track) -> bool:
    """A plain object shows only its leading and its trailing edge."""
    is_near = gap(a.box, b.box) <= _SLACK + max(longer_side(a.box), longer_side(b.box))
    return is_near and _move_alike(a, b, leeway=0.5)


def _may_continue(track: Track, part: Track) -> bool:
    is_fresh = track.missed <= 1
    has_turned = track.missed > _COAST_STEPS and track.seen > 3 * _COAST_STEPS
    return (
        has_turned
        or _move_alike(track, part)
        or track.holds(part.centre, 0 if is_fresh else _SLACK)
    )


def _is_near(track: Track, part: Track) -> bool:
    drift = min(track.missed, 15) + _DRIFT * max(track.missed - 15, 0)
    return gap(track.box, part.box) <= _SLACK + min(drift, _MAX_DRIFT)


def _fits(track: Track, a: Box, b: Box) -> bool:
    """A thing's parts come and go within its usual size, while two things that part outgrow it."""
    width, height = (1.25 * side + 2 * _SLACK for side in track.usual_size)
    left, top, right, bottom = union(a, b)
    is_close = gap(a, b) <= 2 * (_SLACK + max(longer_side(a), longer_side(b)))
    return is_close and right - left <= width and bottom - top <= height


def _is_part(a: Track, b: Track) -> bool:
    return not gap(a.box, b.box) and (a.seen < 3 or a.missed > _COAST_STEPS or _move_alike(a, b))


def _are_known_apart(a: Track, b: Track, tracks: Sequence[Track]) -> bool:
    """Each lies in a track of its own, and those two have been going different ways."""
    known = [each for each in tracks if each.seen >= _KNOWN_STEPS and not each.missed]
    first, second = ([t for t in known if t.holds(each.centre)] for each in (a, b))
    pairs = list(itertools.product(first, second))
    return bool(pairs) and not any(_move_alike(*pair, leeway=0.4) for pair in pairs)


def joined(blobs: Rows, tracks: Sequence[Track] = ()) -> list[Track]:
    """Groups of neurons that reach `FAINT` of the threshold, as the things that they show.

    One that is under the threshold counts only as a part of something that moves like it.
    """
    parts = [Track(0, row[:4], (row[4], row[5]), FAINT * row[6]) for row in blobs]
    objects: list[Track] = []
    for part in sorted(parts, key=lambda each: -each.drive):
        alike = (each for each in objects if _belong_together(each, part))
        if whole := next((e for e in alike if not _are_known_apart(e, part, tracks)), None):
            whole.box = union(whole.box, part.box)
        elif part.drive >= 1 or any(t.is_shown and _belong_together(t, part) for t in tracks):
            objects.append(part)
    return objects


class Tracker:
    """Takes its ids from `numbers`."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self.tracks: list[Track] = []
        self._numbers = numbers

    def step(
        self, parts: list[Track], wholes: list[Track], background: Callable[[Shift], Shift]
    ) -> None:
        """`parts` may be pieces of things, unlike `wholes`. `background` gives a point's shift."""
        for track in self.tracks:
            dx, dy = (a + b for a, b in zip(track.shift, background(track.centre), strict=True))
            left, top, right, bottom = track.box
            track.box = [left + dx, top + dy, right + dx, bottom + dy]
            track.missed += 1
            if track.missed > _COAST_STEPS:  # It has probably stopped, and may turn back.
                track.shift = 0.5 * track.shift[0], 0.5 * track.shift[1]
        found: dict[int, Track] = {}
        for whole in wholes:
            self._give(whole, self._owner_of_whole(whole, found), found)
        for part in parts:
            self._give(part, self._owner_of_part(part, found), found)
        for track in self.tracks:
            if (part := found.get(track.number, track)) is not track:
                _update(track, part)
        self.tracks = [
            track
            for track in self.tracks
            if _is_remembered(track)
            # One that has lost its spikes to another was a part of it.
            and not (track.missed and any(_is_part(track, p) for p in found.values()))
        ]

    def wait(self, steps: int) -> None:
        """So many steps have passed in which nothing moved."""
        for track in self.tracks:
            track.missed += steps
            track.shift = 0.0, 0.0
        self.tracks = [track for track in self.tracks if _is_remembered(track)]

    def _owner_of_part(self, part: Track, found: dict[int, Track]) -> Track | None:
        near = [t for t in self.tracks if _is_near(t, part) and _may_continue(t, part)]
        if part.drive >= _OWN_DRIVE:
            near = [t for t in near if _belong_together(found.get(t.number, part), part)]
        return max(near, key=lambda t: (_move_alike(t, part), t.missed == 1, t.seen), default=None)

    def _owner_of_whole(self, whole: Track, found: dict[int, Track]) -> Track | None:
        near = [
            track
            for track in self.tracks
            if (
                _fits(track, found[track.number].box, whole.box)
                if track.number in found
                else _is_near(track, whole)
            )
        ]
        return max(
            near,
            key=lambda t: (t.moved >= MOVED_STEPS, t.seen / (1 + gap(t.box, whole.box))),
            default=None,
        )

    def _give(self, part: Track, owner: Track | None, found: dict[int, Track]) -> None:
        if owner:
            first = found.setdefault(owner.number, part)
            first.box = union(first.box, part.box)
        elif len(self.tracks) < MAX_TRACKS:
            part.number = next(self._numbers)
            self.tracks.append(part)
            found[part.number] = part


def _is_remembered(track: Track) -> bool:
    return track.missed <= min(3 * track.seen, _MEMORY_STEPS)


def _update(track: Track, part: Track) -> None:
    # A box grows at once but shrinks slowly, as an edge may fall silent for a while.
    shrink = 0.25 if part.has_shift or track.missed > _COAST_STEPS else 0.1
    if part.has_shift and math.hypot(*track.shift) < _WALKING_SHIFT and track.seen > _KNOWN_STEPS:
        shrink *= _WALKING_SHRINK  # For half of each stride, a foot alone may fire.
    before = track.centre
    track.box = [
        old + (new - old) * (0.8 if sign * (new - old) > 0 else shrink)
        for old, new, sign in zip(track.box, part.box, (-1, -1, 1, 1), strict=True)
    ]
    if part.has_shift:
        gain = max(1 / (track.seen + 1), 0.25 * min(track.missed, 3), 0.6 * (not track.has_shift))
        dx, dy = (
            old + gain * (new - old) for old, new in zip(track.shift, part.shift, strict=True)
        )
    else:  # What the box had to be moved by tells, but for leaps, which are parts that come and go.
        dx, dy = (
            0.98 * shift + 0.1 * min(max(new - old, -1), 1)
            for shift, old, new in zip(track.shift, before, track.centre, strict=True)
        )
    width, height = (
        usual + (side - usual) * (max(1 / track.seen, 0.01) if side > usual else 0.005)
        for usual, side in zip(
            track.usual_size,
            (track.box[2] - track.box[0], track.box[3] - track.box[1]),
            strict=True,
        )
    )
    track.usual_size = width, height
    track.shift = dx, dy
    track.has_shift = part.has_shift
    track.drive += 0.5 * (part.drive - track.drive)
    track.moved += part.moved
    track.seen += 1
    track.missed = 0
