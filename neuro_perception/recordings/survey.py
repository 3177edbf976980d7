"""A few seconds of a robot's topics, from a bag or from the live graph."""

import contextlib
import itertools
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE
from neuro_perception.messages.events import EVENT_TYPES
from neuro_perception.messages.inputs import IMU_TYPE, ODOMETRY_TYPE, TF_TYPES, Message
from neuro_perception.messages.picture import PICTURE_TYPES
from neuro_perception.messages.point_cloud import POINT_TYPES

SURVEYED_TYPES = (
    *(*POINT_TYPES, CAMERA_INFO_TYPE, *PICTURE_TYPES, *EVENT_TYPES),
    *(*TF_TYPES, IMU_TYPE, ODOMETRY_TYPE),
)
T = TypeVar("T")
_SWEEPS, _SWEEP_GAP_NS = 4, 900_000_000
_FIRST_SWEEPS, _TURN_NS = 3, 90_000_000
_MAX_KEPT, _MAX_KEPT_BYTES = 20_000, 32 << 20  # Of each topic.


class Endpoint(NamedTuple):
    """A publisher or a subscriber, and its quality of service."""

    node: str
    is_reliable: bool
    is_latched: bool


@dataclass
class Stream:
    """One topic. Only the live graph has endpoints."""

    type: str
    publishers: list[Endpoint] = field(default_factory=list)
    subscribers: list[Endpoint] = field(default_factory=list)
    hindrance: str = ""  # Why it could not be listened to.
    frame_ids: Counter[str] = field(default_factory=Counter)
    times: list[tuple[int, int]] = field(default_factory=list)  # Of arrival, and the stamp.
    kept: list[Message] = field(default_factory=list)
    kept_bytes: int = 0
    recent: deque[tuple[int, Message]] = field(default_factory=lambda: deque(maxlen=12))
    nearest: dict[int, tuple[int, Message]] = field(default_factory=dict)  # To each kept sweep.
    bursts_ns: list[int] = field(default_factory=list)

    @property
    def frame_id(self) -> str:
        """That of most messages."""
        return max(self.frame_ids, key=self.frame_ids.__getitem__, default="")

    def last_usable(self, read: Callable[[Message], T]) -> T:
        """As the nodes hold it. If no kept message is usable, the first one's error is raised."""
        for message in self.kept[:0:-1]:
            with contextlib.suppress(InputError):
                return read(message)
        return read(self.kept[0])


@dataclass
class Survey:
    """Keeps a few sweeps with the pictures nearest to them, and the start of the other topics."""

    is_live: bool
    streams: dict[str, Stream] = field(default_factory=dict)
    _sweep_stamps: list[int] = field(default_factory=list)

    def of_type(self, *types: str) -> list[str]:
        return sorted(name for name, stream in self.streams.items() if stream.type in types)

    def hear(self, heard: Message) -> None:
        stream, stamp_ns = self.streams[heard.topic], 0
        if stream.type not in TF_TYPES and len(stream.times) < _MAX_KEPT:
            with contextlib.suppress(InputError):  # Whatever reads the message names the fault.
                stamp_ns, frame_id = heard.header()
                stream.frame_ids[frame_id] += 1
                stream.times.append((heard.time_ns, stamp_ns))
        if stream.type in POINT_TYPES:
            if self._keeps_sweep(stream, heard):
                stream.kept.append(heard)
                stream.kept_bytes += len(heard.data)
                self._sweep_stamps.append(stamp_ns)
                self._pair()
        elif stream.type in PICTURE_TYPES:
            stream.kept = stream.kept or [heard]
            stream.recent.append((stamp_ns, heard))
            self._pair()
        elif len(stream.kept) < _MAX_KEPT and stream.kept_bytes < _MAX_KEPT_BYTES:
            stream.kept.append(heard)
            stream.kept_bytes += len(heard.data)

    @staticmethod
    def _keeps_sweep(stream: Stream, heard: Message) -> bool:
        """The first few, and some far apart, each with the clouds that may complete its turn."""
        bursts = stream.bursts_ns
        if not bursts or (heard.time_ns - bursts[-1] >= _SWEEP_GAP_NS and len(bursts) < _SWEEPS):
            bursts.append(heard.time_ns)
            return True
        is_wanted = len(stream.kept) < _FIRST_SWEEPS or heard.time_ns - bursts[-1] < _TURN_NS
        return is_wanted and stream.kept_bytes < 2 * _MAX_KEPT_BYTES

    def _pair(self) -> None:
        for stream, sweep_ns in itertools.product(self.streams.values(), self._sweep_stamps):
            for stamp_ns, heard in stream.recent:
                gap_ns = abs(stamp_ns - sweep_ns)
                if sweep_ns not in stream.nearest or gap_ns < stream.nearest[sweep_ns][0]:
                    stream.nearest[sweep_ns] = gap_ns, heard
