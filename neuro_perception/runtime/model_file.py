"""The model file: safetensors, with the graph as JSON in its metadata. See docs/model-file.md."""

import dataclasses
import hashlib
import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.runtime.graph import (
    Convolution,
    Depthwise,
    Graph,
    Pointwise,
    Tensor,
    Upsample,
)
from neuro_perception.runtime.spiking.graph import Lif, Readout, SpikingGraph

FORMAT = "neuro_perception.model"
VERSION = 1
MAX_BYTES = 64 << 20
SHIPPED = Path(__file__).parent.parent / "models"
_OPERATIONS = {
    kind.__name__.lower(): kind
    for kind in (Pointwise, Depthwise, Upsample, Convolution, Lif, Readout)
}


@dataclass(frozen=True)
class Model:
    """A graph, with the name and version of the code that feeds it and reads its output."""

    graph: Graph | SpikingGraph
    processing: str
    processing_version: int
    notes: dict[str, Any] = field(default_factory=dict)  # For people: data, settings, scores.


def save_model(model: Model, path: Path) -> None:
    arrays: dict[str, NDArray[Any]] = {}
    operations = []
    for op in model.graph.operations:
        entry = {"op": type(op).__name__.lower()}
        for name, value in vars(op).items():
            if isinstance(value, np.ndarray):
                arrays[f"{op.output}/{name}"] = np.ascontiguousarray(value)
            elif value is not None:
                entry[name] = value
        operations.append(entry)
    description = {
        "processing": model.processing,
        "processing_version": model.processing_version,
        **_ports(model.graph),
        "operations": operations,
        "notes": model.notes,
    }
    text = json.dumps(description)
    metadata = {"format": FORMAT, "version": str(VERSION), "model": text}
    metadata["sha256"] = _checksum(text, arrays)
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def checkpoint_path(model: Path) -> Path:
    """Where the float weights of a model are kept."""
    return model.with_suffix(".float.safetensors")


def load_model(path: Path) -> Model:
    """Read and check a model, or raise `InputError`."""
    metadata, arrays = read_safetensors(path, FORMAT, VERSION)
    if metadata.get("sha256") != _checksum(metadata.get("model", ""), arrays):
        raise InputError(f"{path} is damaged: its checksum does not match")
    try:
        return _build(json.loads(metadata["model"]), arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its graph is malformed ({error!r})") from error


def parse_model(data: bytes, name: str) -> Model:
    """`load_model` for a file's content. Errors call it `name`."""
    with tempfile.NamedTemporaryFile() as file:  # safetensors reads metadata only from a file.
        file.write(data)
        file.flush()
        try:
            return load_model(Path(file.name))
        except InputError as error:
            raise InputError(str(error).replace(file.name, name)) from error


def load_model_for(processing: str, version: int, name: str) -> tuple[Model, Path]:
    """The named model and its path, once it is known to suit the code that will run it."""
    return load_model_among({processing: version}, name)


def load_model_among(versions: dict[str, int], name: str) -> tuple[Model, Path]:
    """The same, for code that has several kinds of processing, each up to some version."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises on a typo
    model = load_model(path)
    if (processing := model.processing) not in versions:
        wanted = " or ".join(map(repr, versions))
        raise InputError(f"{path} is a model for {processing!r}, not for {wanted}")
    if not 1 <= model.processing_version <= (version := versions[processing]):
        raise InputError(
            f"{path} needs version {model.processing_version} of the {processing} processing, and "
            f"this release has {version}: upgrade neuro_perception"
        )
    return model, path


def read_safetensors(
    path: Path, expected_format: str, newest: int
) -> tuple[dict[str, str], dict[str, NDArray[Any]]]:
    """The metadata and arrays of one of our files, once its format and version are known good."""
    try:
        if not path.is_file():
            cause = "it is not a file" if path.exists() else "there is no such file"
            raise InputError(f"cannot read {path}: {cause}")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata, expected_format, newest)
            return metadata, {name: file.get_tensor(name) for name in list(file.keys())}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (SafetensorError, TypeError) as error:
        raise InputError(f"{path} is damaged, or not a safetensors file: {error}") from error


def _check_format(path: Path, metadata: dict[str, str], expected: str, newest: int) -> None:
    if metadata.get("format") != expected:
        raise InputError(f"{path} is not a {expected} file: its format is {metadata.get('format')}")
    version = metadata.get("version", "")
    if not version.isdecimal() or len(version) > 9 or int(version) < 1:
        raise InputError(f"{path} is damaged: its format version is {version!r}")
    if int(version) > newest:
        raise InputError(
            f"{path} has format version {version}, newer than the {newest} that this release "
            "reads: upgrade neuro_perception"
        )


def _ports(graph: Graph | SpikingGraph) -> dict[str, Any]:
    if isinstance(graph, SpikingGraph):
        return {"spikes": graph.input_shape}
    tensors = {name: dataclasses.asdict(kind) for name, kind in graph.tensors.items()}
    return {"inputs": graph.inputs, "outputs": graph.outputs, "tensors": tensors}


def _checksum(text: str, arrays: dict[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _build(description: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Model:
    operations: list[Any] = []  # The graphs check their kinds.
    for entry in description["operations"]:
        kind = _OPERATIONS[entry.pop("op")]
        for attribute in dataclasses.fields(kind):
            if (key := f"{entry['output']}/{attribute.name}") in arrays:
                entry[attribute.name] = arrays[key]
        operations.append(kind(**entry))
    graph: Graph | SpikingGraph
    if "spikes" in description:
        graph = SpikingGraph(tuple(description["spikes"]), tuple(operations[:-1]), operations[-1])
    else:
        graph = Graph(
            {name: Tensor(**kind) for name, kind in description["tensors"].items()},
            tuple(operations),
            tuple(description["inputs"]),
            tuple(description["outputs"]),
        )
    processing, version = description["processing"], description["processing_version"]
    if not isinstance(processing, str) or type(version) is not int:
        raise InputError("its processing needs a name and a whole version number")
    return Model(graph, processing, version, dict(description["notes"]))
