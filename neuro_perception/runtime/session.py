"""What every back end makes of a graph."""

from typing import Any, Protocol

from numpy.typing import NDArray


class Session(Protocol):
    """A graph at one size. Write into `inputs`, call `run`, read `outputs`."""

    inputs: dict[str, NDArray[Any]]
    outputs: dict[str, NDArray[Any]]

    def run(self, rows: range | None = None) -> None:
        """Compute the outputs. Given rows, the others may be stale."""
