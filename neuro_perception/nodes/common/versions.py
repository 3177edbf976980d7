"""What the nodes need to know of the ROS that they run on."""

import functools
import importlib.metadata

HUMBLE, JAZZY, KILTED = (3, 3), (7, 1), (9, 1)  # Their versions of rclpy.


@functools.cache
def rclpy_version() -> tuple[int, ...]:
    """Its first two numbers, or none if it does not say."""
    try:
        return tuple(map(int, importlib.metadata.version("rclpy").split(".")[:2]))
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return ()


def knows_rclpy() -> bool:
    """Whether the fast paths, which lean on rclpy's internals, have been tried on this one."""
    return rclpy_version() in (HUMBLE, JAZZY, KILTED)
