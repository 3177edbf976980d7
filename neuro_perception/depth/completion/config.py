"""Settings of depth completion."""

from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.runtime.native import INSTRUCTION_SETS
from neuro_perception.sensors.camera import MAX_SIDE
from neuro_perception.settings import Settings, setting

BACKENDS = ("auto", "cpu", "cuda", *INSTRUCTION_SETS, "reference")


@dataclass(frozen=True, kw_only=True)
class DepthConfig(Settings):
    """How sweeps become depth images. Each field is a ROS parameter of the same name."""

    model: str = setting(
        "",
        "A model file, or a shipped model such as free or pruned; empty for the default.",
    )
    backend: str = setting(
        "auto",
        "Back end: auto picks the fastest that works, and cpu the fastest CPU kernels.",
        choices=BACKENDS,
    )
    threads: int = setting(1, "Threads for one sweep.", limits=(1, 64))
    image: str = setting(
        "rectified", "The camera image that depth lines up with.", choices=("rectified", "raw")
    )
    crop: tuple[int, int, int, int] = setting(
        (0, 0, 0, 0),
        "x, y, width and height in camera pixels, before scaling; a size of 0 runs to the edge.",
        limits=(0, MAX_SIDE),
    )
    scale: float = setting(1.0, "Output size over the cropped size.", limits=(0.01, 4.0))
    min_depth: float = setting(0.1, "Nearer returns are ignored (m).", limits=(0.01, 1000.0))
    max_depth: float = setting(250.0, "Farther returns are ignored (m).", limits=(0.01, 1000.0))
    max_gap_deg: float = setting(
        0.0,
        "No wider gap between rings is filled (degrees). 0 is no cap, or 5 with an older model.",
        limits=(0.0, 30.0),
    )
    remove_hidden: bool = setting(True, "Drop returns that the camera cannot see.")
    guided: bool = setting(False, "With an image, depth edges follow its edges.")
    extend: bool = setting(
        False, "Extrapolate the ground and upright surfaces beyond the rings, in the image only."
    )
    cloud_min_confidence: float = setting(
        0.95, "The cloud leaves out pixels of lower confidence.", limits=(0.0, 1.0)
    )
    cloud_step: int = setting(1, "The cloud takes every n-th row and column.", limits=(1, 64))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_depth >= self.max_depth:
            raise InputError(
                f"min_depth ({self.min_depth}) must be below max_depth ({self.max_depth})"
            )
