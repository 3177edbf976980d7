"""RViz markers. A camera gives no distance, so they stand 1 m along its optical axis."""

import math
from typing import Any

from geometry_msgs.msg import Point
from visualization_msgs.msg import Marker, MarkerArray

from neuro_perception.gestures.vote import Gesture
from neuro_perception.motion.detector import MovingObject
from neuro_perception.motion.field import Lens

_GREEN, _RED = (0.1, 1.0, 0.3), (1.0, 0.1, 0.1)


def gesture_marker(header: Any, gesture: Gesture) -> Any:
    marker = _marker(header, "gesture", 0, Marker.TEXT_VIEW_FACING, _GREEN)
    marker.text, marker.scale.z, marker.pose.position.z = gesture.label, 0.15, 1.0
    marker.lifetime.sec = 2
    return marker


def object_markers(header: Any, objects: list[MovingObject], lens: Lens) -> Any:
    """A box for each object, red if it looms. They replace those before."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for thing in objects:
        colour = _RED if thing.time_to_contact < math.inf else _GREEN
        marker = _marker(header, "motion", thing.id % 2**31, Marker.LINE_STRIP, colour)
        marker.scale.x = 0.005
        marker.points = [
            Point(
                x=(thing.x + across * thing.width / 2 - lens.cx) / lens.fx,
                y=(thing.y + down * thing.height / 2 - lens.cy) / lens.fy,
                z=1.0,
            )
            for across, down in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
        ]
        markers.append(marker)
    return MarkerArray(markers=markers)


def _marker(header: Any, name: str, number: int, kind: int, colour: tuple[float, ...]) -> Any:
    marker = Marker(header=header, ns=name, id=number, type=kind)
    marker.color.r, marker.color.g, marker.color.b = colour
    marker.color.a = 1.0
    return marker
