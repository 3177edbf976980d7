"""Dense depth from LiDAR sweeps, and gestures and moving objects from event cameras.

The names in `__all__` are the public Python interface. The sub-packages are internal.
"""

import importlib

TYPE_CHECKING = False  # Importing `typing` would delay the command's handling of Ctrl-C.
if TYPE_CHECKING:
    from typing import Any

    from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
    from neuro_perception.depth.completion.config import DepthConfig
    from neuro_perception.depth.pipeline import DepthPipeline, DepthResult
    from neuro_perception.errors import InputError
    from neuro_perception.events.gestures.vote import Gesture
    from neuro_perception.events.motion.detector import MovingObject
    from neuro_perception.events.pipeline import EventPipeline, EventResult
    from neuro_perception.recordings.events.recording import read_events
    from neuro_perception.recordings.recording import read_lidar
    from neuro_perception.sensors.camera import Camera

__version__ = "0.2.0"
__all__ = [
    "Camera",
    "DepthCompleter",
    "DepthConfig",
    "DepthImage",
    "DepthPipeline",
    "DepthResult",
    "EventPipeline",
    "EventResult",
    "Gesture",
    "InputError",
    "MovingObject",
    "__version__",
    "read_events",
    "read_lidar",
]
# Loaded on first use, so that a node pays only for its own sense.
_MODULES = {
    "depth.completion.completer": ("DepthCompleter", "DepthImage"),
    "depth.completion.config": ("DepthConfig",),
    "depth.pipeline": ("DepthPipeline", "DepthResult"),
    "errors": ("InputError",),
    "events.gestures.vote": ("Gesture",),
    "events.motion.detector": ("MovingObject",),
    "events.pipeline": ("EventPipeline", "EventResult"),
    "recordings.events.recording": ("read_events",),
    "recordings.recording": ("read_lidar",),
    "sensors.camera": ("Camera",),
}


def __getattr__(name: str) -> "Any":
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
