"""A command's settings from a YAML file."""

import contextlib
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
                raise InputError(f"{key} is no setting; there are {', '.join(described)}")
            if name in values:
                raise InputError(f"it has {name} twice")
            values[name] = described[name].checked(name, _parsed(text, described[name].default))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return values


def _parsed(text: Any, default: Any) -> Any:
    """Text in the default's type, or as it is, for the setting's check to refuse."""
    if isinstance(default, tuple) and isinstance(text, list):
        return [_parsed(item, default[0]) for item in text]
    if isinstance(default, bool):
        return {"true": True, "false": False}.get(str(text).lower(), text)
    if isinstance(text, str):
        with contextlib.suppress(ValueError):
            return type(default)(text)
    return text
