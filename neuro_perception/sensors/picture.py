"""A camera's picture, decoded only when something looks at it."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import check_image_size

Pixels = NDArray[np.uint8]  # (height, width) grey, or (height, width, 3) RGB
NEAREST, BILINEAR = 0, 2  # Pillow has no names for these that every release knows.


@dataclass(frozen=True, eq=False)
class Picture:
    """`decode` raises `InputError` if the picture is unusable."""

    decode: Callable[[], Pixels]
    stamp_ns: int = 0
    geometry: str = ""  # `raw`, `rectified`, or empty where nothing tells.
    size: int = 0  # Bytes that it holds in memory.
    topic: str = ""


def unpack_picture(source: Path | bytes) -> Pixels:
    """The pixels of a JPEG or PNG."""
    file = source if isinstance(source, Path) else io.BytesIO(source)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our limit is lower.
            image = Image.open(file, formats=["JPEG", "PNG"])
        with image:
            check_image_size(*image.size)
            image.load()
            if image.mode.startswith("I"):
                return narrowed(np.asarray(image).astype(np.uint16))
            return np.asarray(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))
    except UnidentifiedImageError as error:
        raise InputError("it is neither a JPEG nor a PNG") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from error


def narrowed(values: NDArray[np.uint16]) -> Pixels:
    """Eight bits from 16, of which many sensors fill only the low 10, 12 or 14."""
    bits = max(int(values.max()).bit_length(), 10)
    return (values >> (bits + bits % 2 - 8)).astype(np.uint8)
