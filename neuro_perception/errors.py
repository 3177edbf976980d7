"""The one error that bad input raises."""

import contextlib
import re
from collections.abc import Iterator


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause."""


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Say which file or setting an `InputError` of the block is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


def without_figures(message: str) -> str:
    """What messages of one kind have in common, though their figures change with each sweep."""
    return re.sub(r"[+-]?\d[\d.,]*", "", message)
