"""What a spiking network learns from: recordings, cut down to the spikes that it would be fed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.gestures.focus import MOST_EVENTS, Focus
from neuro_perception.events.windows import Window, Windows
from neuro_perception.runtime.spiking.graph import NO_SPIKES, Spikes
from neuro_perception.sensors.events import EventBatch, Tally

UNKNOWN = -1, -1, -1


@dataclass(frozen=True, eq=False)
class Example:
    """One label, and a network's input at each step."""

    label: str
    # The steps at which the gesture starts, becomes unmistakable, and ends; or `UNKNOWN`.
    times: tuple[int, int, int]
    starts: NDArray[np.int32]  # Of each step's spikes, and the end of the last.
    indices: NDArray[np.uint16]
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, label: str, times: tuple[int, int, int], steps: list[Spikes]) -> "Example":
        """From each step's spikes."""
        starts = np.cumsum([0, *(len(indices) for indices, _ in steps)], dtype=np.int32)
        indices, counts = (np.concatenate(part) for part in zip(NO_SPIKES, *steps, strict=True))
        return cls(label, times, starts, indices.astype(np.uint16), counts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def spikes(self, step: int) -> Spikes:
        """The input at one step."""
        part = slice(self.starts[step], self.starts[step + 1])
        return self.indices[part].astype(np.uint32), self.counts[part]


def cropped_steps(
    batches: Iterable[EventBatch], config: IngestConfig | None = None
) -> dict[int, Spikes]:
    """A camera's events through the filter and the crop, as deployed, by window number."""
    ingest = EventIngest(config or IngestConfig(), Tally())
    windows, focus = Windows(MOST_EVENTS), None
    steps: dict[int, Spikes] = {}

    def crop(focus: Focus, closed: Iterable[Window]) -> None:
        for number, events, stride in closed:
            indices, counts = focus.step(number, events, stride)
            if len(indices):
                steps[number] = indices.copy(), counts.copy()

    for batch in batches:
        clean = ingest.process(batch)
        focus = focus or Focus(clean.size)
        crop(focus, windows.add(clean.events))
    if focus:
        crop(focus, windows.flush())
    return steps


def between(steps: dict[int, Spikes], first: int, end: int) -> list[Spikes]:
    """A run of windows, the empty ones too."""
    return [steps.get(number, NO_SPIKES) for number in range(first, end)]
