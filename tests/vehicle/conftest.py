import sys

import pytest

from neuro_perception.nodes.rig import Rig, private_ros


@pytest.fixture
def rig():
    with private_ros() as folder, Rig(folder) as rig:
        yield rig


@pytest.fixture
def run(rig, tmp_path):
    """Starts `neuro-perception run` in the rig's namespace."""

    def start(*arguments, config="depth_completion: {ros__parameters: {scale: 0.25}}"):
        (path := tmp_path / "vehicle.yaml").write_text(config)
        command = sys.executable, "-m", "neuro_perception", "run", str(path)
        return rig.start([*command, f"namespace:={rig.namespace}", *arguments])

    return start
