"""Atomic file output, and YAML input."""

import contextlib
import csv
import io
import os
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

from neuro_perception.errors import InputError

_MAX_YAML_BYTES = 1 << 20


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` so that `path` holds either all of it or what it held before."""
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *rows])
    write_atomically(path, text.getvalue().encode())


def check_writable(path: Path) -> None:
    """Find out before long work that its result could not be written."""
    write_atomically(probe := path.with_name(f".{uuid.uuid4().hex}.partial"), b"")
    probe.unlink()


class _Loader(yaml.BaseLoader):
    """Ignores OpenCV's tags, and leaves scalars as text: to YAML 1.1, `1e-3` is no number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # Two cameras pasted into one file would silently become the second.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(f"it has {key.value} twice (line {key.start_mark.line + 1})")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    """The first document, with every scalar as text. Errors do not name the file."""
    with path.open("rb") as file:
        data = file.read(_MAX_YAML_BYTES + 1)
    if len(data) > _MAX_YAML_BYTES:
        raise InputError(f"a YAML file has at most {_MAX_YAML_BYTES:,} bytes")
    try:
        # The reader finds the encoding. OpenCV's first line is not YAML, so it becomes a comment.
        encoding = yaml.reader.Reader(data).encoding or "utf-8"
        documents = yaml.load_all(data.decode(encoding).replace("%YAML:", "#"), _Loader)
        return next(filter(None, documents), None)
    except (yaml.YAMLError, UnicodeError, RecursionError) as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error
