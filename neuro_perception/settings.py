"""Described and checked fields of frozen dataclasses: the source of ROS parameters and flags."""

import contextlib
import dataclasses
import difflib
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from neuro_perception.errors import InputError

T = TypeVar("T")
S = TypeVar("S", bound="Settings")


@dataclass(frozen=True)
class Setting:
    """What one field means and which values it takes. Its type is that of its default."""

    default: Any
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    def checked(self, name: str, value: Any) -> Any:
        """Return `value` in the field's own type, or raise `InputError`."""
        if not isinstance(self.default, tuple):
            return self._checked_scalar(name, value, type(self.default))
        if isinstance(value, str) or not hasattr(value, "__iter__"):
            raise InputError(f"{name} must be a list, not {value!r}")
        items = tuple(value)
        if len(items) != len(self.default):
            raise InputError(f"{name} must have {len(self.default)} values, not {len(items)}")
        return tuple(self._checked_scalar(name, item, type(self.default[0])) for item in items)

    def parsed(self, name: str, text: Any, line: int = 0) -> Any:
        """`checked`, for text or a list of texts, as from this line of a file."""
        if isinstance(text, str) and text.lower() in self.choices:
            return text.lower()
        try:
            return self.checked(name, _parsed(text, self.default))
        except InputError as error:
            raise InputError(f"line {line}: {error}" if line else str(error)) from error

    def _checked_scalar(self, name: str, value: Any, kind: type) -> Any:
        accepted, words = _KINDS[kind]
        if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
            raise InputError(f"{name} must be {words}, not {value!r}")
        value = kind(value)
        if kind is float and not math.isfinite(value):
            raise InputError(f"{name} must be finite, not {value}")
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            raise InputError(f"{name} must be {self.limits[0]} to {self.limits[1]}, not {value}")
        if self.choices and value not in self.choices:
            raise InputError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
        return value


_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: ((str, os.PathLike), "text"),
}


_TRUTHS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


def _parsed(text: Any, default: Any) -> Any:
    """Text in the default's type, or as it is, for the check to refuse."""
    if isinstance(default, tuple) and isinstance(text, list):
        return [_parsed(item, default[0]) for item in text]
    if isinstance(default, bool):
        return _TRUTHS.get(str(text).lower(), text)
    if isinstance(text, str) and not isinstance(default, tuple):
        with contextlib.suppress(ValueError):
            return type(default)(text)
    return text


def setting(
    default: T,
    description: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
) -> T:
    """Declare a field of a `Settings` dataclass."""
    metadata = {"setting": Setting(default, description, limits, choices)}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of every config: checks each field on construction."""

    @classmethod
    def describe(cls) -> dict[str, Setting]:
        """The fields by name, in the order of their declaration."""
        return {field.name: field.metadata["setting"] for field in dataclasses.fields(cls)}

    def __post_init__(self) -> None:
        for name, described in self.describe().items():
            object.__setattr__(self, name, described.checked(name, getattr(self, name)))

    def changed(self: S, values: Mapping[str, Any]) -> S:
        """A checked copy, with those of the values that are its fields."""
        return dataclasses.replace(self, **{n: values[n] for n in self.describe() if n in values})


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def configured(values: Mapping[str, Any], *kinds: type[Settings]) -> list[Any]:
    """One of each kind, from keyword arguments that must all be fields of theirs."""
    known = [name for kind in kinds for name in kind.describe()]
    for name in sorted(values.keys() - known):
        raise InputError(f"there is no setting {name}{did_you_mean(name, known)}")
    return [kind().changed(values) for kind in kinds]
