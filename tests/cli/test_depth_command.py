import errno
import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from neuro_perception import __version__
from neuro_perception.cli.commands import depth as depth_command
from neuro_perception.cli.main import main
from neuro_perception.recordings.depth_folder import DepthFolder

POSE = ["0", "0", "-1e0", "0.5", "-0.5", "0.5", "0.5"]  # The camera is a metre ahead.
WALL = np.array([(11, y, z) for y in np.arange(-3, 3, 0.1) for z in np.arange(-2, 2, 0.4)])


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "camera.yaml").write_text("width: 64\nheight: 48\nk: [60,0,32, 0,60,24, 0,0,1]")
    (tmp_path / "in").mkdir()
    for name in "ab":
        np.save(f"in/{name}.npy", WALL)
    return tmp_path


def depth(*options, source="in", pose=POSE):
    calibration = ["--camera", "camera.yaml", "--lidar-to-camera", *pose]
    return main(["depth", source, "--out", "out", *calibration, *options])


def png(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("pose", [POSE, ["[[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, -1]]"]])
def test_a_wall_comes_out_at_its_distance(workspace, capsys, pose):
    assert depth(pose=pose) == 0
    image, confidence = png("out/depth/a.png"), png("out/confidence/a.png")
    assert image.dtype == confidence.dtype == np.uint16
    np.testing.assert_allclose(image[18:30, 20:44] / 256, 10, rtol=0.02)
    assert image[0, 0] == 0
    assert not confidence[image == 0].any()
    assert confidence[24, 32] > 0
    assert listing(workspace / "out/depth") == ["a.png", "b.png"]
    assert capsys.readouterr().err == ""


def test_pipeline_flags_reach_the_pipeline_and_the_report(workspace, capsys):
    flags = "--crop 8 8 48 32 --scale 0.5 --no-remove-hidden --backend reference --quiet"
    assert depth(*flags.split()) == 0
    assert png("out/depth/a.png").shape == (16, 24)
    report = json.loads((workspace / "out/depth_run.json").read_text())
    assert (report["backend"], report["settings"]["remove_hidden"]) == ("reference", False)
    assert capsys.readouterr().out == ""


def test_names_sort_in_the_order_of_the_input(workspace):
    for old, new in ("a9", ("b", "10")):
        (workspace / f"in/{old}.npy").rename(f"in/{new}.npy")
    assert depth() == 0
    assert listing(workspace / "out/depth") == ["0000000000_9.png", "0000000001_10.png"]


def test_a_skipped_frame_leaves_no_image_of_an_earlier_run(workspace, capsys):
    assert depth() == 0
    (workspace / "in/b.npy").write_bytes(b"junk")
    assert depth() == 3
    assert listing(workspace / "out/depth") == listing(workspace / "out/confidence") == ["a.png"]
    assert "skipped 1 of 2" in capsys.readouterr().err


def test_images_of_another_input_go_only_when_asked_and_replaced(workspace, capsys):
    assert depth() == 0
    assert depth(source="in/b.npy") == 1
    assert "--overwrite" in capsys.readouterr().err
    (workspace / "bad.bin").write_bytes(b"junk")
    assert depth("--overwrite", source="bad.bin") == 1
    assert listing(workspace / "out/depth") == ["a.png", "b.png"]
    assert depth("--overwrite", source="in/b.npy") == 0
    assert listing(workspace / "out/depth") == ["b.png"]


@pytest.mark.parametrize(
    ("points", "words"),
    [(WALL[:0], "empty"), (WALL * np.nan, "blocked"), (-WALL, "returns is in view")],
)
def test_a_blank_frame_is_written_and_explained(capsys, points, words):
    np.save("in/b.npy", points)
    assert depth() == 0
    assert words in capsys.readouterr().err
    assert not png("out/depth/b.png").any()
    assert depth("--overwrite", source="in/b.npy") == 1
    assert "every image is blank" in capsys.readouterr().err


def test_warnings_do_not_flood_but_the_report_names_every_frame(workspace, capsys):
    for index in range(50):
        (workspace / f"in/c{index:02}.bin").write_bytes(b"junk")
    assert depth() == 3
    assert len(capsys.readouterr().err.splitlines()) == 22
    frames = json.loads((workspace / "out/depth_run.json").read_text())["frames"]
    assert sum("skipped" in frame for frame in frames) == 50


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--lidar-to-camera 1 2 3", "takes 7 numbers"),
        ("--lidar-to-camera 0 0 0 0 0 0 x", "--lidar-to-camera: could not convert"),
        ("--lidar-to-camera 0 0 0 1 2 3 4", "length"),
        ("--camera none.yaml", "cannot read none.yaml"),
        ("--scale nan", "scale must be finite"),
        ("--model camera.yaml", "camera.yaml"),
        ("--out camera.yaml", "cannot write to camera.yaml"),
    ],
)
def test_bad_options_give_one_line(capsys, options, words):
    assert depth(*options.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_sweep_files_need_a_calibration(capsys):
    assert main(["depth", "in", "--out", "out"]) == 1
    assert "--camera and --lidar-to-camera" in capsys.readouterr().err


def test_a_full_disk_stops_the_run_and_leaves_whole_files(workspace, monkeypatch, capsys):
    room = [None, None]

    def fsync(_):
        if not room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    assert depth() == 1
    assert "b.png: No space left on device" in capsys.readouterr().err
    assert listing(workspace / "out/depth") == listing(workspace / "out/confidence") == ["a.png"]


def test_depth_past_the_pngs_range_is_invalid_not_wrapped(workspace):
    metres = np.array([[1.5, 255.99, 256, np.nan]], np.float32)
    DepthFolder(workspace, workspace, ["a"], overwrite=False).write(
        "a", metres, np.ones_like(metres)
    )
    assert png("depth/a.png").tolist() == [[384, 65533, 0, 0]]
    assert png("confidence/a.png").tolist() == [[65535, 65535, 0, 0]]


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (PermissionError(errno.EACCES, "Permission denied", "in"), 1, "in: Permission denied"),
        (ModuleNotFoundError(name="torch.nn"), 1, "[train]"),
    ],
)
def test_failures_from_outside_give_one_line(monkeypatch, capsys, error, status, words):
    def fail(*_):
        raise error

    monkeypatch.setattr(depth_command, "run", fail)
    assert depth() == status
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_without_the_bags_extra_folders_work_and_bags_name_it(workspace):
    (workspace / "a.mcap").touch()
    script = f"""
import sys
sys.path[:] = {sys.path!r}
sys.modules.update(dict.fromkeys(["rosbags", "mcap", "lz4", "zstandard", "torch", "rclpy"]))
from neuro_perception.cli.main import main
options = ["--out", "out", "--quiet", "--camera", "camera.yaml", "--lidar-to-camera", *{POSE}]
print(main(["depth", "in", *options]), main(["depth", "a.mcap", *options]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "0 1\n"
    assert "pip install '.[bags]'" in done.stderr


@pytest.mark.parametrize(("argv", "words"), [("--version", __version__), ("depth -h", "--model")])
def test_version_and_help(capsys, argv, words):
    with pytest.raises(SystemExit, match="0"):
        main(argv.split())
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "inputs"),
    [("kitti-object", "training/image_2"), ("depth/hdl64-32-rgb", "velodyne_raw")],
)
def test_real_kitti_folders_keep_their_names_and_sizes(workspace, real_data, source, inputs):
    assert main(["depth", str(real_data / source), "--out", "out"]) == 0
    assert listing(workspace / "out/depth") == listing(real_data / source / inputs)
    for path in (workspace / "out/depth").iterdir():
        image = png(path)
        assert image.shape == png(real_data / source / inputs / path.name).shape[:2]
        assert (image[-150:] > 0).mean() > 0.8


def test_a_correction_without_images_is_declined_and_costs_no_depth(workspace, capsys):
    assert depth("--correct-alignment") == 0
    assert "not correcting the projection" in capsys.readouterr().err
    assert listing(workspace / "out/depth") == ["a.png", "b.png"]
