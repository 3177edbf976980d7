"""Batches of examples: varied in shape and pace, joined end to end, and labelled at each step."""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.events.gestures.focus import CROP_SHAPE, PATH, SURROUND
from neuro_perception.runtime.spiking.graph import Shape
from neuro_perception.training.spiking.examples import UNKNOWN, Example
from neuro_perception.training.spiking.fused import SparseFrames

STEPS = 136  # In a row of a batch.
_GRACE = 3  # Steps after a gesture's end in which it must still lead,
_LINGER = 25  # and in which it may.
_HARD_SHARE = 0.25
_HURRIED_SHARE = 0.2
_PATH_STEPS, _PATH_STRIDE = 144, 4  # As native/events/focus.c draws it.
_MIRRORED = {"swipe_left": "swipe_right", "swipe_right": "swipe_left"}
Voxels = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]  # Step, index, count.


@dataclass(frozen=True)
class Variation:
    """How far an example may be changed."""

    shape: Shape = CROP_SHAPE
    turn: float = 0.1  # Standard deviations: radians, a share of the size, and pixels.
    zoom: float = 0.08
    shift: float = 0.8
    mirrors: bool = False
    degrades: bool = True  # Blur, blind patches, stray spikes, mixed polarities, bystanders.


class Piece(NamedTuple):
    """Some steps of an example, and for each the labels that are no mistake."""

    voxels: Voxels
    allowed: NDArray[np.bool_]  # Steps x labels. Label 0 is "none".
    label: int
    due: NDArray[np.bool_]  # The label has to win in one of these steps.

    def after(self, steps: int) -> "Piece":
        """What is left of it."""
        step, index, counts = self.voxels
        taken = np.searchsorted(step, steps)
        voxels = step[taken:] - np.int32(steps), index[taken:], counts[taken:]
        return Piece(voxels, self.allowed[steps:], self.label, self.due[steps:])


def varied(
    example: Example, first: int, end: int, mirror: bool, how: Variation, rng: np.random.Generator
) -> Voxels:
    """Some steps, turned, scaled, shifted and thinned, and perhaps with polarities swapped."""
    rows, columns, channels = how.shape
    starts = example.starts[first : end + 1]
    step = np.repeat(np.arange(end - first, dtype=np.int32), np.diff(starts))
    place, channel = np.divmod(example.indices[starts[0] : starts[-1]], channels)
    angle, (stretch_x, stretch_y) = rng.normal(0, how.turn), np.exp(rng.normal(0, how.zoom, 2))
    # Where each pixel goes, for a few positions within it.
    harm = how.degrades * (rng.random() < 0.6) * rng.random(4)
    y, x = np.indices((rows, columns)).reshape(2, -1, 1) + (1 - columns) / 2
    y, x = np.array([y, x]) + (rng.random((2, len(x), 4)) - 0.5) * (1 + 2 * harm[0])
    x = x * (-stretch_x if mirror else stretch_x)
    new_x, new_y = (
        np.floor(value + columns / 2 + rng.normal(0, how.shift)).astype(np.int32)
        for value in (
            x * np.cos(angle) - y * stretch_y * np.sin(angle),
            x * np.sin(angle) + y * stretch_y * np.cos(angle),
        )
    )
    inside = (new_x >= 0) & (new_x < columns) & (new_y >= 0) & (new_y < rows)
    waves = np.sin(rng.normal(0, 0.2) * x + rng.normal(0, 0.2) * y + rng.uniform(0, 7))
    inside &= rng.random(inside.shape) >= harm[1] * waves
    strays = rng.random(inside.shape) < 0.12 * harm[2]
    places = np.where(strays, rng.integers(len(x), size=x.shape), new_y * columns + new_x)
    table = np.where(inside, places * channels, -channels).ravel()
    lot, other_lot = rng.integers(256, size=(2, len(step)), dtype=np.uint8)
    swaps = abs(256 * int(how.degrades and rng.random() < 0.5) - 110 * harm[3])
    channel ^= (channel < 2) & (other_lot < swaps)
    index = table.take(4 * place + (lot & 3)) + channel
    kept = np.flatnonzero((index >= 0) & (lot >= 128 * rng.random() ** 3))
    counts = example.counts[starts[0] : starts[-1]].take(kept).astype(np.float32)
    return step.take(kept), index.take(kept).astype(np.int32), counts


