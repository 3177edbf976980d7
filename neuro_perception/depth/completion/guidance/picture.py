"""Checks a camera's image, and lines it up with the depth image."""

from collections.abc import Callable

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray

from neuro_perception.depth.completion.stages import Image
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import BILINEAR

Rgb = NDArray[np.uint8]  # height x width x 3, RGB


def checked_image(image: ArrayLike, camera: Camera) -> NDArray[np.uint8]:
    """A mono or RGB image of the camera's full size."""
    try:
        array = np.asarray(image)
    except (TypeError, ValueError) as error:
        raise InputError(f"the image must be a plain array of bytes: {error}") from error
    if array.dtype != np.uint8:
        raise InputError(f"the image must be uint8, not {array.dtype}")
    size = camera.height, camera.width
    if array.shape not in (size, (*size, 3)):
        raise InputError(
            f"the image has shape {array.shape}, but the camera's image is "
            f"{camera.width}x{camera.height}: expected {size} for mono or {(*size, 3)} for RGB"
        )
    return array


def cropped_and_scaled(
    image: NDArray[np.uint8], crop: tuple[int, int, int, int], output: Camera
) -> Rgb:
    """A new RGB array: the image cropped, then scaled to the output's size."""
    x, y, width, height = crop
    image = image[y:, x:][: height or None, : width or None]
    if image.shape[:2] != (output.height, output.width):
        whole = PIL.Image.fromarray(np.ascontiguousarray(image))
        image = np.asarray(whole.resize((output.width, output.height), BILINEAR))
    return np.stack([image] * 3, axis=-1) if image.ndim == 2 else image.copy(order="C")


def cloud_colours(
    picture: Rgb, confidence: Image, minimum: float, cloud_of: Callable[[Image, float], Image]
) -> NDArray[np.uint8]:
    """RGB of each point of `cloud_of(confidence, minimum)`."""
    # 24 bits fit a float32 exactly, so colours can ride through the cloud as its confidence.
    red, green, blue = (picture[..., channel].astype(np.int32) for channel in range(3))
    is_sure = confidence >= np.float32(minimum)
    packed = np.where(is_sure, red | green << 8 | blue << 16, -1).astype(np.float32)
    return cloud_of(packed, 0.0)[:, 3].astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].copy()
