"""What pruning needs to know about a kind of network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.model_file import Model
from neuro_perception.runtime.passes import Link

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Part:
    """A layer's arrays, as views: writing to them changes the network."""

    name: str
    link: Link
    weights: Floats | None  # (out, taps, in), where `in` is 1 unless the layer mixes channels.
    vectors: Sequence[Floats] = ()  # One value for each output channel.
    gain: Floats | float = 1.0  # What a batch norm multiplies each output by.
    block: tuple[int, int] | None = None  # Outputs and inputs that go together; None for never.


class Subject(Protocol):
    """A trained network, with its data. Networks and graphs are of the subject's own types."""

    model: Model
    network: Any
    ports: tuple[str, ...]
    loss_unit: str

    def parts(self, network: Any) -> list[Part]:
        """Its layers, in order."""

    def blank(self, widths: Mapping[str, int]) -> Any:
        """An untrained network with these channel counts."""

    def tune(self, network: Any, steps: int, stage: int) -> None:
        """Train it, with its zeros kept. Each stage draws other batches."""

    def rough_graph(self, network: Any) -> Any:
        """Its integer form, made quickly."""

    def graph(self, network: Any) -> Any:
        """Its integer form, made as well as training makes it."""

    def scores(self, graph: Any, quick: bool) -> dict[str, float]:
        """On the held-out data, or a sample of it."""

    def loss(self, scores: dict[str, float], before: dict[str, float]) -> float:
        """How much worse these scores are, in `loss_unit`."""

    def workload(self, graph: Any) -> tuple[Callable[[], None], float]:
        """Runs the network alone on one thread, and how many such runs make a sweep or a step."""

    def save(self, model: Model, network: Any, out: Path) -> None:
        """Write the model, and whatever goes beside it."""
