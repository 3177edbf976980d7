"""Real sweeps with the mistakes that users make, through `doctor` and `replay`."""

import json
import subprocess
import sys

import pytest

from neuro_perception.cli.main import main


@pytest.fixture(scope="module")
def mishaps(real_data, tmp_path_factory):
    if not (tool := real_data.parent / "tools/make_mishaps.py").exists():
        pytest.skip("the real recordings come without the script that makes the mishaps")
    subprocess.run([sys.executable, tool, folder := tmp_path_factory.mktemp("m")], check=True)
    return folder


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("transform-reversed", 3, ["its inverse fits", "0.057052 -0.075467 -0.269387 0.494777"]),
        ("intrinsics-of-half-size-no-images", 3, ["25% of the width", "fx 721.54"]),
        ("binning-twice", 3, ["principal point", "fx 360.77"]),
        ("baseline-twice", 0, ["in both TF and P"]),
        ("half-turns", 0, ["about 2 clouds", "line up"]),
        ("first-stamp-zero", 0, ["0 in 1 of 3 messages", "line up"]),
    ],
)
def test_doctor(mishaps, tmp_path, capsys, name, status, words):
    assert main(["doctor", str(mishaps / name), "--out", str(tmp_path / "a.yaml")]) == status
    out = " ".join(capsys.readouterr().out.split())
    assert [each for each in words if each not in out] == []
    assert "no usable times" not in out


@pytest.mark.parametrize(
    ("name", "words"),
    [("transform-reversed", "its inverse fits"), ("intrinsics-of-half-size-no-images", "25%")],
)
def test_replay_warns(mishaps, tmp_path, name, words):
    assert main(["replay", str(mishaps / name), "--out", str(tmp_path), "--record", "none"]) == 0
    [result] = json.loads((tmp_path / "metrics.json").read_text())["inputs"]
    assert any(words in each for each in result["warnings"])
    assert (result["depth"]["calibration"]["error_deg"] is None) == ("no-images" in name)
    assert "do not test the calibration" in (tmp_path / "report.html").read_text()
