"""What the nodes need to know of the ROS that they run on."""

import functools
import importlib.metadata

_TRIED = (3, 3), (7, 1), (9, 1)  # Those of Humble, Jazzy and Kilted.
KILTED = _TRIED[2]


@functools.cache
def rclpy_version() -> tuple[int, ...]:
    """Its first two numbers, or none if it does not say."""
    try:
        return tuple(map(int, importlib.metadata.version("rclpy").split(".")[:2]))
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return ()


def knows_rclpy() -> bool:
    """Whether the fast paths, which lean on rclpy's internals, have been tried on this one."""
    return rclpy_version() in _TRIED
