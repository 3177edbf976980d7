"""Joins groups of firing neurons into objects, and follows each under one id."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Box = list[float]  # Left, top, right, bottom.
Shift = tuple[float, float]
MAX_TRACKS = 64
_COAST_STEPS = 3  # For which a lost object is still reported,
_MEMORY_STEPS = 15  # and for which it keeps its id.
_SURE_DRIVE = 1.6  # A weaker group has to fire twice.
_OWN_DRIVE = 4.5  # So strong a group leaves a track that it shares with a stranger.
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

    @property
    def centre(self) -> Shift:
        """Of the box."""
        return (self.box[0] + self.box[2]) / 2, (self.box[1] + self.box[3]) / 2

    def holds(self, point: Shift, slack: float = _SLACK) -> bool:
        """Within the box, or nearly."""
        return _gap(self.box, [*point, *point]) <= slack

    @property
    def is_shown(self) -> bool:
        """It has fired enough, and lately."""
        is_real = self.seen >= 2 or self.drive >= _SURE_DRIVE
        return is_real and self.missed <= min(self.seen // 3, _COAST_STEPS)


def _gap(a: Box, b: Box) -> float:
    return math.hypot(max(a[0] - b[2], b[0] - a[2], 0), max(a[1] - b[3], b[1] - a[3], 0))


def _side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])


def _union(a: Box, b: Box) -> Box:
    return [min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])]


def _move_alike(a: Track, b: Track, leeway: float = 1.0) -> bool:
    speed = max(math.hypot(*a.shift), math.hypot(*b.shift))
    return math.dist(a.shift, b.shift) <= leeway * (1.5 + 0.4 * speed)


def _belong_together(a: Track, b: Track) -> bool:
    """A plain object shows only its leading and its trailing edge."""
    is_near = _gap(a.box, b.box) <= _SLACK + max(_side(a.box), _side(b.box))
    return is_near and _move_alike(a, b, leeway=0.5)


def _may_continue(track: Track, part: Track) -> bool:
    is_fresh = track.missed <= 1
    return _move_alike(track, part) or track.holds(part.centre, 0 if is_fresh else _SLACK)


def _is_part(a: Track, b: Track) -> bool:
    return not _gap(a.box, b.box) and (a.seen < 3 or _move_alike(a, b))


def _joined(parts: list[Track]) -> list[Track]:
    objects: list[Track] = []
    for part in sorted(parts, key=lambda each: -each.drive):
        if whole := next((each for each in objects if _belong_together(each, part)), None):
            whole.box = _union(whole.box, part.box)
        else:
            objects.append(part)
    return objects


class Tracker:
    """Takes its ids from `numbers`."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self.tracks: list[Track] = []
        self._numbers = numbers

    def step(self, blobs: list[list[float]], background: Callable[[Shift], Shift]) -> None:
        """`background` gives its shift at a point."""
        for track in self.tracks:
            dx, dy = (a + b for a, b in zip(track.shift, background(track.centre), strict=True))
            track.box = [edge + shift for edge, shift in zip(track.box, (dx, dy) * 2, strict=True)]
            track.missed += 1
            if track.missed > _COAST_STEPS:  # It has probably stopped, and may turn back.
                track.shift = 0.5 * track.shift[0], 0.5 * track.shift[1]
        found: dict[int, Track] = {}
        for part in _joined([Track(0, row[:4], (row[4], row[5]), row[6]) for row in blobs]):
            near = [t for t in self.tracks if _gap(t.box, part.box) <= _SLACK + t.missed]
            near = [t for t in near if _may_continue(t, part)]
            if part.drive >= _OWN_DRIVE:
                near = [t for t in near if _belong_together(found.get(t.number, part), part)]
            if near:
                track = max(near, key=lambda t: (_move_alike(t, part), t.missed == 1, t.seen))
                first = found.setdefault(track.number, part)
                first.box = _union(first.box, part.box)
            elif len(self.tracks) < MAX_TRACKS:
                part.number = next(self._numbers)
                self.tracks.append(part)
                found[part.number] = part
        for track in self.tracks:
            if (part := found.get(track.number, track)) is not track:
                _update(track, part)
        self.tracks = [
            track
            for track in self.tracks
            if track.missed <= min(3 * track.seen, _MEMORY_STEPS)
            # One that has lost its spikes to another was a part of it.
            and not (track.missed and any(_is_part(track, p) for p in found.values()))
        ]


def _update(track: Track, part: Track) -> None:
    # A box grows at once but shrinks slowly, as an edge may fall silent for a step.
    outward = (-1, -1, 1, 1)
    track.box = [
        old + (new - old) * (0.8 if sign * (new - old) > 0 else 0.25)
        for old, new, sign in zip(track.box, part.box, outward, strict=True)
    ]
    gain = max(1 / (track.seen + 1), 0.25 * min(track.missed, 3))
    dx, dy = (old + gain * (new - old) for old, new in zip(track.shift, part.shift, strict=True))
    track.shift, track.drive = (dx, dy), track.drive + 0.5 * (part.drive - track.drive)
    track.seen, track.missed = track.seen + 1, 0
