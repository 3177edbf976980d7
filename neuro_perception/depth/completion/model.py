"""Loads a model that the depth pipeline can run."""

import os
from pathlib import Path
from typing import NamedTuple

from neuro_perception.depth.completion.depthnet import network as depthnet
from neuro_perception.depth.completion.stages import (
    FEATURE_CHANNELS,
    HEAD_CHANNELS,
    PROCESSING,
)
from neuro_perception.depth.completion.view import PROCESSING_VERSION
from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import SHIPPED, load_model_among

SHIPPED_MODEL = SHIPPED / "depth-kitti.safetensors"
NAMED_MODELS = {
    "": SHIPPED_MODEL,
    "kitti": SHIPPED_MODEL,
    "free": SHIPPED / "depth-free.safetensors",
    "pruned": SHIPPED / "depth-kitti-pruned.safetensors",
    "kitti-v1": SHIPPED / "depth.safetensors",
    "pruned-v1": SHIPPED / "depth-pruned.safetensors",
    "simulation": SHIPPED / "depth-simulation.safetensors",
    "depthnet": SHIPPED / "depthnet.safetensors",
    "depthnet-ds": SHIPPED / "depthnet-ds.safetensors",
    "depthnet-pruned": SHIPPED / "depthnet-pruned.safetensors",
}
_VERSIONS = {PROCESSING: PROCESSING_VERSION, depthnet.PROCESSING: depthnet.PROCESSING_VERSION}


class DepthModel(NamedTuple):
    """A network, and the version of the processing around it."""

    graph: Graph
    version: int


def depth_model_path(name: str) -> Path:
    """The file of a shipped model, or else the named file."""
    return NAMED_MODELS.get(name) or Path(os.path.expanduser(name))  # noqa: PTH111


def load_depth_graph(name: str = "") -> Graph:
    """That of a shipped model, or of the one in the named file."""
    return load_depth_model(name).graph


def load_depth_model(name: str = "") -> DepthModel:
    """A shipped one, or the one in the named file."""
    model, path = load_model_among(_VERSIONS, str(depth_model_path(name)))
    if not isinstance(graph := model.graph, Graph):
        raise InputError(f"{path} holds a spiking network, which cannot complete depth")
    if model.processing == depthnet.PROCESSING:
        if not depthnet.has_depthnet_ports(graph):
            raise InputError(
                f"{path} must take 'depths' (2 channels of int16, 128 codes a metre) "
                "and give 'residual' and 'spread' (1 channel each, the same size)"
            )
        return DepthModel(graph, model.processing_version)
    names = *graph.inputs, *graph.outputs
    ports = [(name, graph.shape(name, 2, 2), graph.tensors[name].dtype) for name in names]
    channels = ("features", FEATURE_CHANNELS), ("head", HEAD_CHANNELS)
    if ports != [(name, (2, 2, count), "int8") for name, count in channels]:
        raise InputError(
            f"{path} must take 'features' ({FEATURE_CHANNELS} channels) "
            f"and give 'head' ({HEAD_CHANNELS} channels, the same size), both int8"
        )
    return DepthModel(graph, model.processing_version)
