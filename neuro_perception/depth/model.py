"""Loads a model that the depth pipeline can run."""

import os
from pathlib import Path

from neuro_perception.depth.stages import (
    FEATURE_CHANNELS,
    HEAD_CHANNELS,
    PROCESSING,
    PROCESSING_VERSION,
)
from neuro_perception.errors import InputError
from neuro_perception.runtime.model_file import Model, load_model

SHIPPED_MODEL = Path(__file__).parent.parent / "models" / "depth.safetensors"


def load_depth_model(name: str = "") -> Model:
    """The model in the named file, or the shipped one."""
    path = Path(os.path.expanduser(name or SHIPPED_MODEL))  # noqa: PTH111 - Path's raises on a typo
    model = load_model(path)
    if model.processing != PROCESSING:
        raise InputError(f"{path} is a model for {model.processing!r}, not for {PROCESSING!r}")
    if model.processing_version != PROCESSING_VERSION:
        raise InputError(
            f"{path} needs version {model.processing_version} of the depth processing, and this "
            f"release has {PROCESSING_VERSION}: upgrade neuro_perception"
        )
    graph = model.graph
    ports = [(name, graph.shape(name, 2, 2)) for name in (*graph.inputs, *graph.outputs)]
    if ports != [("features", (2, 2, FEATURE_CHANNELS)), ("head", (2, 2, HEAD_CHANNELS))]:
        raise InputError(
            f"{path} must take 'features' ({FEATURE_CHANNELS} channels) "
            f"and give 'head' ({HEAD_CHANNELS} channels, the same size)"
        )
    return model
