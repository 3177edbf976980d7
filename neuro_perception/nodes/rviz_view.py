"""One of the views in `config/rviz`, fitted to a robot."""

import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.files import shared_file
from neuro_perception.sensors.transforms import Matrix

_SCENE_VIEWS, _EVENT_VIEWS = ("all", "depth", "cloud"), ("events", "gestures", "motion")
VIEWS = *_SCENE_VIEWS, *_EVENT_VIEWS
SHOWN_TOPICS = (
    *("depth/sweep", "depth/points", "depth/obstacles", "depth/scan"),
    *("depth/coloured", "depth/confidence", "depth/overlay"),
    *("events/preview", "events/annotated"),
    *("gesture/saliency", "gesture/marker", "motion/markers"),
)
_PICTURES_ONLY = "gestures"  # All that the event camera gives.
_STAND_BACK = 1.35  # Times the scene's distance from the camera.


def rviz_path() -> str:
    if not (path := shutil.which("rviz2")):
        raise InputError("rviz is asked for, but rviz2 is not installed")
    return path


class RvizView:
    """`topic_of` gives a display's full topic, or nothing where that sense is off.

    A view with nothing left to show gives way to that of the other sense.
    """

    def __init__(self, name: str, topic_of: Callable[[str], str]) -> None:
        has_depth, has_events = topic_of("depth/coloured"), topic_of("events/annotated")
        if not has_depth and name in _SCENE_VIEWS:
            name = _PICTURES_ONLY
        elif not has_events and name in _EVENT_VIEWS:
            name = "all"
        self.name, self.has_scene = name, name in _SCENE_VIEWS
        self._content = yaml.safe_load(shared_file(f"config/rviz/{name}.rviz").read_bytes())
        self._manager: dict[str, Any] = self._content["Visualization Manager"]
        displays = self._manager["Displays"]
        for display in displays:
            display["Topic"]["Value"] = topic_of(display["Topic"]["Value"])
        displays[:] = [each for each in displays if each["Topic"]["Value"]]

    @property
    def fixed_frame(self) -> str:
        return str(self._manager["Global Options"]["Fixed Frame"])

    @fixed_frame.setter
    def fixed_frame(self, frame: str) -> None:
        self._manager["Global Options"]["Fixed Frame"] = frame

    def aim(self, camera_frame: str, pose: Matrix, points: NDArray[np.float32]) -> None:
        """Look over the camera's shoulder. `pose` takes its points into the fixed frame."""
        if not len(points):
            return
        beyond = points[
            points[:, 2] >= np.median(points[:, 2])
        ]  # Near ground fills half the image.
        middle, ahead = pose[:3, :3] @ np.median(beyond, axis=0), pose[:3, 2]
        self._manager["Views"]["Current"] |= {
            "Target Frame": camera_frame,  # RViz follows its place, but not its turn.
            "Focal Point": dict(zip("XYZ", middle.round(2).tolist(), strict=True)),
            "Distance": round(_STAND_BACK * float(np.linalg.norm(middle)), 2),
            "Yaw": round(math.atan2(-ahead[1], -ahead[0]) % math.tau, 3),
        }

    def use_camera_colours(self) -> None:
        for display in self._manager["Displays"]:
            if display["Name"] == "Dense cloud":
                display["Color Transformer"] = "RGB8"

    def write(self, folder: Path) -> Path:
        (path := folder / f"{self.name}.rviz").write_text(yaml.safe_dump(self._content))
        return path
