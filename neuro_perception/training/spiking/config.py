"""Settings of spiking training. Importing them needs no torch."""

from dataclasses import dataclass
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.runtime.spiking.graph import RESETS
from neuro_perception.settings import Settings, setting
from neuro_perception.training.config import TorchConfig

# N-MNIST is small and its clips are short, so these replace the defaults there.
DIGIT_SETTINGS: dict[str, Any] = {"steps": 600, "quantised_steps": 50, "learning_rate": 0.01}


@dataclass(frozen=True, kw_only=True)
class FeedConfig(Settings):
    """How the batches of a spiking network are made."""

    batch: int = setting(24, "Clips in a spiking network's step.", limits=(1, 1024))
    workers: int = setting(0, "Processes that make gesture batches, for a GPU.", limits=(0, 256))
    fresh_clips: float = setting(
        0.0, "New gesture clips to simulate for each step. Each takes 55 kB.", limits=(0.0, 100.0)
    )


@dataclass(frozen=True, kw_only=True)
class SpikingConfig(FeedConfig, TorchConfig):
    """How a spiking network is built and trained."""

    steps: int = setting(13_000, "Steps in float.", limits=(0, 10**7))
    quantised_steps: int = setting(
        150, "Quantisation-aware steps after; 0 quantises after training.", limits=(0, 10**7)
    )
    weight_bits: int = setting(8, "Bits of a weight: 8 or 4.")
    learning_rate: float = setting(0.005, "The peak, in float.", limits=(1e-6, 1.0))
    widen: bool = setting(False, "With --start-from: give its layers the default's widths.")
    surrogate: str = setting("arctan", "A spike's gradient.", choices=("arctan", "sigmoid"))
    reset: str = setting("zero", "What a spike does to its membrane.", choices=RESETS)
    separable: bool = setting(False, "Depthwise-separable second and third convolutions.")
    early_loss: bool = setting(True, "Score the answer at early steps, not only at the last.")
    miss_weight: float = setting(
        2.2, "Of a missed gesture in the loss; more makes a model keener.", limits=(0.1, 100.0)
    )
    rate_penalty: float = setting(0.3, "Of the mean firing rate in the loss.", limits=(0.0, 1e3))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight_bits not in (4, 8):
            raise InputError(f"weight_bits must be 8 or 4, not {self.weight_bits}")
