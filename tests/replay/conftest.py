import json

import pytest

from neuro_perception.cli.main import main


@pytest.fixture
def replay(tmp_path):
    """Runs the command, and returns its status and its metrics."""

    def run(*arguments, out=tmp_path / "result"):
        status = main(["replay", *map(str, arguments), "--out", str(out)])
        path = out / "metrics.json"
        return status, json.loads(path.read_text()) if path.exists() else None

    return run
