"""setuptools' build back end, for a pip that leaves the system's packages ahead of the build's.

Ubuntu 22.04's pip 22.0.2 does, and that system's setuptools cannot read pyproject.toml.
"""

import importlib
import importlib.metadata
import sys
from typing import Any


def _prefer_newest_setuptools() -> None:
    found = list(importlib.metadata.distributions(name="setuptools"))
    newest = max(found, key=lambda each: int(each.version.partition(".")[0]), default=None)
    if newest and newest is not found[0]:
        sys.path.insert(0, str(newest.locate_file("")))
        # Python has loaded the old one's hook for distutils as it started.
        if hook := sys.modules.pop("_distutils_hack", None):
            hook.remove_shim()


def __getattr__(name: str) -> Any:
    return getattr(_backend, name)


_prefer_newest_setuptools()
_backend = importlib.import_module("setuptools.build_meta")
