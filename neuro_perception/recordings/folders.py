"""Listing the files of a recording."""

import re
from pathlib import Path

from neuro_perception.errors import InputError


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """Files with one of the endings, by name, less hidden ones such as macOS's `._` copies."""
    try:
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    return [
        path
        for path in paths
        if path.name.lower().endswith(suffixes) and path.name[0] != "." and not path.is_dir()
    ]


def counting_order(path: Path) -> str:
    """A sort key that puts `part_2` before `part_10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.name)
