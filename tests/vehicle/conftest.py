import sys

import pytest

from neuro_perception.demo.harness import Harness, private_ros


@pytest.fixture
def harness():
    with private_ros() as folder, Harness(folder) as harness:
        yield harness


@pytest.fixture
def run(harness, tmp_path):
    """Starts `neuro-perception run` in the harness's namespace."""

    def start(*arguments, config="depth_completion: {ros__parameters: {scale: 0.25}}"):
        (path := tmp_path / "vehicle.yaml").write_text(config)
        command = sys.executable, "-m", "neuro_perception", "run", str(path)
        return harness.start([*command, f"namespace:={harness.namespace}", *arguments])

    return start
