"""Command-line flags generated from a `Settings` dataclass."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from neuro_perception.cli.settings_file import read_settings
from neuro_perception.errors import InputError
from neuro_perception.runtime.model_file import load_model
from neuro_perception.settings import Settings

INCOMPLETE = 3  # The exit status of a run that finished, though part of its input was unusable.
EXIT_STATUSES = "exit status: 0 done; 1 failed; 3 done, but part of the input was unusable"
S = TypeVar("S", bound=Settings)


def add_settings(
    parser: "argparse._ActionsContainer",
    settings_class: type[Settings],
    names: Iterable[str] | None = None,
) -> None:
    """Add `--some-name` to a parser or group for each field in `names`, or for every field."""
    described = settings_class.describe()
    for name in described if names is None else names:
        setting = described[name]
        default, shown = setting.default, str(setting.default)
        options: dict[str, Any]
        if isinstance(default, bool):
            options, shown = {"action": argparse.BooleanOptionalAction}, "on" if default else "off"
        elif isinstance(default, tuple):
            options = {"type": type(default[0]), "nargs": len(default), "metavar": "N"}
            shown = " ".join(map(str, default))
        elif isinstance(default, str):
            options = {"choices": setting.choices or None}
        else:
            options = {"type": type(default), "metavar": "N"}
        text = f"{setting.description} Default: {shown}." if shown else setting.description
        # A flag that is not given stays out of the namespace, so the dataclass's default holds.
        parser.add_argument(
            "--" + name.replace("_", "-"),
            default=argparse.SUPPRESS,
            help=text.replace("%", "%%"),
            **options,
        )


def add_settings_file(parser: argparse.ArgumentParser) -> None:
    """Add `--config`."""
    parser.add_argument(
        "--config",
        dest="settings_file",
        type=Path,
        metavar="FILE",
        help="YAML with any of the settings below, as in `learning_rate: 0.002`. Flags win.",
    )


def settings_from(args: argparse.Namespace, settings_class: type[S]) -> S:
    """The checked settings that the flags of `add_settings` ask for, over those of `--config`."""
    path = getattr(args, "settings_file", None)
    given = (read_settings(path, settings_class) if path else {}) | vars(args)
    return settings_class(**{key: given[key] for key in settings_class.describe() if key in given})


def add_sensor_size(parser: argparse.ArgumentParser) -> None:
    """Add `--sensor-size`."""
    parser.add_argument(
        "--sensor-size",
        nargs=2,
        type=int,
        metavar=("WIDTH", "HEIGHT"),
        help="For an event file that gives none, or a wrong one.",
    )


def check_output(out: Path, *inputs: Path | str | None) -> None:
    """Refuse an `--out` that is a folder, an input, or one of a bag's files."""
    if out.is_dir():
        raise InputError(f"--out names a file, but {out} is a folder")
    for given in (Path(each) for each in inputs if each and out.exists()):
        is_part = given.is_dir() and out.suffix != ".csv" and out.parent.samefile(given)
        if is_part or (given.exists() and out.samefile(given)):
            raise InputError(f"--out would overwrite the input, {given}")


def check_model_output(out: Path) -> None:
    """Only a model may be replaced: a shell's wildcard easily puts a recording after `--out`."""
    check_output(out)
    if out.is_file() and out.stat().st_size and out.suffix != ".safetensors":
        try:
            load_model(out)
        except InputError:
            raise InputError(f"--out would overwrite {out}, which is not a model") from None
