"""The report's pictures, as data URLs, kept on disk until it is written."""

import base64
import functools
import io
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from neuro_perception.depth.colours import BACKGROUND, coloured, coloured_depth
from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.obstacles.finder import Obstacles

MAX_SIDE = 640
WORST_ERROR = 0.1
# The report draws its keys from these.
SCALE_COLOURS = (68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)
ERROR_COLOURS = (40, 110, 200), (230, 230, 160), (255, 60, 30)
_PLAN_SIDE = 400


def data_url(pixels: Rgb) -> str:
    """A JPEG, reduced if it is large."""
    image, data = Pillow.fromarray(pixels), io.BytesIO()
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    image.save(data, "JPEG", quality=80, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()


def depth_picture(depth: Image) -> str:
    return data_url(coloured_depth(_thinned(depth)))


def confidence_picture(confidence: Image) -> str:
    confidence = _thinned(confidence)
    return data_url(coloured(confidence, confidence > 0, SCALE_COLOURS))


def input_picture(sparse: Image, photo: NDArray[np.uint8] | None) -> str:
    """The returns, over the camera's image if there is one."""
    dots = _largest(sparse)
    picture = coloured_depth(dots)
    if photo is not None:
        grey = np.asarray(Pillow.fromarray(photo).convert("L").resize(dots.shape[::-1]))
        picture[dots == 0] = (grey[dots == 0] * 0.7)[:, None]
    return data_url(picture)


def error_picture(depth: Image, truth: Image) -> str:
    """As a share of the true depth. An invalid pixel counts as the worst."""
    known = np.flatnonzero(truth > 0)
    share = np.zeros_like(truth)
    share.put(known, 1e-6 + np.nan_to_num(np.abs(depth.take(known) / truth.take(known) - 1), nan=1))
    share = _largest(share)
    return data_url(coloured(share / WORST_ERROR, share > 0, ERROR_COLOURS))


def obstacle_picture(obstacles: Obstacles) -> str:
    """From above, with x up the page. Free space is grey, and a ring marks every 10 m."""
    points, ranges, reach = obstacles
    distance, beam, is_ring = _plan(reach, len(ranges))
    pixel = 2 * reach / _PLAN_SIDE
    is_free = distance < np.minimum(ranges, reach).take(beam)
    grey = np.where(is_free, np.uint8(70), np.uint8(BACKGROUND))
    grey[is_ring] = 120
    picture = np.dstack([grey] * 3)
    rows, columns = ((reach - points[:, :2].T) / pixel).astype(int).clip(1, _PLAN_SIDE - 1)
    for down, right in np.ndindex(2, 2):
        picture[rows - down, columns - right] = 255, 170, 40
    return data_url(picture)


@functools.lru_cache(maxsize=1)
def _plan(reach: float, beams: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Each pixel's distance and beam, and whether it lies on a ring."""
    x, y = (0.5 - (np.indices((_PLAN_SIDE,) * 2) + 0.5) / _PLAN_SIDE) * 2 * reach
    distance, pixel = np.hypot(x, y), 2 * reach / _PLAN_SIDE
    beam = np.rint((np.arctan2(y, x) / np.pi + 1) * beams / 2).astype(int) % beams
    return distance, beam, ((distance + pixel) % 10 < pixel) & (distance < reach)


def saliency_picture(cells: NDArray[np.uint8]) -> str:
    return data_url(coloured(cells / 255, np.ones(cells.shape, bool), SCALE_COLOURS))


def _step(image: Image) -> int:
    return -(-int(max(image.shape)) // MAX_SIDE)


def _thinned(image: Image) -> Image:
    return image[:: _step(image), :: _step(image)]


def _largest(sparse: Image) -> Image:
    """Thinned without losing a return."""
    step, dots = _step(sparse), np.zeros_like(_thinned(sparse))
    rows, columns = np.divmod(np.flatnonzero(sparse > 0), sparse.shape[1])
    np.maximum.at(dots, (rows // step, columns // step), sparse[rows, columns])
    return dots


class Gallery:
    """Past its limit it drops every second moment, so a recording of any length is spread evenly.

    Highlights are kept whatever happens, up to a quarter of the limit.
    """

    def __init__(self, folder: Path, limit: int, period_s: float = 0.0) -> None:
        self._file, self._limit = tempfile.TemporaryFile(dir=folder), limit  # noqa: SIM115
        self._period_s, self._last_s = period_s, -period_s
        self._regular: list[int] = []  # Offsets in the file.
        self._highlights: list[int] = []

    def wants(self, time_s: float, is_highlight: bool) -> bool:
        return self._is_kept(is_highlight) or time_s >= self._last_s + self._period_s

    def add(self, time_s: float, moment: dict[str, Any], is_highlight: bool = False) -> None:
        if self._is_kept(is_highlight):
            self._highlights.append(self._file.tell())
        else:
            self._regular.append(self._file.tell())
            self._last_s = time_s
        self._file.write(json.dumps({"time_s": round(time_s, 3), **moment}).encode() + b"\n")
        if len(self._regular) > self._limit:
            self._regular, self._period_s = self._regular[::2], 2 * self._period_s

    def moments(self) -> Iterator[bytes]:
        """As JSON, in order."""
        for offset in sorted(self._regular + self._highlights):
            self._file.seek(offset)
            yield self._file.readline()

    def close(self) -> None:
        self._file.close()

    def _is_kept(self, is_highlight: bool) -> bool:
        return is_highlight and len(self._highlights) < self._limit // 4
