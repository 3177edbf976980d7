"""Atomic file output, and text and YAML input."""

import contextlib
import csv
import io
import logging
import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO, cast

import yaml

from neuro_perception.errors import InputError

REPORT_VERSION = 1
_MAX_YAML_BYTES = 1 << 20
_SAMPLE_BYTES = 1 << 16


def shared_folder(name: str) -> Path | None:
    """`config` or `msg` of the checkout, or of the prefix that pip or colcon installed into."""
    parents = Path(__file__).absolute().parents
    roots = [parents[1], *(each / "share/neuro_perception" for each in parents)]
    found = (root for root in roots if (root / "config/fastdds_localhost.xml").is_file())
    return next((root / name for root in found), None)


def shared_file(name: str) -> Path:
    """A shipped file or folder, which must be there."""
    if (path := shared_folder(name)) is None or not path.exists():
        raise InputError(f"the installation is incomplete: {name} is missing")
    return path


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write `data` so that `path` holds either all of it or what it held before."""
    target = Path(os.path.realpath(path))  # A link stays a link.
    partial = target.parent / f".{uuid.uuid4().hex}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def versioned(kind: str) -> dict[str, Any]:
    """The head of a JSON report. Within a version, keys are only ever added."""
    return {"format": f"neuro_perception.{kind}", "version": REPORT_VERSION}


def as_text(cell: str) -> str:
    """A spreadsheet runs what starts like a formula, also after a mark that it splits at."""
    return re.sub(r"""(^|[;,\t\r\n])(?=[ "]*[=+@-])|^(?=[\t\r])""", r"\1'", cell)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *rows])
    write_atomically(path, text.getvalue().encode())


def check_writable(path: Path) -> None:
    """Find out before long work that its result could not be written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"cannot write to {path.parent}: {error.strerror}") from error


def read_text(path: Path, max_bytes: int) -> str:
    """A small text file, in any encoding that editors and spreadsheets save it in."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    return _decoded(data)[0]


def open_text(path: Path) -> TextIO:
    """As `read_text`, for a file of any size. Its start decides the encoding."""
    with path.open("rb") as file:
        encoding = _decoded(file.read(_SAMPLE_BYTES))[1]
    return path.open(encoding=encoding, errors="replace")


def _decoded(data: bytes) -> tuple[str, str]:
    """The text, and its encoding."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and most nodes read no text.

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # Its reader names a bad value.
    found = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"


def delimiter_of(line: str) -> str:
    """What parts a table's columns. Beside a tab or a semicolon, a comma is the decimal mark."""
    return next((mark for mark in "\t;,|" if mark in line.strip()), " ")


def split_row(line: str, delimiter: str) -> list[str]:
    """The cells of one line of a table, without their quotes and the spaces around them."""
    try:
        cells = next(
            csv.reader([line.strip(" \r\n\x1a")], delimiter=delimiter, skipinitialspace=True)
        )
    except csv.Error as error:
        raise InputError(str(error)) from error
    return [cell.strip().strip("\ufeff") for cell in cells]


class Text(str):
    """A YAML scalar that knows its line."""

    line = 0


class _Loader(yaml.BaseLoader):
    """Ignores OpenCV's tags, and leaves scalars as text: to YAML 1.1, `1e-3` is no number."""

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Text:
        text = Text(super().construct_scalar(cast(yaml.ScalarNode, node)))
        text.line = node.start_mark.line + 1
        return text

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
    """The file as one document, with every scalar as text. Errors do not name the file."""
    first, *others = list(yaml_documents(path)) or [None]
    for other in others:
        if not isinstance(first, dict) or not isinstance(other, dict):
            raise InputError("each of its documents must hold lines of `name: value`")
        for key in other:
            if key in first:
                raise InputError(f"it has {key} twice (line {key.line})")
        first |= other
    return first


def yaml_documents(path: Path) -> Iterator[Any]:
    """The documents that are not empty, each parsed when it is asked for."""
    with path.open("rb") as file:
        data = file.read(_MAX_YAML_BYTES + 1)
    if len(data) > _MAX_YAML_BYTES:
        raise InputError(f"a YAML file has at most {_MAX_YAML_BYTES:,} bytes")
    text = _decoded(data)[0].replace("%YAML:", "#")  # OpenCV's first line is not YAML.
    try:
        yield from filter(None, yaml.load_all(text, _Loader))
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not valid YAML: {_yaml_problem(error, text)}") from error


def _yaml_problem(error: Exception, text: str) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, error.position) + 1
        return f"line {line}: it has a control character; is it a text file?"
    if not isinstance(error, yaml.MarkedYAMLError) or not (mark := error.problem_mark):
        return " ".join(str(error).split())
    problem = "YAML takes spaces, not tabs" if "'\\t'" in str(error.problem) else error.problem
    begun = error.context_mark.line if error.context_mark else mark.line
    since = f", {error.context} from line {begun + 1}" if begun != mark.line else ""
    return f"line {mark.line + 1}: {problem}{since}"
