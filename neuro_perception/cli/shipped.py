"""Names for the shipped models, in commands that take a model of either sense."""

import os
from pathlib import Path

from neuro_perception.depth.model import NAMED_MODELS as DEPTH_MODELS
from neuro_perception.gestures.model import NAMED_MODELS as GESTURE_MODELS

_MODELS = {path.stem: path for path in (*DEPTH_MODELS.values(), *GESTURE_MODELS.values())}
SHIPPED_NAMES = "a shipped one: " + ", ".join(_MODELS)


def model_path(name: str) -> Path:
    """A shipped model goes by its file's name, without the suffix."""
    return _MODELS.get(name) or Path(os.path.expanduser(name))  # noqa: PTH111
