"""The one error that bad input raises."""

import re


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause."""


def without_figures(message: str) -> str:
    """What messages of one kind have in common, though their figures change with each sweep."""
    return re.sub(r"[+-]?\d[\d.,]*", "", message)
