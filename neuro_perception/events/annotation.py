"""The event picture with what was found in it, for people."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from neuro_perception.events.gestures.focus import Box
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.motion.detector import MovingObject

_LEAST_WIDTH = 320  # A smaller picture is enlarged, or the text would cover it.
_MOVING, _LOOMING, _GESTURE = (30, 255, 80), (255, 30, 30), (255, 220, 0)


def annotated(
    preview: NDArray[np.uint8], objects: Sequence[MovingObject], gesture: Gesture | None
) -> NDArray[np.uint8]:
    """In RGB: a box and the id for each object, and the gesture's box and label."""
    zoom = -(-_LEAST_WIDTH // preview.shape[1])
    picture = Image.fromarray(preview.repeat(zoom, axis=0).repeat(zoom, axis=1)).convert("RGB")
    pen, size = ImageDraw.Draw(picture), max(picture.width // _LEAST_WIDTH, 1)

    def draw(box: Box | MovingObject, text: str, colour: tuple[int, int, int], scale: int) -> None:
        left, top = zoom * (box.x - box.width / 2), zoom * (box.y - box.height / 2)
        corner = left + zoom * box.width, top + zoom * box.height
        pen.rectangle((left, top, *corner), outline=colour, width=size + 1)
        text = text.encode("latin-1", "replace").decode("latin-1")  # All that the font has.
        tag = Image.new("RGB", (math.ceil(pen.textlength(text)) + 4, 13), colour)
        ImageDraw.Draw(tag).text((2, 0), text, fill=(0, 0, 0))
        tag = tag.resize((scale * tag.width, scale * tag.height))
        x = max(min(round(left), picture.width - tag.width), 0)
        picture.paste(tag, (x, max(round(top) - tag.height, 0)))

    for thing in objects:
        if math.isfinite(thing.time_to_contact):
            draw(thing, f"{thing.id}: {thing.time_to_contact:.2f} s", _LOOMING, size)
        else:
            draw(thing, str(thing.id), _MOVING, size)
    if gesture:
        draw(gesture.box, gesture.label, _GESTURE, 2 * size)  # Legible in a small pane.
    return np.asarray(picture)
