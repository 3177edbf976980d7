"""What the driver needs of a bus."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Memory(Protocol):
    """Contiguous memory that the accelerator can reach. It is freed with this object."""

    address: int
    array: NDArray[np.uint8]

    def flush(self) -> None:
        """Let the accelerator see what was written to `array`."""

    def invalidate(self) -> None:
        """Let `array` show what the accelerator wrote."""


class Bus(Protocol):
    """Times are on the accelerator's own clock."""

    description: str

    def read(self, offset: int) -> int:
        """A register."""

    def write(self, offset: int, value: int) -> None:
        """A register."""

    def allocate(self, size: int) -> Memory:
        """Raises `InputError` if there is not that much."""

    def wait_for_interrupt(self, seconds: float) -> None:
        """Return on the interrupt or after that time, and perhaps for no reason."""

    def now(self) -> float:
        """Seconds."""

    def reset(self) -> None:
        """Reset the accelerator and its interconnect. Memory keeps its contents."""
