"""What the commands share: their parsers, flags made from `Settings`, and warnings."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from neuro_perception.depth.completion.model import NAMED_MODELS as DEPTH_MODELS
from neuro_perception.errors import InputError, about
from neuro_perception.events.gestures.model import NAMED_MODELS as GESTURE_MODELS
from neuro_perception.files import read_yaml
from neuro_perception.notes import Notes
from neuro_perception.settings import Settings

INCOMPLETE = 3  # The exit status of a run that finished, though part of its input was unusable.
EXIT_STATUSES = "exit status: 0 done; 1 failed; 3 done, but part of the input was unusable"
S = TypeVar("S", bound=Settings)


def add_command(
    commands: Any,
    name: str,
    run: Callable[[argparse.Namespace, Notes], int | None],
    summary: str,
    description: str,
    epilog: str = EXIT_STATUSES,
    usage: str = "",
) -> argparse.ArgumentParser:
    """A sub-command's parser. If `run` returns no exit status, its notes give one."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=description, epilog=epilog
    )
    parser.usage = f"%(prog)s {usage}" if usage else None
    if "\n" in epilog:
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.set_defaults(run=run)
    return parser


def add_out(
    parser: argparse.ArgumentParser, text: str, kind: str = "FILE", default: str = ""
) -> None:
    """Without a default, `--out` is required."""
    text += f" Default: {default}." if default else ""
    options: dict[str, Any] = {"default": Path(default)} if default else {"required": True}
    parser.add_argument("--out", type=Path, metavar=kind, help=text, **options)


def add_settings(
    parser: "argparse._ActionsContainer",
    settings_class: type[Settings],
    names: Iterable[str] | None = None,
    prefix: str = "",
    keeps_plain: bool = False,
) -> None:
    """Add `--some-name` to a parser or group for each field in `names`, or for every field.

    A `prefix` tells them from another sense's. With `keeps_plain`, the bare name is an alias.
    """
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
            options = {
                "choices": setting.choices or None,
                "metavar": None if setting.choices else name.upper(),
            }
        else:
            options = {"type": type(default), "metavar": "N"}
        text = f"{setting.description} Default: {shown}." if shown else setting.description
        # A flag that is not given stays out of the namespace, so the dataclass's default holds.
        parser.add_argument(
            *("--" + each.replace("_", "-") for each in (prefix + name, *[name] * keeps_plain)),
            default=argparse.SUPPRESS,
            help=text.replace("%", "%%"),
            **options,
        )


def add_settings_file(parser: argparse.ArgumentParser, more: str = "") -> None:
    parser.add_argument(
        "--config",
        dest="settings_file",
        type=Path,
        metavar="FILE",
        help=f"YAML with any of the settings below, as in `learning_rate: 0.002`. {more}Flags win.",
    )


def settings_from(args: argparse.Namespace, settings_class: type[S]) -> S:
    """The checked settings that the flags of `add_settings` ask for, over those of `--config`."""
    path = getattr(args, "settings_file", None)
    given = (read_settings(path, settings_class) if path else {}) | vars(args)
    return settings_class(**{key: given[key] for key in settings_class.describe() if key in given})


VERSION = "1"


def read_settings(path: Path, settings_class: type[Settings]) -> dict[str, Any]:
    """The checked values that the file gives, by name. Dashes in a name count as underscores."""
    described, values = settings_class.describe(), {}
    with about(path):
        if not isinstance(given := read_yaml(path) or {}, dict):
            raise InputError("it must hold lines of `name: value`")
        if (version := given.pop("config_version", VERSION)) != VERSION:
            raise InputError(f"its config_version is {version}, and this release reads {VERSION}")
        for key, text in given.items():
            if (name := key.replace("-", "_")) not in described:
                names = ", ".join(described)
                raise InputError(f"line {key.line}: {key} is no setting; there are {names}")
            if name in values:
                raise InputError(f"it has {name} twice")
            values[name] = described[name].parsed(name, text, key.line)
    return values


_MODELS = {path.stem: path for path in (*DEPTH_MODELS.values(), *GESTURE_MODELS.values())}
SHIPPED_NAMES = "a shipped one: " + ", ".join(_MODELS)


def model_path(name: str) -> Path:
    """A shipped model goes by its file's name, without the suffix."""
    return _MODELS.get(name) or Path(os.path.expanduser(name))  # noqa: PTH111


def warn(message: str) -> None:
    """Print to standard error without breaking a progress bar."""
    from tqdm import tqdm

    tqdm.write(f"warning: {message}", file=sys.stderr)
