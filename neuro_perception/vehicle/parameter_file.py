"""ROS parameter YAML, read without ROS."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.files import Text, yaml_documents
from neuro_perception.nodes.config import QOS_OVERRIDES, checked_qos_override
from neuro_perception.sensors.calibration_files import split_camera_name
from neuro_perception.settings import Setting, Settings, did_you_mean

_PARAMETERS = "ros__parameters"
_OF_EVERY_NODE = "use_sim_time", QOS_OVERRIDES, "start_type_description_service"
_MAX_NESTING = 16
_FILES = "model", "board_model", "camera_file", "secret_file", "tls_folder", "file", "bag"


class ParameterFile:
    """Later sections win. One named with no slash is for that node in any namespace."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        try:
            documents = yaml_documents(path) if path else ()
            self._sections = [each for document in documents for each in _sections("", document)]
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def values(self, node: str, kinds: Sequence[type[Settings]]) -> dict[str, Any]:
        """The checked values given for a node, by its full name, whose settings are these."""
        described = {name: each for kind in kinds for name, each in kind.describe().items()}
        values = {}
        for pattern, section in self._sections:
            if not _matches(pattern, node):
                continue
            for key, text in section.items():
                try:
                    if key in described:
                        values[str(key)] = self._value(key, text, described[key])
                    elif key.partition(".")[0] == QOS_OVERRIDES:
                        values |= _qos_overrides(key, text, key.line)
                    elif not pattern.endswith("*") and key.partition(".")[0] not in _OF_EVERY_NODE:
                        hint = did_you_mean(key, described)
                        raise InputError(f"line {key.line}: {pattern} has no parameter {key}{hint}")
                except InputError as error:
                    raise InputError(f"{self.path}: {error}") from error
        return values

    def line_of(self, node: str, message: str) -> int:
        """Where a node gets the first parameter that a message names, or 0."""
        lines = {
            str(key): key.line
            for pattern, section in self._sections
            if _matches(pattern, node)
            for key in section
        }
        return next((lines[word] for word in re.findall(r"\w+", message) if word in lines), 0)

    def unapplied(self, nodes: Mapping[str, Sequence[type[Settings]]]) -> list[str]:
        """A remark on each section and parameter that reaches none of these nodes, by full name.

        They are no errors, as a file may serve other nodes too.
        """
        remarks = []
        for pattern, section in self._sections:
            reached = [kind for node in nodes if _matches(pattern, node) for kind in nodes[node]]
            names = [name for kind in reached for name in kind.describe()]
            keys = [key for key in section if key.partition(".")[0] not in _OF_EVERY_NODE]
            if section and not reached:
                line = min(key.line for key in section)
                remarks.append(f"line {line}: {_why_unreached(pattern, list(nodes))}")
                continue
            remarks += [
                f"line {key.line}: no node of ours under {pattern} has the parameter {key}"
                + did_you_mean(key, names)
                for key in keys
                if key not in names
            ]
        return [f"{self.path}: {remark}" for remark in remarks]

    def _value(self, key: Text, text: Any, described: Setting) -> Any:
        if isinstance(text, list) and isinstance(described.default, str):
            text = ",".join(text) if all(isinstance(each, str) for each in text) else text
        value = described.parsed(key, text, key.line)
        is_file = key in _FILES and value
        if is_file and self.path and (self.path.parent / split_camera_name(value)[0]).exists():
            return str((self.path.parent / value).absolute())  # So that a folder can be moved.
        return value

    def node_names(self) -> list[str]:
        """The last part of each section's name."""
        return [pattern.rpartition("/")[2] for pattern, _ in self._sections]


def _qos_overrides(name: str, entry: Any, line: int) -> dict[str, Any]:
    """ROS joins nested names with dots."""
    if isinstance(entry, dict) and name.count(".") < _MAX_NESTING:
        parts = (_qos_overrides(f"{name}.{key}", each, key.line) for key, each in entry.items())
        return {joined: value for part in parts for joined, value in part.items()}
    try:
        return {str(name): checked_qos_override(name, entry)}
    except InputError as error:
        raise InputError(f"line {line}: {error}") from error


def _why_unreached(pattern: str, nodes: list[str]) -> str:
    name = pattern.rpartition("/")[2]
    if name.endswith("*"):
        return f"{pattern} reaches no node, so it is not applied"
    if meant := [node for node in nodes if _matches(name, node)]:
        return f"{pattern} reaches no node, so it is not applied; did you mean {meant[0]}?"
    names = [node.rpartition("/")[2] for node in nodes]
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.8)
    return f"{name} is no node of ours" + (f"; did you mean {close[0]}?" if close else "")


def _sections(name: str, entry: Any, line: int = 1) -> Iterator[tuple[str, dict[Text, Any]]]:
    """Namespaces may be nested."""
    if not isinstance(entry, dict) or name.count("/") > _MAX_NESTING:
        raise InputError(
            f"line {line}: expected a node's name, with `{_PARAMETERS}:` and its parameters "
            "indented below it"
        )
    for key, value in entry.items():
        if key != _PARAMETERS:
            yield from _sections(f"/{name.strip('/')}/{key}" if name else key, value, key.line)
        elif not name or not isinstance(value or {}, dict):
            raise InputError(
                f"line {key.line}: {key} goes below a node's name, and holds a mapping"
            )
        else:
            yield name, value or {}


def _matches(pattern: str, node: str) -> bool:
    parts = pattern.split("/") if "/" in pattern else ["**", pattern]
    wildcards = {"**": r"(/\w+)*", "*": r"/\w+", "": ""}
    expression = "".join(wildcards.get(part, "/" + re.escape(part)) for part in parts)
    return re.fullmatch(expression, node) is not None
