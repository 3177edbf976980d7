"""Joins a LiDAR's UDP socket, the pipeline and the folder."""

import math
import re
import socket
import struct
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.errors import InputError
from neuro_perception.files import check_writable, write_atomically
from neuro_perception.offload.completer import BACKEND
from neuro_perception.offload.standalone.velodyne import SweepDecoder
from neuro_perception.recordings.depth_folder import encode_pngs
from neuro_perception.recordings.folders import files_in
from neuro_perception.runtime.ordered_pool import OrderedPool, Turn
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

SILENCE_S = 2.0
_POLL_S = 0.2
_BUFFER_BYTES = 8 << 20  # Linux caps it at net.core.rmem_max.
_SO_MEMINFO, _MEMINFO = 55, struct.Struct("32xI")  # From Linux's sock_diag.h: the drops come ninth.


class Receiver:
    """Hears one sender at a time: two LiDARs' packets would mix into one cloud."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            self._socket.bind((host, port))
        except OSError as error:
            self._socket.close()
            raise InputError(f"cannot listen on UDP {host}:{port}: {error.strerror}") from error
        self._socket.settimeout(_POLL_S)
        self.address = "{}:{}".format(*self._socket.getsockname())
        self._lidar = self._sender = ""
        self._heard_s = -math.inf

    def receive(self) -> bytes | None:
        """The next packet, or None after a short wait. Raises `InputError` for a stranger's."""
        try:
            packet, (self._sender, _) = self._socket.recvfrom(2048)
        except TimeoutError:
            return None
        if self._sender != self._lidar and time.monotonic() - self._heard_s < SILENCE_S:
            raise InputError(f"{self._sender} sends here too, beside the LiDAR at {self._lidar}")
        return packet

    def follow_sender(self) -> None:
        """The last packet was good, so its sender is the LiDAR."""
        self._lidar, self._heard_s = self._sender, time.monotonic()

    def dropped(self) -> int:
        """Packets that found the socket's buffer full, so far."""
        counters = self._socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size)
        return int(_MEMINFO.unpack(counters)[0])

    def close(self) -> None:
        self._socket.close()


_NAME = re.compile(r"sweep-(\d{10})-\d+\.png")


class RollingFolder:
    """Names sort by number, which goes on from an earlier run's: a board's clock may jump back.

    Only files with such names are ever removed.
    """

    def __init__(self, path: Path, keep: int) -> None:
        self._depth, self._confidence, self._keep = path / "depth", path / "confidence", keep
        names = set()
        for folder in (self._depth, self._confidence):
            check_writable(folder / "sweep.png")
            names |= {file.name for file in files_in(folder, ".png") if _NAME.fullmatch(file.name)}
        self._names = deque(sorted(names))
        self._next = int(self._names[-1].split("-")[1]) + 1 if names else 0

    def write(self, stamp_ns: int, depth_png: bytes, confidence_png: bytes) -> None:
        """Makes room first. Depth is the last to come and the first to go."""
        while self._keep and len(self._names) >= self._keep:
            oldest = self._names.popleft()
            for folder in (self._depth, self._confidence):
                (folder / oldest).unlink(missing_ok=True)
        name = f"sweep-{self._next:010d}-{stamp_ns}.png"
        self._next += 1
        if self._keep:
            self._names.append(name)
        write_atomically(self._confidence / name, confidence_png)
        write_atomically(self._depth / name, depth_png)


REPEAT_S = 60.0  # A warning is not given more often.
_LAST_SWEEPS_S = 3.0


@dataclass
class Station:
    """Each completer has one sweep under way, so one is filled while the accelerator has another.

    Sweeps that come faster than that are skipped for the newest.
    """

    receiver: Receiver
    decoder: SweepDecoder
    completers: Sequence[DepthCompleter]
    camera: Camera
    lidar_to_camera: Matrix
    folder: RollingFolder
    show: Callable[[str], None]
    counts: Counter[str] = field(default_factory=Counter)
    _warned_at: dict[str, float] = field(default_factory=dict)

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. Bad input is warned of, and ends nothing."""
        overlap, last_sweep_s = OrderedPool(len(self.completers)), time.monotonic()
        while not stop.is_set():
            if sweep := self._hear():
                last_sweep_s = time.monotonic()
                if overlap.submit(partial(self._work, sweep)):
                    self.counts["skipped"] += 1
                    self._warn("load", "skipping sweeps to keep up: lower --scale, or --crop")
                if (dropped := self.receiver.dropped()) > self.counts["dropped"]:
                    self.counts["dropped"] = dropped
                    self._warn("drops", "packets were lost here: raise net.core.rmem_max")
            elif time.monotonic() - last_sweep_s > SILENCE_S:
                hint = "; a real LiDAR needs --listen 0.0.0.0" * self.receiver.address.startswith(
                    "127."
                )
                self._warn("silence", f"no sweeps on UDP {self.receiver.address}{hint}")
        overlap.stop(_LAST_SWEEPS_S)

    def _hear(self) -> Sweep | None:
        try:
            if (packet := self.receiver.receive()) is None:
                return None
            sweep = self.decoder.add(packet, time.monotonic(), time.time_ns())
        except InputError as error:
            self._warn("packet", f"ignoring packets: {error}")
            return None
        self.receiver.follow_sender()
        return sweep

    def _work(self, sweep: Sweep, turn: Turn) -> None:
        completer = self.completers[turn.number % len(self.completers)]
        try:
            with turn.overlapped():
                image = completer.complete(sweep.points, self.camera, self.lidar_to_camera)
                pngs = encode_pngs(image.depth, image.confidence)
            self.folder.write(sweep.stamp_ns, *pngs)
        except (InputError, MemoryError, OSError) as error:
            self._warn("sweep", f"no depth from a sweep: {str(error) or 'out of memory'}")
            return
        self.counts["written"] += 1
        self.counts["accelerated"] += completer.backend == BACKEND
        if not image.returns:
            self._warn("blank", "no point inside the image: check --lidar-to-camera and the LiDAR")

    def _warn(self, source: str, text: str) -> None:
        now = time.monotonic()
        if now - self._warned_at.get(source, -REPEAT_S) >= REPEAT_S:
            self._warned_at[source] = now
            self.show(text)
