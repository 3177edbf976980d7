"""Fast DDS's segments in /dev/shm."""

import contextlib
import fcntl
import re
import shutil
import time
from pathlib import Path

FOLDER = Path("/dev/shm")
NEEDED_BYTES = 32 << 20  # For one process with the shipped profile, and its ports.
_LOCK = re.compile(r"fast(rtps|dds)_[0-9a-f]{16}_el")
_MIN_AGE_S = 2.0  # A lock file is made a moment before it is locked.


def free_bytes() -> int:
    try:
        return shutil.disk_usage(FOLDER).free
    except OSError:
        return 0


def remove_orphans() -> None:
    """A killed process leaves its segment behind, so a few restarts would fill a small /dev/shm.

    A living owner holds the lock beside its segment. `fastdds shm clean` goes by the same rule.
    """
    for lock in FOLDER.glob("fast*_el"):
        if _LOCK.fullmatch(lock.name):
            with contextlib.suppress(OSError), lock.open("rb") as file:
                if time.time() - lock.stat().st_mtime >= _MIN_AGE_S:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                    lock.unlink()
