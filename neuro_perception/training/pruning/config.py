"""Settings of pruning. Importing them needs no torch."""

import dataclasses
from dataclasses import dataclass
from typing import TypeVar

from neuro_perception.errors import InputError
from neuro_perception.runtime.native import INSTRUCTION_SETS
from neuro_perception.settings import Settings, setting
from neuro_perception.training.config import RunConfig
from neuro_perception.training.spiking.config import FeedConfig

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class PruningConfig(FeedConfig, RunConfig):
    """What to remove, how much of it, and how long to train after. A goal of 0 is not set."""

    method: str = setting(
        "channels",
        "What is removed: whole channels, the blocks that the sparse kernels skip, or single "
        "weights, which saves no time.",
        choices=("channels", "blocks", "weights"),
    )
    sparsity: float = setting(0.0, "Goal: this share of the weights goes.", limits=(0.0, 0.99))
    budget_ms: float = setting(
        0.0,
        "Goal: the network takes this long on one thread here, for 1216x352 or for one step.",
        limits=(0.0, 1e5),
    )
    max_loss: float = setting(
        0.0,
        "Goal: as small as it gets for this many percent more MAE, or points less accuracy.",
        limits=(0.0, 1000.0),
    )
    multiple: int = setting(
        16,
        "Channel counts stay multiples of this: 16 suits the kernels, 32 the FPGA's lanes and 64 "
        "a cache line.",
        limits=(4, 64),
    )
    backend: str = setting("cpu", "The kernels that are timed.", choices=("cpu", *INSTRUCTION_SETS))
    generations: int = setting(
        0, "Of the genetic search; 0 goes by each layer's sensitivity alone.", limits=(0, 10**4)
    )
    population: int = setting(16, "Of the genetic search.", limits=(4, 1000))
    stage_steps: int = setting(100, "Steps of fine-tuning after each 5%.", limits=(0, 10**6))
    steps: int = setting(3000, "Steps of fine-tuning at the end.", limits=(0, 10**7))
    learning_rate: float = setting(0.002, "The peak.", limits=(1e-6, 1.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(map(bool, (self.sparsity, self.budget_ms, self.max_loss))) > 1:
            raise InputError("give one goal: sparsity, budget_ms or max_loss")

    @property
    def has_goal(self) -> bool:
        """Without one, the network is only studied."""
        return bool(self.sparsity or self.budget_ms or self.max_loss)

    def applied_to(self, training: S, steps: int = 0, stage: int = 0) -> S:
        """A network's training settings, for one round of fine-tuning."""
        own = {name: getattr(self, name) for name in (*RunConfig.describe(), "learning_rate")}
        # Training has seen the batches of the low seeds.
        own |= {"steps": steps, "seed": (self.seed + 1000 * (stage + 1)) % 2**31}
        return dataclasses.replace(training, **{k: own[k] for k in own if k in training.describe()})
