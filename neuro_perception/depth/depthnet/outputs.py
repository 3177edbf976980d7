"""From the network's outputs to depth and confidence, for numpy's arrays and torch's alike."""

from typing import Any

TOLERANCE = 0.1
_LEAST_ODDS = 0.002  # No pixel is certain.


def depth_from(fill: Any, residual: Any) -> Any:
    """Their sum, which a wild residual cannot take to the camera or behind it."""
    return (fill + residual).clip(min=fill / 16)


def confidence_from(depth: Any, spread: Any) -> Any:
    """The chance of an error below 10%. `spread` is the error in metres that has even odds."""
    ratio = spread / (TOLERANCE * depth)
    return 1 / (1 + _LEAST_ODDS + ratio * ratio)
