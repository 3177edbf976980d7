"""No command replaces a file that is not of its own kind."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from bag_builder import Builder

from neuro_perception.cli.main import main
from neuro_perception.files import as_text
from neuro_perception.outputs import locked
from neuro_perception.recordings.depth_folder import DepthFolder
from neuro_perception.runtime.model_file import SHIPPED

MINE = b"the only copy\n"
COMMAND = sys.executable, "-m", "neuro_perception"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Builder("sqlite3").drive(3).write(tmp_path, "bag")
    rows = "".join(f"{100 * n},{n % 32},{n // 32 % 32},{n % 2}\n" for n in range(2000))
    (tmp_path / "events.csv").write_text("t_us,x,y,p\n" + rows)
    return tmp_path


def run(line):
    return main(line.split())


def mine(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(MINE)
    return path


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("gestures events.csv --out a.aedat4", "a.aedat4"),
        ("gestures events.csv --out labels.csv", "labels.csv"),
        ("motion events.csv --out a.mcap", "a.mcap"),
        ("doctor bag --out camera.yaml", "camera.yaml"),
        ("calibration bag --overlay photo.png", "photo.png"),
        ("depth bag --out out", "out/depth/0000000001.png"),
        ("depth bag --out out", "out/depth_run.json"),
        ("replay bag --out out", "out/metrics.json"),
        ("replay bag --out out", "out/report.html"),
        ("replay bag --out out --record none", "out/outputs.mcap"),
        ("replay bag events.csv --out out", "out/events/outputs.mcap"),
        ("export --out a.onnx", "a.onnx"),
        ("export --out a.nir", "a.nir"),
        ("gateware --out out", "out/vivado.tcl"),
        ("gateware --out out", "out/accelerator.v"),
        ("demo --out out", "out/demo.png"),
        ("teach hello events.csv --out a.safetensors", "a.safetensors"),
        ("adapt bag --out a.safetensors", "a.float.safetensors"),
        ("train depth --out a.safetensors", "a.float.safetensors"),
        ("train depthnet bag --out a.safetensors", "a.safetensors"),
        ("train gesture --out a", "a.unfinished"),
        ("prune gesture --out a.safetensors", "a.pruning/sensitivity.csv"),
    ],
)
def test_a_users_file_is_refused_and_kept(workspace, capsys, line, name):
    path = mine(workspace / name)
    assert run(line) == 1
    assert f"{name}, which is not" in capsys.readouterr().err
    assert path.read_bytes() == MINE


@pytest.mark.parametrize(
    "line",
    [
        "gestures events.csv --out a.csv",
        "motion events.csv --out a.csv",
        "doctor bag --out a.yaml",
        "depth bag --out out",
        "replay bag --out out --again",
        "export --out a.onnx",
        "export --float --out a.onnx",
        "export depth --size 64 64 --out a.onnx",
        "export --out a.nir",
    ],
)
def test_a_command_runs_again_over_its_own_output(line):
    assert run(line) == run(line) != 1


def test_another_commands_output_is_not_its_own(workspace):
    assert run("gestures events.csv --out a.csv") == 0
    assert run("motion events.csv --out a.csv") == 1
    (workspace / "a.safetensors").write_bytes((SHIPPED / "depth.safetensors").read_bytes())
    assert run("train gesture --out a.safetensors") == run("prune depth --out a.safetensors") == 1


def test_no_input_or_part_of_one_is_replaced_even_when_asked(workspace, capsys):
    assert run("replay bag --out out") == 0
    mine(workspace / "bag/depth/a.png")
    before = (workspace / "bag/metadata.yaml").read_bytes()
    for line in (
        "doctor bag --out bag/metadata.yaml",
        "depth bag --out bag --overwrite",
        "replay out/outputs.mcap --out out --overwrite",
    ):
        assert run(line) == 1
        assert "would overwrite the input" in capsys.readouterr().err
    assert (workspace / "bag/metadata.yaml").read_bytes() == before


def test_overwrite_replaces_what_is_in_the_way(workspace):
    paths = mine(workspace / "out/metrics.json"), mine(workspace / "out/depth/0000000001.png")
    assert run("replay bag --out out --overwrite") == run("depth bag --out out --overwrite") == 0
    assert all(path.read_bytes() != MINE for path in paths)


def test_an_image_that_was_edited_is_the_users_but_an_interrupted_runs_are_not(workspace):
    ones = np.ones((2, 2), np.float32)
    DepthFolder(workspace / "out", workspace / "bag", [], False).write("0000000000", ones, ones)
    assert run("depth bag --out out") == 0
    assert {path.name for path in (workspace / "out").iterdir()} == {
        *("depth", "confidence", "depth_run.json")
    }
    mine(workspace / "out/depth/0000000001.png")
    assert run("depth bag --out out") == 1


def test_a_report_without_checksums_owns_its_images_by_name(workspace):
    assert run("depth bag --out out") == 0
    path = workspace / "out/depth_run.json"
    report = json.loads(path.read_text())
    del report["crc32"]
    path.write_text(json.dumps(report, indent=1))
    assert run("depth bag --out out") == 0


def test_links_and_devices_stay_what_they_are(workspace):
    (workspace / "empty.csv").touch()
    (workspace / "link.csv").symlink_to("empty.csv")
    os.mkfifo("pipe")
    assert (run("gestures events.csv --out link.csv"), run("motion events.csv --out pipe")) == (
        0,
        1,
    )
    assert (workspace / "link.csv").is_symlink() and (workspace / "pipe").is_fifo()
    assert (workspace / "empty.csv").read_text().startswith("label,")


@pytest.mark.parametrize("command", ["replay bag", "depth bag", "gateware"])
def test_two_runs_cannot_share_a_folder(workspace, capsys, command):
    with locked(workspace / "out"):
        assert run(f"{command} --out out") == 1
    assert "another run is writing to out" in capsys.readouterr().err
    assert not any((workspace / "out").iterdir())


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        ("=1", "'=1"),
        ("a;=1+1", "a;'=1+1"),
        ("a\t@b", "a\t'@b"),
        ("a, -b", "a,' -b"),
        ("a-b", "a-b"),
    ],
)
def test_a_label_stays_text_however_a_spreadsheet_splits_it(label, cell):
    assert as_text(label) == cell


def test_a_folder_whose_name_is_not_utf8(workspace):
    folder = workspace / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    bag = (workspace / "bag").rename(folder / os.fsdecode(b"b\xe4g"))
    environment = os.environ | {"PYTHONIOENCODING": "utf-8:strict"}
    for line in (("replay", folder / "out"), ("doctor", folder / "a.yaml")):
        command = *COMMAND, line[0], bag, "--out", line[1]
        done = subprocess.run(command, env=environment, capture_output=True, check=False)
        assert done.returncode == 0 and line[1].exists(), done.stderr


@pytest.mark.parametrize("moment", ["loading", "workers"])
def test_ctrl_c_gives_one_line(workspace, moment):
    command = *COMMAND, "replay", "bag", "events.csv", "--out", "out"
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        proc = workspace / f"/proc/{process.pid}"
        while process.poll() is None and not (
            b"numpy" in (proc / "maps").read_bytes()
            if moment == "loading"
            else len((proc / f"task/{process.pid}/children").read_text().split()) > 1
        ):
            time.sleep(0.002)
        time.sleep(0.05 * (moment == "workers"))
        os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.read() == b"neuro-perception: error: interrupted\n"
    assert process.returncode == 130
