"""The guard on every command's output: a command replaces only what it wrote itself."""

import contextlib
import fcntl
import io
import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.files import check_writable, write_atomically

Inputs = Iterable[Path | str | None]


class Kind(NamedTuple):
    """What a command writes, and how to know such a file by its content."""

    name: str
    fits: Callable[[Path], bool]


def marked(name: str, start: bytes) -> Kind:
    """The files whose start matches a regular expression."""

    def fits(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return bool(re.match(start, data, re.DOTALL))

    return Kind(name, fits)


def table_kind(name: str, *headers: Iterable[str]) -> Kind:
    """The tables with just one of these headers."""
    return marked(name, rf"(?:{'|'.join(map(','.join, headers))})\r?\n".encode())


def report_kind(kind: str, name: str) -> Kind:
    """The JSON files that begin as `versioned(kind)`."""
    return marked(
        name, rb'\{\s*(?:"input": "[^\n]*\s*)?"format": "neuro_perception\.%b"' % kind.encode()
    )


def picture_kind(command: str, unmarked_size: tuple[int, int] | None = None) -> Kind:
    """The PNGs of `write_picture`. Version 0.1.0 marked none, so its are known by their size."""
    start = b"{0,200}?" + re.escape(b"Software\0" + _software(command).encode())
    if unmarked_size:
        start += b"|.{12}" + re.escape(b"".join(side.to_bytes(4, "big") for side in unmarked_size))
    return marked(f"a picture from `{command}`", rb"\x89PNG(?:.%b)" % start)


def write_picture(path: Path, picture: Any, command: str) -> None:
    """Save a Pillow image as a PNG that says which command drew it."""
    from PIL.PngImagePlugin import PngInfo

    data, info = io.BytesIO(), PngInfo()
    info.add_text("Software", _software(command))
    picture.save(data, "PNG", pnginfo=info)
    write_atomically(path, data.getvalue())


def _software(command: str) -> str:
    return f"neuro-perception {command}"


def claim(path: Path, kind: Kind, inputs: Inputs = (), overwrite: bool | None = None) -> None:
    """Raise `InputError` unless `path` is free, empty, or of this kind, and is none of the inputs.

    `overwrite` is the command's flag, if it has one. It never reaches into an input.
    """
    if not os.path.lexists(path):
        return
    if not path.is_file():
        what = "a folder" if path.is_dir() else "not a regular file"
        raise InputError(f"the output must be a file, but {path} is {what}")
    present = [Path(each) for each in inputs if each and os.path.exists(each)]  # noqa: PTH110
    for given in present:
        if path.samefile(given):
            raise InputError(f"that would overwrite the input, {given}")
    if not path.stat().st_size or kind.fits(path):
        return
    for given in present:
        if given.resolve() in (*path.resolve().parents, *(path.parent.resolve() / "_").parents):
            raise InputError(f"that would overwrite the input: {path} is a part of {given}")
    if not overwrite:
        remedy = "give --overwrite" if overwrite is False else "remove it"
        raise InputError(
            f"that would overwrite {path}, which is not {kind.name}: write elsewhere, or {remedy}"
        )


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. The lock ends with the process."""
    check_writable(folder / "_")
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another run is writing to {folder}: wait for it, or give another --out"
            ) from None
        except OSError:  # Some network file systems cannot lock a folder.
            pass
        yield
    finally:
        os.close(handle)
