"""Which cores a thread runs on, and how urgently."""

import os
import re
import threading
from pathlib import Path

from neuro_perception.errors import InputError

CPUS = Path("/sys/devices/system/cpu")
_ALLOWED = frozenset(os.sched_getaffinity(0))  # Before any thread is pinned.
_NICENESS = os.getpriority(os.PRIO_PROCESS, 0)


def chosen_cores(text: str, allowed: frozenset[int] = _ALLOWED, cpus: Path = CPUS) -> set[int]:
    """Where all cores are alike, each is both big and little."""
    if not (text := text.replace(" ", "")):
        return set(allowed)
    if text in ("big", "little"):
        speeds = {core: _speed(cpus / f"cpu{core}") for core in allowed}
        little = {core for core in allowed if speeds[core] <= 1.15 * min(speeds.values())}
        return little if text == "little" else set(allowed - little or allowed)
    if not re.fullmatch(r"(\d{1,4}(-\d{1,4})?(,|$))+", text):
        raise InputError(f"cores must be big, little or a list like 0,4-7, not {text!r}")
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",") if part]
    cores = {core for ends in ranges for core in range(ends[0], ends[-1] + 1)}
    if not cores or not cores <= allowed:
        raise InputError(f"cores is {text}, but this process may use {sorted(allowed)}")
    return cores


def place_this_thread(cores: str, priority: int) -> None:
    """Raises `InputError` where the system does not allow it."""
    try:
        os.sched_setaffinity(0, chosen_cores(cores))
        policy = os.SCHED_FIFO if priority > 0 else os.SCHED_OTHER
        os.sched_setscheduler(0, policy, os.sched_param(max(priority, 0)))
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS + max(-priority, 0))
    except OSError as error:
        raise InputError(
            f"cannot work at priority {priority} on cores {cores or 'any'}: {error.strerror}; "
            "a higher priority needs rtprio or nice in /etc/security/limits.conf"
        ) from error


def _speed(cpu: Path) -> int:
    for name in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
        try:
            return int((cpu / name).read_text())
        except (OSError, ValueError):
            continue
    return 0
