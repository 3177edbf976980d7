"""The shipped DDS profiles, and an environment that keeps a trial run to itself."""

import os
from collections.abc import Mapping
from pathlib import Path

from neuro_perception.files import shared_file, shared_folder

# Humble reads only the first name, and later distributions prefer the second.
FASTDDS_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_SPARE_DOMAINS = range(215, 232)  # Valid on Linux, and far from those that people pick.


def default_profiles(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that select the shipped profiles, where the user has not set up DDS."""
    folder = shared_folder("config")
    if folder is None:
        return {}
    variables = {}
    if not environment.get("CYCLONEDDS_URI"):
        variables["CYCLONEDDS_URI"] = f"file://{folder / 'cyclonedds.xml'}"
    has_own = any(map(environment.get, (*FASTDDS_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")))
    if not has_own and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        # ROS adds a profile's transports to its own, so an open one would undo these settings.
        is_local = environment.get("ROS_LOCALHOST_ONLY") == "1" or environment.get(
            "ROS_AUTOMATIC_DISCOVERY_RANGE"
        ) in ("LOCALHOST", "OFF")
        profile = folder / ("fastdds_localhost.xml" if is_local else "fastdds.xml")
        variables.update(dict.fromkeys(FASTDDS_VARIABLES, str(profile)))
    return variables


def private_environment(log_folder: Path) -> dict[str, str]:
    """Variables for Fast DDS on a spare domain, on loopback."""
    return {
        **dict.fromkeys(FASTDDS_VARIABLES, str(shared_file("config/fastdds_localhost.xml"))),
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        **({"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}),
        "ROS_DISCOVERY_SERVER": "",
        "ROS_STATIC_PEERS": "",
        "ROS_DOMAIN_ID": str(_SPARE_DOMAINS[os.getpid() % len(_SPARE_DOMAINS)]),
        "ROS_LOG_DIR": str(log_folder),
    }
