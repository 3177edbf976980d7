"""What every kind of recording turns into: the inputs of one depth image after another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.depth.sync.registration import registered
from neuro_perception.errors import InputError
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Picture, Pixels
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

ImageLoader = Callable[[], Pixels | None]


@dataclass(frozen=True, eq=False)
class _Pictured:
    load_image: ImageLoader | None = field(default=None, kw_only=True, repr=False)

    @cached_property
    def image(self) -> Pixels | None:
        """The camera's picture, grey or RGB, at the camera's size and as `Choices.image` asks.

        It is decoded on first use. If it is missing or unusable, the notes say why.
        """
        return self.load_image() if self.load_image else None


@dataclass(frozen=True, eq=False)
class SweepFrame(_Pictured):
    """A sweep with the calibration that held at its time."""

    sweep: Sweep
    camera: Camera
    lidar_to_camera: Matrix
    deskewed_by: str | None = None  # The point times that were used.


@dataclass(frozen=True, eq=False)
class SparseFrame(_Pictured):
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
    image_topic: str | None = None
    odom_topic: str | None = None
    rig: SyncConfig = field(default_factory=SyncConfig)
    image: str = "rectified"  # Or `raw`, as in `DepthConfig`.
    camera_frame: str | None = None
    kitti_camera: int = 2


def image_loader(
    picture: Picture, name: str, camera: Camera, choices: Choices, notes: Notes
) -> ImageLoader:
    """A frame's `load_image`. A bad picture costs a remark, and never the frame."""

    def load() -> Pixels | None:
        try:
            return registered(picture, camera, choices.image)
        except InputError as error:
            notes.remark_once(f"going on without the image {name}: {error}")
            return None

    return load


def recording_of(loaders: Mapping[str, Callable[[], Frame]]) -> Recording:
    """A recording whose frames load one by one, so that a bad file costs only its own frame."""
    names = sorted(loaders)

    def load(name: str) -> Frame | InputError:
        try:
            return loaders[name]()
        except InputError as error:
            return error

    return Recording(names, ((name, load(name)) for name in names))
