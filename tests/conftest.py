import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which is not part of the repository."""
    folder = Path(os.environ.get("NEURO_PERCEPTION_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real recordings are absent: set NEURO_PERCEPTION_DATA to their folder")
    return folder
