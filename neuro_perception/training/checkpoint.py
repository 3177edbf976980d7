"""A float network's weights, and what resumes its training, as a versioned safetensors file."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import safetensors.numpy
import torch
from torch import nn
from torch.optim import Optimizer

from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.runtime.graph import MAX_CHANNELS
from neuro_perception.runtime.model_file import read_safetensors

FORMAT = "neuro_perception.checkpoint"
VERSION = 1
_OPTIMISER = "optimiser/"
N = TypeVar("N", bound=nn.Module)  # With a `name`, which the file records.


def save_checkpoint(
    network: nn.Module,
    path: Path,
    step: int = 0,
    optimisers: Sequence[Optimizer] = (),
    settings: Mapping[str, Any] | None = None,
) -> None:
    tensors = dict(network.state_dict())
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{_OPTIMISER}{number}/{index}/{key}": state[key] for key in state}
    arrays = {name: value.cpu().contiguous().numpy() for name, value in tensors.items()}
    metadata = {"format": FORMAT, "version": str(VERSION), "network": str(network.name)}
    metadata |= {"step": str(step), "settings": json.dumps(settings or {})}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load_checkpoint(network: N, path: Path) -> N:
    """Put the file's weights into the network, or raise `InputError`."""
    _load(network, path)
    return network.eval()


def stored_widths(path: Path) -> dict[str, int]:
    """The channels of each layer in the file, which pruning may have lowered."""
    arrays = read_safetensors(path, FORMAT, VERSION)[1]
    return {
        name.removeprefix("weights."): len(array)
        for name, array in arrays.items()
        if name.startswith("weights.") and array.ndim and 1 <= len(array) <= MAX_CHANNELS
    }


def is_unfinished(path: Path) -> bool:
    """Whether the file holds a run that could go on."""
    try:
        return any(
            name.startswith(_OPTIMISER) for name in read_safetensors(path, FORMAT, VERSION)[1]
        )
    except InputError:
        return False


def resume_checkpoint(
    path: Path, network: nn.Module, optimisers: Sequence[Optimizer], settings: Mapping[str, Any]
) -> int:
    """Restore a run that had these settings, and return the steps that it had taken."""
    metadata, tensors = _load(network, path)
    try:
        step, before = int(metadata["step"]), dict(json.loads(metadata["settings"]))
        for key, value in json.loads(json.dumps(settings)).items():
            if before.get(key) != value:
                raise InputError(f"{path} is from a run with {key} {before.get(key)}, not {value}")
        states = [optimiser.state_dict() for optimiser in optimisers]
        for name, tensor in tensors.items():
            _, number, index, key = name.split("/")
            states[int(number)]["state"].setdefault(int(index), {})[key] = tensor
        for optimiser, state in zip(optimisers, states, strict=True):
            optimiser.load_state_dict(state)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} holds no run that can be resumed: use --start-from") from error
    return step


def _load(network: nn.Module, path: Path) -> tuple[dict[str, str], dict[str, torch.Tensor]]:
    """Load the weights, and return the metadata and the optimisers' tensors."""
    metadata, arrays = read_safetensors(path, FORMAT, VERSION)
    if metadata.get("network") != str(network.name):
        raise InputError(f"{path} holds a {metadata.get('network')} network, not a {network.name}")
    state = {name: torch.tensor(array) for name, array in arrays.items()}
    if not all(value.isfinite().all() for value in state.values()):
        raise InputError(f"{path} is damaged: it holds NaN or infinite weights")
    others = {name: state.pop(name) for name in arrays if name.startswith(_OPTIMISER)}
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(f"{path} is damaged: its weights do not fit the network") from error
    return metadata, others
