"""Runs a DepthNet graph on its input."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import Image
from neuro_perception.runtime.graph import Graph, Session, Tensor

# Q9.7, as the published Q8.8 ends at 128 m.
INPUT = Tensor(2, 1 / 128, 0, "int16")
MAX_ROWS, MAX_COLUMNS = 200, 32  # How far a return is carried.
# A key holds a squared distance above a depth's code, so the least is the nearest return's.
_CODE_BITS = 15
_NOTHING = np.uint32((MAX_ROWS**2 + MAX_COLUMNS**2 + 1) << _CODE_BITS)


def make_inputs(sparse: Image) -> NDArray[np.int16]:
    """Rows x columns x (fill, sparse depth), in codes. The fill is 0 far from every return."""
    returns = np.flatnonzero(sparse > 0)
    codes = np.zeros(sparse.shape, np.int16)
    codes.flat[returns] = np.rint(sparse.flat[returns] / INPUT.scale).clip(1, 32767)
    return np.stack([_nearest(codes), codes], axis=-1)


def _nearest(codes: NDArray[np.int16]) -> NDArray[np.int16]:
    """An exact Euclidean distance transform. Of returns equally far, the shallowest wins."""
    keys = np.ascontiguousarray(_nearest_in_column(codes).T)
    for step in range(MAX_COLUMNS):  # The first n odd numbers add up to n squared.
        further = keys + np.uint32((2 * step + 1) << _CODE_BITS)
        np.minimum(keys[1:], further[:-1], out=keys[1:])
        np.minimum(keys[:-1], further[1:], out=keys[:-1])
    return (keys & np.uint32((1 << _CODE_BITS) - 1)).astype(np.int16).T


def _nearest_in_column(codes: NDArray[np.int16]) -> NDArray[np.uint32]:
    rows = np.arange(len(codes), dtype=np.int32)[:, None] + MAX_ROWS + 1

    def from_above(image: NDArray[np.int16]) -> NDArray[np.uint32]:
        last = np.maximum.accumulate(np.where(image > 0, rows << _CODE_BITS | image, 0), axis=0)
        distance = rows - (last >> _CODE_BITS)
        keys = (distance * distance << _CODE_BITS | last & (1 << _CODE_BITS) - 1).view(np.uint32)
        return np.where(distance <= MAX_ROWS, keys, _NOTHING)

    nearest: NDArray[np.uint32] = np.minimum(from_above(codes), from_above(codes[::-1])[::-1])
    return nearest


PROCESSING = "depth-residual"
PROCESSING_VERSION = 1
INPUTS, OUTPUTS = ("depths",), ("residual", "spread")


def has_depthnet_ports(graph: Graph) -> bool:
    """Whether `run_depthnet` can feed this graph and read it."""
    return (
        (graph.inputs, graph.outputs) == (INPUTS, OUTPUTS)
        and graph.tensors["depths"] == INPUT
        and all(graph.shape(name, 2, 2) == (2, 2, 1) for name in OUTPUTS)
    )


def run_depthnet(
    graph: Graph,
    session: Session,
    codes: NDArray[np.int16],
    rows: range | None = None,
) -> tuple[Image, Image]:
    """Depth and confidence, NaN where there is no fill. Rows that are not asked for are stale."""
    session.inputs["depths"][...] = codes
    session.run(rows)

    def metres(name: str) -> Image:
        kind, values = graph.tensors[name], session.outputs[name][..., 0].astype(np.float32)
        return (values - np.float32(kind.zero_point)) * np.float32(kind.scale)

    fill = codes[..., 0].astype(np.float32) * np.float32(INPUT.scale)
    depth = depth_from(np.where(fill > 0, fill, np.float32("nan")), metres("residual"))
    return depth, confidence_from(depth, metres("spread"))


TOLERANCE = 0.1
_LEAST_ODDS = 0.002  # No pixel is certain.


def depth_from(fill: Any, residual: Any) -> Any:
    """Their sum, which a wild residual cannot take to the camera or behind it."""
    return (fill + residual).clip(min=fill / 16)


def confidence_from(depth: Any, spread: Any) -> Any:
    """The chance of an error below 10%. `spread` is the error in metres that has even odds."""
    ratio = spread / (TOLERANCE * depth)
    return 1 / (1 + _LEAST_ODDS + ratio * ratio)
