"""KITTI's PNGs. Depth is 16-bit grey: metres times 256, with 0 for none."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import check_image_size

STEPS_PER_METRE = 256


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with _opened(path) as image:
        return image.size


def load_depth(path: Path) -> NDArray[np.float32]:
    """A depth PNG in metres."""
    with _opened(path) as image:
        if image.mode not in ("I;16", "I"):  # Older Pillows widen it to the second.
            raise InputError(f"depth must be 16-bit grey, but its mode is {image.mode}")
        image.load()
        return np.asarray(image).astype(np.float32) / np.float32(STEPS_PER_METRE)


def encode_png(pixels: NDArray[np.uint16]) -> bytes:
    """A 16-bit grey PNG."""
    buffer = io.BytesIO()
    # Higher levels take several times as long as the depth itself, to save a few per cent.
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our limit is lower.
            image = Image.open(path, formats=["PNG"])
        with image:
            check_image_size(*image.size)
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a usable PNG: {error}") from error