def with_bystander(voxels: Voxels, steps: int, rng: np.random.Generator) -> Voxels:
    """Something else moves in the surround, which must not stop a gesture from counting."""
    rows, columns, channels = CROP_SHAPE
    step = rng.integers(steps, size=int(steps * rng.uniform(3, 25)), dtype=np.int32)
    centre = rng.uniform(7, 16) * np.exp(2j * np.pi * rng.random()) + rng.normal(0, 0.04) * step
    spread = rng.normal(0, rng.uniform(0.5, [2, 4]), (len(step), 2))
    x, y = (np.clip(np.add(spread.T, [centre.real, centre.imag]), -14, 14) + rows / 2).astype(
        np.int32
    )
    return _with(voxels, step, (y * columns + x) * channels + SURROUND)


def with_earlier_path(voxels: Voxels, steps: int, rng: np.random.Generator) -> Voxels:
    """The path of a movement before this one, which fades."""
    rows, columns, channels = CROP_SHAPE
    ages = np.arange(rng.integers(5, 50), _PATH_STEPS, _PATH_STRIDE)[: rng.integers(5, 30)]
    turns = rng.normal(0, 0.25) * np.arange(len(ages)) + rng.uniform(0, 7)
    curve = complex(*rng.normal(0, 4, 2)) + (rng.uniform(0.2, 2) * np.exp(1j * turns)).cumsum()
    step, point = np.nonzero(np.arange(steps)[:, None] + ages < _PATH_STEPS)
    at = curve[point] + complex(*rng.normal(0, 0.06, 2)) * step
    at *= (rows / 2 - 1) / np.hypot(abs(at), 12)
    x, y = (np.array([at.real, at.imag]) + rows / 2).astype(np.int32)
    channel = PATH + (step + ages[point] >= _PATH_STEPS // 3)
    return _with(voxels, step, (y * columns + x) * channels + channel)


def _with(voxels: Voxels, step: NDArray[Any], index: NDArray[Any]) -> Voxels:
    added = step.astype(np.int32), index.astype(np.int32), np.ones(len(step), np.float32)
    joined: list[NDArray[Any]] = [np.concatenate(part) for part in zip(voxels, added, strict=True)]
    step, index, counts = (part[np.argsort(joined[0], kind="stable")] for part in joined)
    return step, index, counts


def piece_of(
    example: Example, labels: tuple[str, ...], how: Variation, rng: np.random.Generator
) -> Piece:
    """A random stretch that holds the gesture, if there is one."""
    mirror = how.mirrors and rng.random() < 0.5
    label = labels.index(_MIRRORED.get(example.label, example.label) if mirror else example.label)
    onset, clear, end = example.times
    if label and example.times == UNKNOWN:  # The gesture is in one of the busiest stretches.
        starts = np.pad(example.starts, (0, STEPS), mode="edge")
        spikes = starts[STEPS:-1] - starts[: -STEPS - 1]
        first = int(rng.choice(np.flatnonzero(spikes >= 0.85 * spikes.max())))
        last = min(first + STEPS, len(example))
    elif not label:
        first = int(rng.integers(max(len(example) - STEPS + 20, 1)))
        last = min(first + STEPS, len(example))
    elif rng.random() < 0.2 or end - clear > STEPS:  # The camera may come upon it half way.
        first = int(rng.integers(onset, onset + max(end - clear, 0) + 1))
        clear, last = clear + first - onset, min(end + _LINGER, len(example))
    else:
        first = max(onset - int(rng.exponential(35)), 0)
        last = min(end + _GRACE + int(rng.exponential(70)), len(example))
    last = min(last, first + 2 * STEPS)
    step, index, counts = varied(example, first, last, mirror, how, rng)
    if how.degrades and last > first and rng.random() < 0.12:
        step, index, counts = with_bystander((step, index, counts), last - first, rng)
    if how.degrades and last > first and rng.random() < 0.15:
        step, index, counts = with_earlier_path((step, index, counts), last - first, rng)
    # Deployed, some windows are skipped under load, and a still scene is not stepped through.
    kept = (np.arange(last - first) % 3 != 2) | (rng.random() >= _HURRIED_SHARE)
    busy = np.flatnonzero(np.diff(example.starts[first : last + 1]))
    if len(busy):
        kept[: max(busy[0] - rng.integers(8), 0)] = kept[busy[-1] + 12 :] = False
    at = first + np.flatnonzero(kept)
    allowed, due = np.zeros((len(at), len(labels)), bool), np.zeros(len(at), bool)
    allowed[:, 0] = True
    if label and example.times == UNKNOWN:
        allowed[:, label] = due[:] = True
    elif label:
        due = (at >= clear) & (at <= end + _GRACE)
        allowed[due, 0], allowed[:, label] = False, (at >= onset) & (at <= end + _LINGER)
    chosen = np.flatnonzero(kept.take(step))
    renumbered = (kept.cumsum(dtype=np.int32) - 1).take(step.take(chosen))
    return Piece((renumbered, index.take(chosen), counts.take(chosen)), allowed, label, due)


def stacked(clips: list[Voxels], steps: int, shape: Shape) -> SparseFrames:
    """The network's input."""
    step, index, counts = (np.concatenate(part) for part in zip(*clips, strict=True))
    offsets = np.repeat(steps * np.arange(len(clips), dtype="i4"), [len(each[0]) for each in clips])
    return SparseFrames(len(clips), steps, shape, step + offsets, index, counts)


class Batch(NamedTuple):
    """`allowed` and `due` are clips x steps x labels."""

    frames: SparseFrames
    allowed: NDArray[np.bool_]
    due: NDArray[np.bool_]
    sources: NDArray[np.int32]  # Clips x steps: which example each step is from.
    midway: list[int]  # The rows that begin with the rest of a gesture.


class Batches:
    """Each row of a batch goes on from the same row of the one before, as a stream does.

    With `carries`, a gesture that a row's end cuts short goes on in the next batch.
    """

    def __init__(
        self,
        examples: list[Example],
        labels: tuple[str, ...],
        clips: int,
        how: Variation,
        seed: int,
        carries: bool = False,
    ) -> None:
        self._carries = carries
        self._carried: dict[
            int, tuple[int, Piece]
        ] = {}  # By row: an example's number and its rest.
        self._examples = [example for example in examples if len(example.indices)]
        self._labels, self._how, self._rng = labels, how, np.random.default_rng(seed)
        self._lingering = np.zeros((clips, len(labels)), bool)
        self._hard: deque[int] = deque()

    def add(self, example: Example) -> None:
        """One more to draw from."""
        self._examples += [example] * bool(len(example.indices))

    def repeat(self, sources: list[int]) -> None:
        """Draw these examples more often for a while: false gestures are rare, and matter most."""
        self._hard.extend(sources)
        while len(self._hard) > self._most_hard:
            self._hard.popleft()

    @property
    def _most_hard(self) -> int:
        return max(len(self._examples) // 10, 1)

    def __next__(self) -> Batch:
        shape = len(self._lingering), STEPS, len(self._labels)
        allowed, due, clips = np.zeros(shape, bool), np.zeros(shape, bool), []
        sources, midway = np.zeros(shape[:2], np.int32), list(self._carried)
        for row, lingering in enumerate(self._lingering):
            parts, used = [], 0
            while used < STEPS:
                source, piece = self._carried.pop(row) if row in self._carried else self._draw()
                sources[row, used:] = source
                example = self._examples[source]
                if not (count := min(len(piece.allowed), STEPS - used)):
                    continue
                allowed[row, used : used + count] |= piece.allowed[:count]
                allowed[row, used : used + _LINGER, 1:] |= lingering[1:]
                if example.times != UNKNOWN or count == len(piece.allowed):
                    due[row, used : used + count, piece.label] = piece.due[:count]
                is_cut = count < len(piece.allowed) and example.times != UNKNOWN
                if self._carries and is_cut and piece.label:
                    self._carried[row] = source, piece.after(count)
                step, index, counts = piece.voxels
                taken = np.searchsorted(step, count)
                parts.append((step[:taken] + np.int32(used), index[:taken], counts[:taken]))
                lingering[:], used = piece.allowed[count - 1], used + count
                if self._rng.random() < 0.25:  # A movement that just stops is no gesture either.
                    pause = slice(used, used := used + int(self._rng.integers(4, 14)))
                    allowed[row, pause] = lingering
                    allowed[row, pause, 0] = True
            step, index, counts = (np.concatenate(part) for part in zip(*parts, strict=True))
            clips.append((step, index, counts))
        return Batch(stacked(clips, STEPS, self._how.shape), allowed, due, sources, midway)

    def _draw(self) -> tuple[int, Piece]:
        if self._rng.random() < _HARD_SHARE * len(self._hard) / self._most_hard:
            source = self._hard[self._rng.integers(len(self._hard))]
        else:
            source = int(self._rng.integers(len(self._examples)))
        return source, piece_of(self._examples[source], self._labels, self._how, self._rng)
