"""The versions of rclpy whose internals the nodes' fast paths have been tried on."""

import functools
import importlib.metadata

_TRIED = "3.3.", "7.1.", "9.1."  # Those of Humble, Jazzy and Kilted.


@functools.cache
def knows_rclpy() -> bool:
    try:
        return importlib.metadata.version("rclpy").startswith(_TRIED)
    except importlib.metadata.PackageNotFoundError:
        return False
