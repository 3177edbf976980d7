"""The parameters of the gateware, and the sets of them that are offered."""

from dataclasses import dataclass

from neuro_perception.errors import InputError

MAX_COLUMNS = 2048  # Accumulators in each lane.
MAX_PAIRED_COLUMNS = MAX_COLUMNS // 2  # Two planes share them.
SIDE_LANE = 7  # It can take the window's unfiltered centre. It lies in every word's first beat.
BANKS = 3  # Of the window memory: one for each row of a 3x3 window.
BANK_WORDS = 8192
RESIDUAL_WORDS = 8192
OUTBOX_WORDS = 4096
BEAT_BYTES = 16
BURST_BEATS = 16
BURST_BYTES = BEAT_BYTES * BURST_BEATS


@dataclass(frozen=True)
class Build:
    """A word is one pixel of `lanes` channels, each of `bits` bits."""

    lanes: int
    bits: int
    mhz: int = 200

    def __post_init__(self) -> None:
        if self.lanes not in (8, 16, 32) or self.bits not in (8, 16):
            raise InputError(f"a build has 8, 16 or 32 lanes of 8 or 16 bits, not {self}")
        if not 25 <= self.mhz <= 333:  # The most that the processor's AXI ports take.
            raise InputError(f"a build runs at 25 to 333 MHz, not {self.mhz}")

    @property
    def parameter_words(self) -> int:
        """The depth of the parameter memory."""
        return 8192 if self.lanes == 32 else 16384

    def planes(self, channels: int) -> int:
        """The words in a pixel."""
        return -(-channels // self.lanes)

    def __str__(self) -> str:
        return f"{self.lanes} lanes of {self.bits} bits at {self.mhz} MHz"


BUILDS = {"full": Build(32, 16), "int8": Build(32, 8), "small": Build(16, 8, mhz=100)}
