"""Things that move too slowly for the neurons of one step: under a pixel and a half in it."""

import math

import numpy as np

from neuro_perception.events.motion.field import SLOW_STEPS, Ego, Field, Rows
from neuro_perception.events.motion.tracks import (
    FAINT,
    MOVED_STEPS,
    Box,
    Shift,
    Track,
    gap,
    joined,
    longer_side,
    union,
)
from neuro_perception.sensors.events import Size

_CALM_STEPS = 30  # After the camera has moved, until it counts as at rest.
_MAX_REGIONS = 8
_MAX_WHOLES = 5  # More are the edges of a background that has begun to move.
_CHANGE = 3.0  # Of a region's pattern; noise and flicker give about 1.
_DRIVE_SPIKES = 150
_SPIKES_A_THRESHOLD_SQUARED = 0.028  # That a region needs. The default lets all through.
_TRAIL_STEPS = 2.5
_SPECK_SHARE = 0.05  # Of the busiest region's spikes; less is a few hot pixels.
_MAX_SLOW_SHIFT = 1.55  # Pixels a step.
_MIN_SLOW_SHIFT = 0.3
_SLOW_THRESHOLDS = 1.6  # Five steps' spikes coincide more by chance.


class Regions:
    """Before a camera at rest, whatever spikes is a thing, and its spikes outline all of it."""

    def __init__(self) -> None:
        self._calm = _CALM_STEPS

    @property
    def is_at_rest(self) -> bool:
        """The camera has not moved lately."""
        return self._calm >= _CALM_STEPS

    def forget(self) -> None:
        """A scene with no events is a camera at rest."""
        self._calm = _CALM_STEPS

    def step(
        self, field: Field, moves: bool, threshold: float, parts: list[Track]
    ) -> tuple[list[Track], list[Track]]:
        """The neurons' `parts` that lie in no region, and the things that the regions show."""
        rows = None if moves else field.regions()
        wholes = _wholes(rows or [])
        self._calm = (
            0
            if rows is None or len(rows) > _MAX_REGIONS or len(wholes) > _MAX_WHOLES
            else self._calm + 1
        )
        if not self.is_at_rest:
            return parts, []
        least = _SPIKES_A_THRESHOLD_SQUARED * threshold**2
        if (strong := [row for row in rows or [] if row[6] >= least]) != rows:
            wholes = _wholes(strong)
        others = []
        for part in parts:
            whole = next((each for each in wholes if not gap(each.box, part.box)), None)
            if not whole:
                others.append(part)
            elif not whole.has_shift:
                whole.box = union(_without_trail(whole.box, part.shift), part.box)
                whole.shift = part.shift
                whole.drive = max(whole.drive, part.drive)
                whole.has_shift = True
                whole.moved = MOVED_STEPS
        return others, wholes


def _without_trail(box: Box, shift: Shift) -> Box:
    """Pixels go on firing for some steps after a quick thing has passed."""
    left, top, right, bottom = box
    dx, dy = (_TRAIL_STEPS * each for each in shift)
    return [
        min(left + max(dx, 0), right),
        min(top + max(dy, 0), bottom),
        max(right + min(dx, 0), left),
        max(bottom + min(dy, 0), top),
    ]


def _wholes(rows: Rows) -> list[Track]:
    """A thing may show only some stretches of its outline, which are joined if they lie close."""
    wholes: list[Track] = []
    rows = sorted(rows, key=lambda each: -each[6])
    for row in rows:
        if row[6] < min(_SPECK_SHARE * rows[0][6], _DRIVE_SPIKES):
            break
        box = row[:4]
        for whole in wholes:
            if gap(whole.box, box) <= 6 + 0.4 * max(longer_side(whole.box), longer_side(box)):
                whole.box = union(whole.box, box)
                break
        else:
            drive = min(0.5 + row[6] / _DRIVE_SPIKES, 1.5)
            wholes.append(Track(0, box, (0, 0), drive, moved=row[7] > _CHANGE, has_shift=False))
    return wholes


def _is_smear(slow: Track, quick: Track) -> bool:
    """Of a quick thing, in a slow step. A walker's foot is quick too, but far smaller than they."""
    speed = math.hypot(*quick.shift)
    reach = SLOW_STEPS * speed
    is_close = speed > _MAX_SLOW_SHIFT and gap(slow.box, quick.box) <= reach
    return is_close and longer_side(slow.box) <= 1.5 * (longer_side(quick.box) + reach)


class SlowNeurons:
    """For a camera that turns: a second field of neurons, which takes five steps as one."""

    def __init__(self, size: Size, max_side: int) -> None:
        self._field = Field(size, max_side)
        self._egos: list[Ego] = []
        self._history = 0  # Slow steps in a row that the background is known from.
        self._fired: list[Track] = []
        self._held: list[Track] = []

    def forget(self) -> None:
        """Start again, after a gap."""
        if self._history:
            self._field.forget()
        self._egos = []
        self._history = 0
        self._fired = []
        self._held = []

    def step(
        self, quick: Field, ego: Ego, threshold: float, parts: list[Track], tracks: list[Track]
    ) -> tuple[list[Track], list[Track]]:
        """The quick `parts` that belong to no slow thing, and what fired in two slow steps."""
        for part in self._fired:
            dx, dy = np.add(part.shift, ego.background_shift(part.centre)).tolist()
            part.box = [edge + by for edge, by in zip(part.box, (dx, dy) * 2, strict=True)]
        self._egos.append(ego)
        if len(self._egos) == SLOW_STEPS:
            self._fire(quick, threshold)
        wholes = [
            Track(0, list(held.box), held.shift, held.drive)
            for held in self._held
            if not any(_is_smear(held, track) for track in tracks)
        ]
        return [p for p in parts if all(gap(p.box, whole.box) for whole in wholes)], wholes

    def _fire(self, quick: Field, threshold: float) -> None:
        turn = np.add.reduce([each.turn for each in self._egos])
        ego = self._egos[-1]._replace(turn=turn, travel=SLOW_STEPS * self._egos[-1].travel)
        self._egos = []
        blobs = self._field.slow_step(quick, ego, FAINT * _SLOW_THRESHOLDS * threshold)
        self._history = 1 if blobs is None else self._history + 1
        for row in blobs or []:
            row[4:6] = row[4] / SLOW_STEPS, row[5] / SLOW_STEPS
        rows = [r for r in blobs or [] if _MIN_SLOW_SHIFT <= math.hypot(*r[4:6]) <= _MAX_SLOW_SHIFT]
        before = self._fired
        self._fired = joined(rows, self._held) if self._history > 2 else []
        self._held = [
            part
            for part in self._fired
            if any(
                not gap(b.box, part.box) and math.dist(b.shift, part.shift) < 0.4 for b in before
            )
        ]
