"""The demo's pictures."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from neuro_perception.depth.colours import DEPTH_COLOURS, coloured
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.events import EventBatch
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

_BACKGROUND, _TEXT = (44, 46, 54), (232, 234, 240)
_CONFIDENCE_COLOURS = (230, 40, 90), (250, 170, 60), (70, 90, 110)
_DEPTH_TICKS_M = 5, 10, 20, 40, 80  # Doubling, so evenly spaced on the logarithmic scale.
_MARGIN, _TITLE_HEIGHT, _LEGEND_WIDTH = 20, 48, 320


def draw_comparison(
    sweep: Sweep,
    camera: Camera,
    lidar_to_camera: Matrix,
    depth: NDArray[np.float32],
    confidence: NDArray[np.float32],
    truth: NDArray[np.float32],
) -> Image.Image:
    """Four panels, each the size of the camera's image."""
    dots, returns = _returns_as_dots(sweep, camera, lidar_to_camera)
    valid = np.isfinite(depth)
    error_cm = 100 * np.nanmedian(np.abs(depth - truth))
    metres = DEPTH_COLOURS, [f"{tick} m" for tick in _DEPTH_TICKS_M]
    shown = np.where(valid, confidence, np.nan)
    panels = [
        (f"In: one LiDAR sweep, {returns:,} returns in view", _on_depth_scale(dots), *metres),
        (f"Out: depth for {valid.sum():,} pixels (black: none)", _on_depth_scale(depth), *metres),
        (f"Truth: the median error is {error_cm:.1f} cm", _on_depth_scale(truth), *metres),
        ("Out: confidence", shown, _CONFIDENCE_COLOURS, ["0", "0.5", "1"]),
    ]
    cell_width, cell_height = camera.width + _MARGIN, camera.height + _TITLE_HEIGHT
    picture = Image.new("RGB", (2 * cell_width + _MARGIN, 2 * cell_height + _MARGIN), _BACKGROUND)
    for index, (title, fractions, colours, ticks) in enumerate(panels):
        left, top = _MARGIN + index % 2 * cell_width, _TITLE_HEIGHT + index // 2 * cell_height
        picture.paste(_coloured(fractions, colours), (left, top))
        ImageDraw.Draw(picture).text((left, top - 34), title, _TEXT, _font(24))
        _draw_legend(picture, left + camera.width - _LEGEND_WIDTH - _MARGIN, top, colours, ticks)
    return picture


def _returns_as_dots(
    sweep: Sweep, camera: Camera, lidar_to_camera: Matrix
) -> tuple[NDArray[np.float32], int]:
    """An image of the returns, two pixels square so that they show, and their count."""
    points = np.c_[sweep.points, np.ones(len(sweep.points))]
    u, v, z = np.reshape(camera.p, (3, 4)) @ lidar_to_camera @ points.T
    u, v = np.rint(u / z), np.rint(v / z)
    seen = (z > 0) & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    dots = np.full((camera.height + 1, camera.width + 1), np.nan, np.float32)
    for down, right in np.ndindex(2, 2):
        np.fmin.at(dots, (v[seen].astype(int) + down, u[seen].astype(int) + right), z[seen])
    return dots[:-1, :-1], int(seen.sum())


def _on_depth_scale(depth: NDArray[np.float32]) -> Any:
    near, far = _DEPTH_TICKS_M[0], _DEPTH_TICKS_M[-1]
    return np.log(depth / near) / np.log(far / near)


def _coloured(fractions: Any, colours: Any) -> Image.Image:
    return Image.fromarray(coloured(np.nan_to_num(fractions), ~np.isnan(fractions), colours))


def _draw_legend(
    picture: Image.Image, left: int, bottom: int, colours: Any, ticks: list[str]
) -> None:
    ramp = np.tile(np.linspace(0, 1, _LEGEND_WIDTH), (10, 1))
    picture.paste(_coloured(ramp, colours), (left, bottom - 16))
    draw, font = ImageDraw.Draw(picture), _font(15)
    for x, tick in zip(np.linspace(left, left + _LEGEND_WIDTH, len(ticks)), ticks, strict=True):
        draw.text((x - draw.textlength(tick, font) / 2, bottom - 36), tick, _TEXT, font)


def _font(size: int) -> Any:
    try:
        return ImageFont.load_default(size)
    except TypeError:  # Before Pillow 10.1, as with Humble, the built-in font has one size.
        return ImageFont.load_default()


_COLOURS = np.array([(70, 130, 255), (255, 200, 70)], np.uint8)  # Darker, and brighter.


class Panel(NamedTuple):
    """Boxes are left, top, right and bottom."""

    batch: EventBatch
    caption: str
    boxes: list[tuple[float, float, float, float]]


def draw_panels(panels: list[Panel]) -> Image.Image:
    """All are of one sensor."""
    width, height = panels[0].batch.size
    picture = Image.new("RGB", (len(panels) * (width + 2) - 2, height), "grey")
    for index, (batch, caption, boxes) in enumerate(panels):
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[batch.events["y"], batch.events["x"]] = _COLOURS[batch.events["on"]]
        draw = ImageDraw.Draw(part := Image.fromarray(pixels))
        for box in boxes:
            draw.rectangle(box, outline="red", width=2)
        draw.rectangle((0, 0, width, 18), fill="black")
        draw.text((6, 4), caption, fill="white")
        picture.paste(part, (index * (width + 2), 0))
    return picture
