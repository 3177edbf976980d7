"""What the network's pre- and post-processing has to provide, on any back end."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.view import Gaps, Projection, View

PROCESSING = "depth-blend"
FEATURE_CHANNELS = 32
CANDIDATES = 11
HEAD_CHANNELS = 4 * (CANDIDATES + 2)  # Each 2x2: the candidates' logits, a factor, a confidence.
PIXELS_PER_CELL = 4  # The network runs at a quarter of the image's resolution.

Image = NDArray[np.float32]
Codes = NDArray[np.int8]


def network_size(height: int, width: int) -> tuple[int, int]:
    """The size of the network's input and output, for an image."""
    return -(-height // PIXELS_PER_CELL), -(-width // PIXELS_PER_CELL)


class FillReport(NamedTuple):
    """What the fill found in a sparse image."""

    returns: int
    hidden: int
    reach: int  # Pixels by which each return is widened to either side.
    ring_gap: int  # The median number of rows between rings.
    support: int  # No valid pixel is farther from the rows that hold returns.
    first_row: int  # The rows that hold returns.
    end_row: int

    @property
    def head_rows(self) -> range:
        """The rows of the network's output that a valid pixel can depend on. The rest is sky."""
        if not self.returns:
            return range(0)
        first, last = max(self.first_row - self.support, 0), self.end_row + self.support
        return range(first // PIXELS_PER_CELL, last // PIXELS_PER_CELL + 1)


Dense = tuple[FillReport, Image, Image]  # With depth and confidence.


class Stages(Protocol):
    """The stages for one image size, with the fill kept between `prepare` and `blend`."""

    def project(self, points: Image, projection: Projection) -> Image:
        """The nearest return of each pixel, or 0; valid until the next call."""

    def prepare(self, sparse: Image, epipole: Image, gaps: Gaps, features: Codes, /) -> FillReport:
        """Erase hidden returns from `sparse`, fill between the others, and write `features`."""

    def nearest(self, sparse: Image) -> NDArray[np.int16]:
        """DepthNet's input."""

    def blend(self, head: Codes) -> tuple[Image, Image]:
        """New depth and confidence images, from the network's output."""

    @staticmethod
    def cloud(view: View, depth: Image, confidence: Image, minimum: float, step: int) -> Image:
        """x, y, z and confidence of the pixels that are sure enough and not on a jump."""
