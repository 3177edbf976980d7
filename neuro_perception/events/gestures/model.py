"""Loads a model that the gesture pipeline can run."""

import unicodedata

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.focus import CROP_SHAPE
from neuro_perception.runtime.model_file import SHIPPED, load_model_for
from neuro_perception.runtime.spiking.graph import MAX_LABEL, SpikingGraph

PROCESSING, PROCESSING_VERSION = "gesture-crop", 1
SHIPPED_MODEL = SHIPPED / "gesture.safetensors"
NAMED_MODELS = {"": SHIPPED_MODEL, "pruned": SHIPPED / "gesture-pruned.safetensors"}
NONE = "none"  # Always the first label.


def load_gesture_graph(name: str = "") -> SpikingGraph:
    """That of a shipped model, or of the one in the named file."""
    model, path = load_model_for(PROCESSING, PROCESSING_VERSION, str(NAMED_MODELS.get(name, name)))
    graph = model.graph
    if not isinstance(graph, SpikingGraph) or graph.input_shape != CROP_SHAPE:
        raise InputError(f"{path} must hold a spiking network that takes {CROP_SHAPE}")
    if graph.readout.labels[0] != NONE:
        raise InputError(f"the first label of {path} must be {NONE!r}")
    return graph


def checked_label(label: str) -> str:
    """A user's name for a gesture."""
    label = unicodedata.normalize("NFC", label.strip())  # macOS spells folder names otherwise.
    if not (0 < len(label) <= MAX_LABEL and label.isprintable()):
        raise InputError(f"a label is 1 to {MAX_LABEL} printable characters, unlike {label[:80]!r}")
    return NONE if label.lower() == NONE else label
