import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the checkout with nothing built in it."""
    copy = tmp_path_factory.mktemp("source") / "neuro_perception"
    built = ".*", "*.so", "*.egg-info", "__pycache__", "build", "dist", "install", "log", "out"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(*built))
    return copy
