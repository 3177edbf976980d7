"""Warnings for the person at the terminal."""

import sys


def warn(message: str) -> None:
    """Print to standard error without breaking a progress bar."""
    from tqdm import tqdm

    tqdm.write(f"warning: {message}", file=sys.stderr)
