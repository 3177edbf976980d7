"""What lies between the benchmarks and their board: loopback, or a virtual cable."""

import contextlib
import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from neuro_perception.demo.harness import NodeProcess

_IS_PRIVATE = "NEURO_PERCEPTION_PRIVATE_NETWORK"
# The overhead is Ethernet's preamble, checksum and gap.
GIGABIT = "rate 1gbit burst 128k limit 4m overhead 24"
UNLIMITED = "rate 100gbit burst 4m limit 8m"
LOSSY = "rate 100mbit burst 8k limit 4k"  # The queue holds two packets, and drops the rest.


def enter_private_network() -> None:
    """Start this program again in a network namespace of its own. It needs no root."""
    if not os.environ.get(_IS_PRIVATE):
        os.environ[_IS_PRIVATE] = "1"
        os.environ["PATH"] += ":/usr/sbin:/sbin"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv])


class Loopback(contextlib.ExitStack):
    """Starts programs at the board's end, and stops them."""

    host = "127.0.0.1"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._at_board = folder, []
        self.secret_file = folder / "secret"
        self.secret_file.write_text(secrets.token_hex(32))

    def start(self, name: str, command: Sequence[object]) -> NodeProcess:
        process = NodeProcess(self._folder / f"{name}.log", [*self._at_board, *map(str, command)])
        self.callback(process.stop)
        return process

    def start_server(self, host: str, port: int = 0) -> NodeProcess:
        board = sys.executable, "-m", "neuro_perception", "board", "--bus", "cpu"
        flags = "--listen", host, "--port", port, "--secret-file", self.secret_file
        return self.start("server", [*board, *flags])


class Cable(Loopback):
    """A second namespace at the end of a veth pair. Call `enter_private_network` first."""

    host = "10.0.0.2"

    def __init__(self, folder: Path, bucket: str = GIGABIT) -> None:
        if not os.environ.get(_IS_PRIVATE):
            raise RuntimeError("this would change the machine's own network")
        super().__init__(folder)
        holder = self.start(
            "namespace", ["unshare", "--net", "sh", "-c", "echo up; exec sleep inf"]
        )
        wait_for_log(holder, "up")
        pid = holder.process.pid
        self._at_board = ["nsenter", f"--target={pid}", "--net"]
        self._run([], f"ip link add name cable type veth peer name cable netns {pid}")
        for end, address in (([], "10.0.0.1"), (self._at_board, self.host)):
            self._run(end, "ip link set lo up")
            self._run(end, f"ip address add {address}/24 dev cable")
            self._run(end, "ip link set cable up")
        self._bucket = bucket
        self.shape()

    def shape(self, bucket: str = "") -> None:
        """With no bucket, as it was at first."""
        bucket = bucket or self._bucket
        for end in ([], self._at_board):
            self._run(end, f"tc qdisc replace dev cable root tbf {bucket}")

    def plug(self, is_in: bool) -> None:
        self._run(self._at_board, f"ip link set cable {'up' if is_in else 'down'}")

    def traffic(self) -> dict[str, int]:
        """Bytes with their TCP, IP and Ethernet headers, and packets dropped, so far."""
        found = {"dropped": 0}
        for name, end in (("to_board", []), ("from_board", self._at_board)):
            text = self._run(end, "tc -s qdisc show dev cable")
            sent, dropped = re.findall(r"Sent (\d+) bytes .*dropped (\d+)", text)[0]
            found[name] = int(sent)
            found["dropped"] += int(dropped)
        return found

    @staticmethod
    def _run(end: list[str], command: str) -> str:
        return subprocess.check_output([*end, *command.split()], text=True)


def wait_for_log(process: NodeProcess, pattern: str) -> str:
    """The pattern's first match in the process's output, or its group."""
    while not (found := re.findall(pattern, process.log())):
        if process.process.poll() is not None:
            raise RuntimeError(process.log())
        time.sleep(0.02)
    return found[0]


def port_of(server: NodeProcess) -> int:
    return int(wait_for_log(server, r"Serving on \S+:(\d+):"))
