"""The shipped DDS profiles, and Fast DDS's segments in /dev/shm."""

import contextlib
import fcntl
import os
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from neuro_perception.files import shared_file, shared_folder
from neuro_perception.nodes.common.versions import KILTED, rclpy_version

# Humble reads only the first name, and later distributions prefer the second.
FASTDDS_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_FASTDDS_FILES = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"  # 2, and 3.
_CYCLONE = "rmw_cyclonedds_cpp"
_CYCLONE_LOOPBACK = (
    '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces></General>'
)
_SPARE_DOMAINS = range(215, 232)  # Valid on Linux, and far from those that people pick.


def _selecting(profile: Path) -> dict[str, str]:
    """From Kilted on, every node would warn of the older name."""
    older, newer = FASTDDS_VARIABLES
    return {older: "" if rclpy_version() >= KILTED else str(profile), newer: str(profile)}


def default_profiles(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that select the shipped profiles, where the user has not set up DDS."""
    folder = shared_folder("config")
    if folder is None:
        return {}
    variables = {}
    if not environment.get("CYCLONEDDS_URI"):
        variables["CYCLONEDDS_URI"] = f"file://{folder / 'cyclonedds.xml'}"
    has_own = any(map(environment.get, (*FASTDDS_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")))
    if not has_own and not any(Path(name).exists() for name in _FASTDDS_FILES):
        # ROS adds a profile's transports to its own, so an open one would undo these settings.
        is_local = environment.get("ROS_LOCALHOST_ONLY") == "1" or environment.get(
            "ROS_AUTOMATIC_DISCOVERY_RANGE"
        ) in ("LOCALHOST", "OFF")
        profile = folder / ("fastdds_localhost.xml" if is_local else "fastdds.xml")
        variables.update(_selecting(profile))
    return variables


def private_environment(log_folder: Path) -> dict[str, str]:
    """Variables for a spare domain on loopback: with Cyclone DDS if chosen, or else Fast DDS."""
    is_cyclone = os.environ.get("RMW_IMPLEMENTATION") == _CYCLONE
    is_humble = os.environ.get("ROS_DISTRO") == "humble"
    # Humble selects loopback itself, and Cyclone refuses an interface that is named twice.
    loopback = "" if is_humble else f",{_CYCLONE_LOOPBACK}"
    return {
        **_selecting(shared_file("config/fastdds_localhost.xml")),
        "CYCLONEDDS_URI": f"file://{shared_file('config/cyclonedds.xml')}{loopback}",
        "RMW_IMPLEMENTATION": _CYCLONE if is_cyclone else "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        **({"ROS_LOCALHOST_ONLY": "1"} if is_humble else {}),
        "ROS_DISCOVERY_SERVER": "",
        "ROS_STATIC_PEERS": "",
        "ROS_DOMAIN_ID": str(_SPARE_DOMAINS[os.getpid() % len(_SPARE_DOMAINS)]),
        "ROS_LOG_DIR": str(log_folder),
    }


SHARED_MEMORY = Path("/dev/shm")
SEGMENT_BYTES = 32 << 20  # For one process with the shipped profile, and its ports.
_LOCK = re.compile(r"fast(rtps|dds)_[0-9a-f]{16}_el")
_MIN_AGE_S = 2.0  # A lock file is made a moment before it is locked.


def free_shared_bytes() -> int:
    try:
        return shutil.disk_usage(SHARED_MEMORY).free
    except OSError:
        return 0


def remove_orphans() -> None:
    """A killed process leaves its segment behind, so a few restarts would fill a small /dev/shm.

    A living owner holds the lock beside its segment. `fastdds shm clean` goes by the same rule.
    """
    for lock in SHARED_MEMORY.glob("fast*_el"):
        if _LOCK.fullmatch(lock.name):
            with contextlib.suppress(OSError), lock.open("rb") as file:
                if time.time() - lock.stat().st_mtime >= _MIN_AGE_S:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                    lock.unlink()
