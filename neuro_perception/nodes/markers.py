"""RViz markers as messages."""

from typing import Any

from geometry_msgs.msg import Point
from visualization_msgs.msg import Marker, MarkerArray

from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.motion.detector import MovingObject
from neuro_perception.events.motion.field import Pinhole
from neuro_perception.nodes.marker_fields import Fields, gesture_fields, object_fields


def gesture_marker(header: Any, gesture: Gesture) -> Any:
    return _filled(Marker(header=header), gesture_fields(gesture))


def object_markers(header: Any, objects: list[MovingObject], lens: Pinhole) -> Any:
    markers = [_filled(Marker(header=header), each) for each in object_fields(objects, lens)]
    return MarkerArray(markers=markers)


def _filled(message: Any, fields: Fields) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _filled(getattr(message, name), value)
        else:
            setattr(message, name, [Point(**each) for each in value] if name == "points" else value)
    return message
