"""What one depth image is made from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.monitor import Check
from neuro_perception.depth.sync.registration import registered
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Picture, Pixels
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

ImageLoader = Callable[[], Pixels | None]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Frame:
    load_image: ImageLoader | None = field(default=None, repr=False)
    stamp_ns: int = 0  # Of the outputs.
    check: Check | None = None  # Where the calibration check is due.

    @cached_property
    def image(self) -> Pixels | None:
        """The camera's picture, grey or RGB, at the camera's size and as the `image` setting asks.

        It is decoded on first use. If it is missing or unusable, the notes say why.
        """
        return self.load_image() if self.load_image else None


@dataclass(frozen=True, eq=False)
class SweepFrame(_Frame):
    """A sweep with the calibration that held at its time."""

    sweep: Sweep
    camera: Camera
    lidar_to_camera: Matrix
    deskewed_by: str | None = None  # The point times that were used.
    # The LiDAR's pose in `obstacle_frame`, or why there is none.
    lidar_to_level: Matrix | str = "the recording has no TF for obstacle_frame"
    correction: Matrix | None = None

    @property
    def corrected(self) -> Matrix:
        """`lidar_to_camera` after the calibration check's correction, if there is one."""
        given = self.lidar_to_camera
        return given if self.correction is None else self.correction @ given


@dataclass(frozen=True, eq=False)
class SparseFrame(_Frame):
    """Returns that are already projected: metres, with 0 where there is none."""

    depth: NDArray[np.float32]
    camera: Camera


Frame = SweepFrame | SparseFrame


def image_loader(
    picture: Picture, name: str, camera: Camera, geometry: str, notes: Notes
) -> ImageLoader:
    """A frame's `load_image`. A bad picture costs a remark, and never the frame."""

    def load() -> Pixels | None:
        try:
            return registered(picture, camera, geometry)
        except InputError as error:
            notes.remark_once(f"going on without the image {name}: {error}")
            return None

    return load
