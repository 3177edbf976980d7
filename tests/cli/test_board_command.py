import configparser
import json
import shlex
import signal
import socket
import sys

import numpy as np
import pytest
from boards import MoodyDevice, board_command, serving

from neuro_perception.cli.commands import board as board_module
from neuro_perception.cli.main import main
from neuro_perception.errors import InputError
from neuro_perception.simulation.street import LIDAR_TO_CAMERA, Street

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["amaranth", "rclpy", "rosbags", "scipy", "torch"]))
from neuro_perception.cli.main import main
sys.exit(main())
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "camera.yaml").write_text("width: 96\nheight: 40\nk: [60,0,48, 0,60,16, 0,0,1]")
    (tmp_path / "in").mkdir()
    for index in range(3):
        np.save(f"in/{index}.npy", Street().sweep(index, beams=16, columns=300).points)


def depth(out, *flags):
    pose = map(str, LIDAR_TO_CAMERA.ravel())
    return main(
        ["depth", "in", "--out", out, "--camera", "camera.yaml", *flags, "--lidar-to-camera", *pose]
    )


def on_board(address, *flags):
    return depth("board", "--backend", "fpga", "--board", address, *flags)


def images(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("*/*.png")}


def test_a_server_with_no_extras_gives_the_cpus_files(tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef\n")
    secret, python = ("--secret-file", "secret"), (sys.executable, "-c", WITHOUT_EXTRAS)
    with board_command(tmp_path, "--port", 0, *secret, python=python) as (board, address):
        for model in ("", "depthnet-ds"):
            assert depth("cpu", "--backend", "cpu", "--model", model) == 0
            assert on_board(address, "--model", model, *secret) == 0
            assert len(images(tmp_path / "cpu")) == 6
            assert images(tmp_path / "board") == images(tmp_path / "cpu")
            report = json.loads((tmp_path / "board/depth_run.json").read_text())
            assert (report["backend"], report["warnings"]) == ("fpga", [])
        assert board.stop(signal.SIGTERM) == 0
    assert len(board.log().splitlines()) == 1


def test_the_cpu_finishes_what_the_board_began(tmp_path, capsys):
    device = MoodyDevice()
    device.mood = lambda _: "failing" if device.runs > 1 else None
    with serving(device) as address:
        assert on_board(address) == depth("cpu") == 0
    assert "the CPU took over: the accelerator failed" in capsys.readouterr().err
    assert images(tmp_path / "board") == images(tmp_path / "cpu")


def refuse_to_fit(*_):
    raise InputError("too many weights")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"mood": lambda _: "wrong"}, "differs from the CPU's"),
        ({"session": refuse_to_fit}, "does not fit the accelerator: too many weights"),
    ],
)
def test_a_board_that_never_serves_ends_the_run(tmp_path, capsys, fault, cause):
    vars(device := MoodyDevice()).update(fault)
    with serving(device) as address:
        assert on_board(address) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "the board did not serve" in line and cause in line
    assert images(tmp_path / "board") == {}


def test_an_absent_board_and_half_given_flags_are_named(tmp_path, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert on_board(address) == 1
    assert f"cannot reach {address}" in capsys.readouterr().err
    for flags in (("--backend", "fpga"), ("--board", address)):
        assert depth("board", *flags) == 1
        assert "go together" in capsys.readouterr().err
    assert not (tmp_path / "board").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--listen", "pynq"], "must be an IP address"),
        (["--secret-file", "absent"], "cannot read absent"),
        (["--model", "pruned"], "--model needs --velodyne"),
        (["--velodyne", "vlp-16"], "needs --out, --camera and --lidar-to-camera"),
    ],
)
def test_the_server_refuses_bad_flags(capsys, flags, cause):
    assert main(["board", "--bus", "cpu", *flags]) == 1
    assert cause in capsys.readouterr().err


def test_the_self_test_prints_its_checks(capsys):
    assert main(["board", "--bus", "cpu", "--self-test"]) == 0
    assert "the default model" in capsys.readouterr().out


def test_the_unit_starts_a_server_with_a_secret(capsys, monkeypatch):
    assert main(["board", "--print-unit"]) == 0
    unit, served = configparser.ConfigParser(strict=False), []
    unit.read_string(capsys.readouterr().out.replace("\\\n", " "))
    monkeypatch.setattr(board_module, "_serve", served.append)
    assert main(shlex.split(unit["Service"]["ExecStart"])[3:]) == 0
    assert served[0].secret_file and served[0].bitstream
