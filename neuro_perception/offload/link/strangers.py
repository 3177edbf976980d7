"""Ends connections that never authenticate. gRPC itself can only end all connections alike."""

import contextlib
import ipaddress
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

MAX_STRANGERS = 64
GRACE_S = 10.0
_PERIOD_S = 0.2
_Peer = tuple[object, int]


class Strangers:
    """A connection has `GRACE_S` to be admitted. Of too many, the oldest go sooner."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._since: dict[_Peer, float] = {}
        self._admitted: set[_Peer] = set()
        self._stop = threading.Event()
        threading.Thread(target=self._watch, name="strangers", daemon=True).start()

    def admit(self, peer: str) -> None:
        """`peer` is as gRPC gives it, as in `ipv4:127.0.0.1:40000`."""
        host, _, port = unquote(peer).partition(":")[2].rpartition(":")
        self._admitted.add(_peer(host.strip("[]"), int(port)))

    def close(self) -> None:
        self._stop.set()

    def _watch(self) -> None:
        while not self._stop.wait(_PERIOD_S):
            with contextlib.suppress(OSError):  # No file can be opened just now.
                self._thin_out()

    def _thin_out(self) -> None:
        admitted, now = self._admitted.copy(), time.monotonic()
        present = {peer for peer, _ in self._connections()}
        self._admitted.difference_update(admitted - present)
        self._since = {peer: self._since.get(peer, now) for peer in present - self._admitted}
        newest = sorted(self._since, key=self._since.__getitem__)[-MAX_STRANGERS:]
        unwanted = self._since.keys() - {p for p in newest if now - self._since[p] < GRACE_S}
        for peer, connection in self._connections() if unwanted else ():
            # Each has one period at least, which a client needs for its first request.
            if peer in unwanted and self._since[peer] < now and peer not in self._admitted:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _connections(self) -> Iterator[tuple[_Peer, socket.socket]]:
        """Those that this process has accepted on the port."""
        for link in Path("/proc/self/fd").iterdir():
            with contextlib.suppress(OSError):  # It has just been closed, or is the listener.
                if not link.is_socket():
                    continue
                handle = os.dup(int(link.name))  # Ours, whatever gRPC does with its own.
                try:
                    found = socket.socket(fileno=handle)
                except OSError:
                    os.close(handle)
                    continue
                with found:
                    is_ip = found.family in (socket.AF_INET, socket.AF_INET6)
                    if is_ip and found.getsockname()[1] == self._port:
                        yield _peer(*found.getpeername()[:2]), found


def _peer(host: str, port: int) -> _Peer:
    address = ipaddress.ip_address(host.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address, port
