"""The float network's weights, as a versioned safetensors file."""

from pathlib import Path

import safetensors.numpy
import torch

from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.runtime.model_file import read_safetensors
from neuro_perception.training.network import DepthNetwork

FORMAT = "neuro_perception.checkpoint"
VERSION = 1
NETWORK = "depth-u-net"


def checkpoint_path(model: Path) -> Path:
    """Where the float weights of a model are kept."""
    return model.with_suffix(".float.safetensors")


def save_checkpoint(network: DepthNetwork, path: Path) -> None:
    """Write the weights atomically."""
    arrays = {name: value.numpy() for name, value in network.state_dict().items()}
    metadata = {"format": FORMAT, "version": str(VERSION), "network": NETWORK}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load_checkpoint(path: Path) -> DepthNetwork:
    """Read the weights, or raise `InputError`."""
    metadata, arrays = read_safetensors(path, FORMAT, VERSION)
    if metadata.get("network") != NETWORK:
        raise InputError(f"{path} holds a {metadata.get('network')} network, not a {NETWORK}")
    state = {name: torch.tensor(array) for name, array in arrays.items()}
    if not all(value.isfinite().all() for value in state.values()):
        raise InputError(f"{path} is damaged: it holds NaN or infinite weights")
    network = DepthNetwork()
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(f"{path} is damaged: its weights do not fit the network") from error
    return network.eval()
