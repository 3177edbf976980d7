"""The UDP socket that a LiDAR sends to."""

import math
import socket
import struct
import time

from neuro_perception.errors import InputError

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
