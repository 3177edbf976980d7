"""What /proc says of a process's use of the machine, and of the host's."""

import os
import re
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def stolen_ms() -> int:
    """The time that a virtual machine's host has kept from its cores, in steps of 10 ms."""
    return 10 * int(Path("/proc/stat").read_text().split(maxsplit=9)[8])
