"""One event camera's recording, for the event pipeline."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.motion.stage import MotionInput
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.recordings.events.stream import MotionTopics, in_step
from neuro_perception.sensors.events import EventBatch, Size, Tally, describe_damage
from neuro_perception.sensors.odometry import Velocities

DEFAULT_FRAME = "event_camera"
_PUBLIC_EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "<u4")])


class EventRecording:
    """Each pass reads it from the start. With no `motion`, only the events are read."""

    def __init__(
        self,
        path: Path,
        notes: Notes,
        name: str = "",
        size: Size | None = None,
        motion: MotionTopics | None = None,
        *,
        config: EventFileConfig | None = None,
        frame_id: str = "",
        is_strict: bool = False,
        ingest: IngestConfig | None = None,
        camera_frame: str = "",
    ) -> None:
        """A file's gyro is turned as `ingest` turns the image, and given in `camera_frame`."""
        self.stream = open_events(path, notes, name, size, config or EventFileConfig())
        self._notes, self._is_strict, self._motion = notes, is_strict, None
        if is_bag(path):
            # Bags need an optional extra, which files must work without.
            from neuro_perception.recordings.events.bag_motion import BagMotion, events_frame

            frame_id = frame_id or events_frame(path, self.stream.name, notes)
            self._motion = BagMotion(path, self.stream.name, motion, notes) if motion else None
        self.frame_id = frame_id or DEFAULT_FRAME
        self._gyro = self.stream.gyro if motion and motion.imu != "none" else None
        self._ingest = ingest or IngestConfig()
        self._camera_frame = camera_frame or self.frame_id

    @property
    def size(self) -> Size:
        """The sensor's width and height."""
        return next((batch.size for batch in self.stream.batches(Tally())), (0, 0))

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """Structured arrays with t (µs), x, y and p, in order of time."""
        tally = Tally()
        yield from (batch.events.view(_PUBLIC_EVENT) for batch in self.stream.batches(tally))
        for damage in describe_damage(tally):
            self._notes.loss(damage)

    def messages(self, tally: Tally) -> Iterator[EventBatch | MotionInput]:
        batches = self.stream.batches(tally)
        if self._motion:
            return self._motion.merged(batches, self.frame_id, self._is_strict)
        if not self._gyro:
            return batches
        readings = (
            Velocities(each.stamp_ns, self._camera_frame, self._ingest.turned(each.angular))
            for each in self._gyro()
        )
        return in_step(batches, readings)


def read_events(
    path: str | os.PathLike[str],
    *,
    events_topic: str = "",
    sensor_size: Size | None = None,
    encoding: str = "auto",
    time_unit: str = "auto",
    columns: str = "",
) -> EventRecording:
    """Open an event file or a bag. The keywords mean what the commands' flags do."""
    config = EventFileConfig(encoding=encoding, time_unit=time_unit, columns=columns)
    return EventRecording(
        Path(path), Notes(), events_topic, sensor_size, MotionTopics(), config=config
    )
