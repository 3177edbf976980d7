"""The oldest versions that we allow, in the Python that scripts/prepare_oldest.py has made."""

import json
import sys
from pathlib import Path

import pytest
from commands import run

from neuro_perception.cli.main import main

SYSTEM = Path(sys.prefix, "oldest")
pytestmark = pytest.mark.skipif(
    not SYSTEM.is_dir(), reason="`make test` makes the oldest Python, where there is micromamba"
)


@pytest.fixture(scope="module")
def python(source, tmp_path_factory):
    """With the package, from the system's own pip. No index means that no floor can give way."""
    folder = tmp_path_factory.mktemp("oldest")
    (source / "setup.cfg").write_text("[build_ext]\ndebug = 1\n")  # It compiles much sooner.
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        options = "--system-site-packages", "--without-pip"
        run(SYSTEM / "bin/python", "-m", "venv", *options, folder, cwd=folder)
        options = "--no-index", "--no-compile", "--find-links", SYSTEM / "wheels"
        package = f"{source}[bags,formats,board]"
        run("bin/python", "-m", "pip", "install", *options, package, cwd=folder)
        yield folder / "bin/python"


def test_a_replay_with_both_senses_gives_what_the_newest_versions_give(python, robot, tmp_path):
    arguments = "replay", str(robot[0]), "--samples", "1", "--scale", "0.25", "--out"
    output = run(python.with_name("neuro-perception"), *arguments, "old", cwd=tmp_path)
    assert "25 sweeps" in output and "1 gesture" in output
    assert main([*arguments, str(tmp_path / "new")]) == 0
    old, new = (
        json.loads((tmp_path / name / "metrics.json").read_text())["inputs"][0]
        for name in ("old", "new")
    )
    depth, expected = (each["depth"]["variants"]["configured"] for each in (old, new))
    assert depth["mae_mm"] == pytest.approx(expected["mae_mm"], rel=0.01)
    events, expected = (each["events"]["variants"]["configured"] for each in (old, new))
    assert events["gestures"] == expected["gestures"]


def test_the_oldest_pytest_passes_the_tests_of_the_file_formats(python, source, tmp_path):
    """It loads our conftest.py, as it does under `colcon test` on Humble."""
    files = "events/test_event_tables.py", "recordings/test_point_files.py"
    output = run(python, "-m", "pytest", *(source / "tests" / name for name in files), cwd=tmp_path)
    assert "pytest-6.2.5" in output and " passed" in output
