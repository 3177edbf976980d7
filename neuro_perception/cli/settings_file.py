"""A command's settings from a YAML file."""

from pathlib import Path
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.files import read_yaml
from neuro_perception.settings import Settings

VERSION = "1"


def read_settings(path: Path, settings_class: type[Settings]) -> dict[str, Any]:
    """The checked values that the file gives, by name. Dashes in a name count as underscores."""
    described, values = settings_class.describe(), {}
    try:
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
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return values
