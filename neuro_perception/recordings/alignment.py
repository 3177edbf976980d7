"""The calibration check, on a recording."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from neuro_perception.depth.alignment.check import gather
from neuro_perception.depth.alignment.verdict import Alignment, Sample, judge
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.sync.frames import SparseFrame, SweepFrame
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices, Recording
from neuro_perception.recordings.recording import open_recording

FRAMES = 16
MAX_SWEEPS = 600


def sample_frames(
    recording: Recording, path: Path, config: DepthConfig, notes: Notes
) -> tuple[list[Sample], SweepFrame]:
    """Frames at even intervals, and the last of them.

    The next stands in for one that is unusable or has no image.
    """
    interval = max(min(len(recording.names), MAX_SWEEPS) / FRAMES, 1)
    frames: list[Sample] = []
    due, problem = 0.0, "none can be read"
    for index, (name, frame) in enumerate(islice(recording.frames, MAX_SWEEPS)):
        if isinstance(frame, SparseFrame):
            raise InputError(
                f"{path} holds depth that is already projected; the check needs sweeps"
            )
        if isinstance(frame, InputError):
            notes.loss(f"skipped frame {name}: {frame}")
            problem = str(frame)
        elif index >= due and frame.image is None:
            problem = "no sweep has a camera image of the same moment"
        elif index >= due and frame.image is not None:
            points, last = frame.sweep.with_intensity(), frame
            frames.append(gather(points, frame.camera, frame.lidar_to_camera, frame.image, config))
            due = (index // interval + 1) * interval
            if len(frames) == FRAMES:
                break
    if not frames:
        part = f"the first {MAX_SWEEPS} sweeps of " * (len(recording.names) > MAX_SWEEPS)
        raise InputError(f"no usable frame in {part}{path}: {problem}")
    return frames, last


def correction_for(
    path: Path, choices: Choices, config: DepthConfig, notes: Notes
) -> Alignment | None:
    """Where a correction is asked for, a pass of its own finds it, so that every frame gets it.

    A vehicle cannot look ahead, so a strict run has none.
    """
    if not choices.rig.correct_alignment or choices.is_strict:
        return None
    try:
        alignment = judge(
            sample_frames(open_recording(path, choices, notes), path, config, notes)[0]
        )
    except InputError as error:
        notes.remark(f"not correcting the projection: {error}")
        return None
    if alignment.status != "aligned":
        action = "correcting" if alignment.is_correctable else "not correcting"
        notes.remark(f"{action} the projection: {alignment.reason}")
    return alignment if alignment.is_correctable else replace(alignment, correction=np.eye(4))
