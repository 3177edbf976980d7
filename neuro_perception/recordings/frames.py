"""What every kind of recording turns into: the inputs of one depth image after another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix


@dataclass(frozen=True, eq=False)
class SweepFrame:
    """A sweep with the calibration that held at its time."""

    sweep: Sweep
    camera: Camera
    lidar_to_camera: Matrix


@dataclass(frozen=True, eq=False)
class SparseFrame:
    """Returns that are already projected: metres, with 0 where there is none."""

    depth: NDArray[np.float32]
    camera: Camera


Frame = SweepFrame | SparseFrame


@dataclass(frozen=True, eq=False)
class Recording:
    """Named frames, to be read once. A frame that is unusable comes as the error that says why."""

    names: list[str]  # Of the frames to expect. They sort in the order of the input.
    frames: Iterator[tuple[str, Frame | InputError]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Choices:
    """What the user says about a recording. Calibration given here replaces the recording's."""

    camera: Camera | None = None
    lidar_to_camera: Matrix | None = None
    points_topic: str | None = None
    camera_info_topic: str | None = None
    camera_frame: str | None = None
    kitti_camera: int = 2


def recording_of(loaders: Mapping[str, Callable[[], Frame]]) -> Recording:
    """A recording whose frames load one by one, so that a bad file costs only its own frame."""
    names = sorted(loaders)

    def load(name: str) -> Frame | InputError:
        try:
            return loaders[name]()
        except InputError as error:
            return error

    return Recording(names, ((name, load(name)) for name in names))
