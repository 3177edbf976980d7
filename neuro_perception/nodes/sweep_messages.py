"""The messages that a LiDAR's driver may send."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from neuro_perception.messages.fields import Fields
from neuro_perception.messages.livox import LIVOX_TYPES, sweep_from_livox
from neuro_perception.messages.point_cloud import sweep_from_cloud
from neuro_perception.nodes.common.generated import message_class
from neuro_perception.nodes.common.outputs import header_of
from neuro_perception.sensors.sweep import Sweep


class SweepMessage(NamedTuple):
    """Its points are read only if the node gets round to it."""

    header: Any
    read: Callable[[], Sweep]


def sweep_message(msg: Any) -> SweepMessage:
    """From a `PointCloud2`, or from the bytes of a `CustomMsg`."""
    if isinstance(msg, bytes):
        header = header_of(*Fields(msg, ros1=False).header())
        return SweepMessage(header, partial(sweep_from_livox, msg))
    return SweepMessage(msg.header, partial(sweep_from_cloud, msg))


def livox_types() -> list[Any]:
    """The classes of `CustomMsg` that this ROS has."""
    return list(filter(None, map(message_class, LIVOX_TYPES)))
