"""What every kind of recording turns into: the inputs of one depth image after another."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.config import DepthSettings, SyncConfig
from neuro_perception.depth.pipeline import named
from neuro_perception.depth.sync.frames import Frame
from neuro_perception.depth.sync.synchroniser import DepthInput, GivenRig, Synchroniser
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix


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
    files: SweepFileConfig = field(default_factory=SweepFileConfig)
    is_strict: bool = False  # Nothing is read ahead of its time.

    def given(self) -> GivenRig:
        return GivenRig(self.camera, self.camera_frame, self.lidar_to_camera)


@dataclass(frozen=True, eq=False)
class Recording:
    """To be read once, by its `messages` or by its `frames`."""

    names: list[str]  # Of the frames to expect. They sort in the order of the input.
    messages: Iterator[tuple[int, DepthInput]]  # Each with the time of its arrival.
    choices: Choices = field(default_factory=Choices)
    notes: Notes = field(default_factory=Notes)

    def as_chosen(self, choices: Choices, notes: Notes) -> "Recording":
        messages = itertools.chain([(0, choices.given())], self.messages)
        return Recording(self.names, messages, choices, notes)

    @property
    def frames(self) -> Iterator[tuple[str, Frame | InputError]]:
        """The pipeline's first step alone, for callers that want no depth."""
        choices = self.choices
        depth = DepthConfig(image=choices.image)
        settings = DepthSettings(depth, choices.rig, is_strict=choices.is_strict)
        return named(self.names, Synchroniser(settings, self.notes).frames(self.messages))


def recording_of(loaders: Mapping[str, Callable[[], Frame]]) -> Recording:
    """A recording whose frames load one by one, so that a bad file costs only its own frame."""
    names = sorted(loaders)

    def load(name: str) -> Frame | InputError:
        try:
            return loaders[name]()
        except InputError as error:
            return error

    return Recording(names, enumerate(map(load, names)))
