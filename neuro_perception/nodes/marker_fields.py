"""RViz markers as plain fields, for the nodes and for replay alike.

What has no distance stands 1 m along the optical axis.
"""

import math
from typing import Any

from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.motion.detector import MovingObject
from neuro_perception.events.motion.field import Pinhole

Fields = dict[str, Any]
_LINE_STRIP, _TEXT_VIEW_FACING, _DELETE_ALL = 4, 9, 3
_GREEN, _RED = (0.1, 1.0, 0.3), (1.0, 0.1, 0.1)


def gesture_fields(gesture: Gesture) -> Fields:
    return _marker("gesture", 0, _TEXT_VIEW_FACING, _GREEN) | {
        "text": gesture.label,
        "scale": {"z": 0.15},
        "pose": {"position": {"z": 1.0}},
        "lifetime": {"sec": 2},
    }


def object_fields(objects: list[MovingObject], lens: Pinhole) -> list[Fields]:
    """A box for each object, red if it looms. They replace those before."""
    markers: list[Fields] = [{"action": _DELETE_ALL}]
    for thing in objects:
        colour = _RED if thing.time_to_contact < math.inf else _GREEN
        z = 1.0 if math.isnan(thing.distance) else thing.distance * thing.bearing[2]
        points = [
            {
                "x": z * (thing.x + across * thing.width / 2 - lens.cx) / lens.fx,
                "y": z * (thing.y + down * thing.height / 2 - lens.cy) / lens.fy,
                "z": z,
            }
            for across, down in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
        ]
        marker = _marker("motion", thing.id % 2**31, _LINE_STRIP, colour)
        markers.append(marker | {"scale": {"x": 0.005 * z}, "points": points})
    return markers


def _marker(name: str, number: int, kind: int, colour: tuple[float, ...]) -> Fields:
    rgba = dict(zip("rgba", (*colour, 1.0), strict=True))
    return {"ns": name, "id": number, "type": kind, "color": rgba}
