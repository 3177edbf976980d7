"""Settings of gesture recognition."""

from dataclasses import dataclass

from neuro_perception.runtime.native import INSTRUCTION_SETS
from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class GestureConfig(Settings):
    """Each field is a ROS parameter of the same name."""

    model: str = setting("", "Gesture model file, or pruned; empty for the default.")
    backend: str = setting(
        "auto",
        "Kernels to run; auto is the CPU's fastest.",
        choices=("auto", "cpu", "cuda", *INSTRUCTION_SETS),
    )
    min_confidence: float = setting(
        0.8, "A gesture is reported once its vote reaches this.", limits=(0.5, 1.0)
    )
