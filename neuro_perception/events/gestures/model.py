"""Loads a model that the gesture pipeline can run."""

import unicodedata
from dataclasses import replace

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.focus import CROP_SHAPE, PATH
from neuro_perception.runtime.model_file import SHIPPED, load_model_for
from neuro_perception.runtime.spiking.graph import MAX_LABEL, SpikingGraph

PROCESSING, PROCESSING_VERSION = "gesture-crop", 2
SHIPPED_MODEL = SHIPPED / "gesture.safetensors"
NAMED_MODELS = {"": SHIPPED_MODEL, "pruned": SHIPPED / "gesture-pruned.safetensors"}
NONE = "none"  # Always the first label.


def load_gesture_graph(name: str = "") -> SpikingGraph:
    """That of a shipped model, or of the one in the named file."""
    return load_gesture_model(name)[0]


def load_gesture_model(name: str = "") -> tuple[SpikingGraph, int]:
    """The graph, which takes today's crop, and the version of its processing."""
    model, path = load_model_for(PROCESSING, PROCESSING_VERSION, str(NAMED_MODELS.get(name, name)))
    graph = model.graph
    shape = CROP_SHAPE if model.processing_version > 1 else (*CROP_SHAPE[:2], PATH)
    if not isinstance(graph, SpikingGraph) or graph.input_shape != shape:
        raise InputError(f"{path} must hold a spiking network that takes {shape}")
    if graph.readout.labels[0] != NONE:
        raise InputError(f"the first label of {path} must be {NONE!r}")
    return graph if shape == CROP_SHAPE else _blind_to_the_path(graph), model.processing_version


def _blind_to_the_path(graph: SpikingGraph) -> SpikingGraph:
    """A network of version 1 that takes today's crop, and gives the same sums as on its own."""
    after = 0, CROP_SHAPE[2] - PATH
    layers, readout = list(graph.layers), graph.readout
    for index, op in enumerate(layers):
        if not op.depthwise:
            layers[index] = replace(op, weights=np.pad(op.weights, [(0, 0)] * 3 + [after]))
            break
        layers[index] = replace(
            op,
            weights=np.pad(op.weights, [after] + [(0, 0)] * 3),
            gain=np.pad(op.gain, after, constant_values=1),
            bias=np.pad(op.bias, after),
            leak=np.pad(op.leak, after),
            feedback=None if op.feedback is None else np.pad(op.feedback, after),
        )
    else:
        readout = replace(readout, weights=np.pad(readout.weights, [(0, 0)] * 3 + [after]))
    return SpikingGraph(CROP_SHAPE, tuple(layers), readout)


def checked_label(label: str) -> str:
    """A user's name for a gesture."""
    label = unicodedata.normalize("NFC", label.strip())  # macOS spells folder names otherwise.
    if not (0 < len(label) <= MAX_LABEL and label.isprintable()):
        raise InputError(f"a label is 1 to {MAX_LABEL} printable characters, unlike {label[:80]!r}")
    return NONE if label.lower() == NONE else label
