"""Moments of an event stream, side by side, with what was found in them."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from neuro_perception.sensors.events import EventBatch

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
