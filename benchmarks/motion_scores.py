"""Scores motion detection on simulated clips."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.gestures.focus import Box
from neuro_perception.events.motion.detector import (
    MotionConfig,
    MotionDetector,
    MovingObject,
    Sighting,
)
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.replay import object_scores
from neuro_perception.replay.object_scores import MIN_OVERLAP
from neuro_perception.sensors.events import EventBatch, Tally
from neuro_perception.simulation.event_camera import Floats
from neuro_perception.simulation.motion_clips import FRAME_US, SIZE, MotionClip

MIN_SIDE = 12
SETTLING_US = 100_000  # At a clip's start, where the camera is switched on in mid-turn.


def filtered(clip: MotionClip) -> list[EventBatch]:
    """The clip's events after ingestion."""
    ingest = EventIngest(IngestConfig(), Tally())
    return [ingest.process(batch) for batch in clip.batches()]


def sightings(
    clip: MotionClip, batches: Iterable[EventBatch], config: MotionConfig, with_imu: bool
) -> list[Sighting]:
    """With a 500 Hz gyro and exact odometry, or with events alone."""
    detector, found, fed = MotionDetector(config), [], 0
    for batch in batches:
        for part in np.array_split(batch.events, 8):
            frames = min(int(part["t"].max(initial=0)) // FRAME_US + 1, len(clip.gyro))
            for frame in range(fed, frames if with_imu else 0):
                detector.ego.gyro.add(frame * FRAME_US, clip.gyro[frame].tolist())
                detector.ego.velocity.add(frame * FRAME_US, clip.velocity[frame].tolist())
            fed = max(fed, frames)
            found += detector.process(EventBatch(part, batch.size))
    return found + detector.advance(len(clip.gyro) * FRAME_US)


def overlap(found: MovingObject, box: Floats) -> float:
    """With a box of left, top, right and bottom."""
    return object_scores.overlap(found, Box(*(box[:2] + box[2:]) / 2, *(box[2:] - box[:2])))


@dataclass
class ObjectScore:
    """Counted in every window. An object with under 12 pixels in view counts neither way."""

    right: int = 0
    false: int = 0
    missed: int = 0
    id_changes: int = 0
    delays_ms: list[float] = field(default_factory=list)  # Infinite for one never seen.
    speed_errors: list[float] = field(default_factory=list)

    def add(self, clip: MotionClip, found: list[Sighting]) -> None:
        """One clip."""
        by_time = {each.time_us: each.objects for each in found}
        boxes = np.clip(clip.boxes, 0, np.tile(SIZE, 2) - 1)
        sides = np.nan_to_num(boxes[..., 2:] - boxes[..., :2]).min(axis=2)
        counts, ids = sides >= MIN_SIDE - 1e-6, dict[int, int]()
        # Delays run from when an object starts or comes in, if that is during the clip.
        since = {k: int(c.argmax()) * FRAME_US for k, c in enumerate(counts.T) if c.any()}
        since = {k: start for k, start in since.items() if start >= SETTLING_US}
        for time_us in range(SETTLING_US, len(boxes) * FRAME_US, WINDOW_US):
            frame, left = time_us // FRAME_US, list(by_time.get(time_us, []))
            for k in np.flatnonzero(sides[frame] > 0).tolist():
                best = max(left, key=lambda each: overlap(each, boxes[frame, k]), default=None)
                if best and overlap(best, boxes[frame, k]) >= MIN_OVERLAP * counts[frame, k] + 1e-9:
                    left.remove(best)
                    if counts[frame, k]:
                        self._count_hit(best, clip.boxes[frame - 1 : frame + 1, k], ids, k)
                        self.delays_ms += [(time_us - since.pop(k)) / 1e3] if k in since else []
                else:
                    self.missed += int(counts[frame, k])
            self.false += len(left)
        self.delays_ms += [math.inf] * len(since)

    def _count_hit(self, found: MovingObject, boxes: Floats, ids: dict[int, int], k: int) -> None:
        self.right += 1
        self.id_changes += ids.get(k, found.id) != found.id
        ids[k] = found.id
        velocity = np.diff(boxes[:, :2], axis=0)[0] * 1e6 / FRAME_US
        self.speed_errors.append(math.dist(velocity, (found.vx, found.vy)))

    def summary(self) -> dict[str, float]:
        """The figures."""
        return {
            "precision": self.right / max(self.right + self.false, 1),
            "recall": self.right / max(self.right + self.missed, 1),
            "median_delay_ms": float(np.median(self.delays_ms or [math.nan])),
            "median_velocity_error": float(np.nanmedian(self.speed_errors or [math.nan])),
            "id_changes": self.id_changes,
        }


def first_warning(clip: MotionClip, found: list[Sighting]) -> tuple[float, float] | None:
    """The true and the reported time to contact, when the obstacle is first flagged."""
    for each in found:
        box = clip.boxes[min(each.time_us // FRAME_US, len(clip.boxes) - 1), 0]
        for thing in each.objects:
            if thing.time_to_contact < math.inf and overlap(thing, box) >= MIN_OVERLAP:
                return (clip.impact_s or 0.0) - each.time_us / 1e6, thing.time_to_contact
    return None


def alerts(found: list[Sighting]) -> int:
    """How many things were said to loom."""
    return len({o.id for each in found for o in each.objects if o.time_to_contact < math.inf})
