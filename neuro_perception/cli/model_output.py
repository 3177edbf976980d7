"""Which model files a command that makes a model may replace."""

import argparse
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.files import check_writable
from neuro_perception.outputs import Kind, claim, marked
from neuro_perception.runtime.model_file import checkpoint_path, load_model

# What each command that changes a model leaves in its notes.
_HISTORY = {"adapt": "adapted", "prune": "pruned", "teach": "taught"}
_CHECKPOINT = marked("a checkpoint", rb'.{8}\{.{0,65536}?"format":"neuro_perception\.checkpoint"')


def model_kind(command: str, processing: str) -> Kind:
    """The models for this processing that the command has made."""

    def fits(path: Path) -> bool:
        try:
            model = load_model(path)
        except InputError:
            return False
        makers = [name for name, note in _HISTORY.items() if note in model.notes]
        return model.processing == processing and command.split()[0] in (makers or ["train"])

    return Kind(f"a model from `{command}`", fits)


def claim_model(
    args: argparse.Namespace, command: str, processing: str, *inputs: Path, floats: bool = False
) -> None:
    """Claim `--out`, and with `floats` the checkpoint beside it."""
    claim(args.out, model_kind(command, processing), inputs)
    if floats:
        claim(checkpoint_path(args.out), _CHECKPOINT, inputs)
    check_writable(args.out)
