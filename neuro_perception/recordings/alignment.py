"""The calibration check, on a recording."""

from itertools import islice
from pathlib import Path

from neuro_perception.depth.alignment.check import gather
from neuro_perception.depth.alignment.evidence import Evidence
from neuro_perception.depth.alignment.verdict import Alignment, judge
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.sync.frames import SparseFrame
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices, Recording
from neuro_perception.recordings.recording import open_recording

FRAMES = 16
MAX_SWEEPS = 600


def sample_frames(
    recording: Recording, path: Path, config: DepthConfig, notes: Notes
) -> list[Evidence]:
    """Frames at even intervals. The next stands in for one that is unusable or has no image."""
    interval = max(min(len(recording.names), MAX_SWEEPS) / FRAMES, 1)
    frames: list[Evidence] = []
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
            points = frame.sweep.points
            frames.append(gather(points, frame.camera, frame.lidar_to_camera, frame.image, config))
            due = (index // interval + 1) * interval
            if len(frames) == FRAMES:
                break
    if not frames:
        part = f"the first {MAX_SWEEPS} sweeps of " * (len(recording.names) > MAX_SWEEPS)
        raise InputError(f"no usable frame in {part}{path}: {problem}")
    return frames


def correction_for(
    path: Path, choices: Choices, config: DepthConfig, notes: Notes
) -> Alignment | None:
    """Where a correction is asked for, a pass of its own finds it, so that every frame gets it.

    A vehicle cannot look ahead, so a strict run has none.
    """
    if not choices.rig.correct_alignment or choices.is_strict:
        return None
    try:
        alignment = judge(sample_frames(open_recording(path, choices, notes), path, config, notes))
    except InputError as error:
        notes.remark(f"not correcting the projection: {error}")
        return None
    if alignment.status != "aligned":
        action = "correcting" if alignment.status == "misaligned" else "not correcting"
        notes.remark(f"{action} the projection: {alignment.reason}")
    return alignment
