import os
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
LONGEST = "fpga", "nodes", "packaging", "training", "pruning", "vehicle"


def pytest_configure():
    """A shell starts a background job with SIGINT ignored, which our processes would inherit."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The longest go first, so that the workers end together."""
    items.sort(key=lambda item: Path(item.location[0]).parent.name not in LONGEST)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which is not part of the repository."""
    folder = Path(os.environ.get("NEURO_PERCEPTION_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real recordings are absent: set NEURO_PERCEPTION_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def robot(tmp_path_factory):
    """A bag of 2.5 s with both senses, and its gestures' labels."""
    import robot_bag as bags

    batch, labels = bags.gestures(["swipe_right"], [0.3], (128, 128))
    streams = bags.transforms(), bags.camera_infos(25), bags.sweeps(25, beams=16)
    path = tmp_path_factory.mktemp("robot") / "robot.mcap"
    return bags.write_bag(path, *streams, bags.packets(batch)), labels
