"""Loads a model that the depth pipeline can run."""

from neuro_perception.depth.stages import (
    FEATURE_CHANNELS,
    HEAD_CHANNELS,
    PROCESSING,
    PROCESSING_VERSION,
)
from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import SHIPPED, load_model_for

SHIPPED_MODEL = SHIPPED / "depth.safetensors"


def load_depth_graph(name: str = "") -> Graph:
    """That of the model in the named file, or of the shipped one."""
    model, path = load_model_for(PROCESSING, PROCESSING_VERSION, name or str(SHIPPED_MODEL))
    if not isinstance(graph := model.graph, Graph):
        raise InputError(f"{path} holds a spiking network, which cannot complete depth")
    ports = [(name, graph.shape(name, 2, 2)) for name in (*graph.inputs, *graph.outputs)]
    if ports != [("features", (2, 2, FEATURE_CHANNELS)), ("head", (2, 2, HEAD_CHANNELS))]:
        raise InputError(
            f"{path} must take 'features' ({FEATURE_CHANNELS} channels) "
            f"and give 'head' ({HEAD_CHANNELS} channels, the same size)"
        )
    return graph
