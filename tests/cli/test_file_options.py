"""The commands, on files that leave their layout, their units or their images to be found."""

import numpy as np
import pytest
from PIL import Image

import neuro_perception
from neuro_perception.cli.main import main
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.nodes.config import EventNodeConfig
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street


def run(*words):
    return main([str(word) for word in words])


def test_five_values_in_millimetres_give_the_same_depth(tmp_path, capsys):
    points = np.rint(Street(0).sweep(0.0, 16).points * 8) / 8  # Exact in either unit.
    values = np.c_[points, np.arange(len(points)) % 99, np.ones(len(points))].astype("<f4")
    values[:, :4].tofile(tmp_path / "four.bin")
    (values * 1000).tofile(tmp_path / "five.bin")
    (tmp_path / "camchain.yaml").write_text(
        "cam0: {intrinsics: [90, 90, 80, 30], resolution: [160, 60], distortion_model: none}"
    )
    rig = "--camera", tmp_path / "camchain.yaml", "--lidar-to-camera", *LIDAR_TO_CAMERA.flat
    assert run("depth", tmp_path / "four.bin", "--out", tmp_path / "a", *rig) == 0
    assert run("depth", tmp_path / "five.bin", "--out", tmp_path / "b", *rig) == 1
    assert "--length-unit mm" in capsys.readouterr().err
    unit = "--length-unit", "mm"
    assert run("depth", tmp_path / "five.bin", "--out", tmp_path / "b", *rig, *unit) == 0
    four, five = (np.asarray(Image.open(each), int) for each in tmp_path.glob("?/depth/*.png"))
    assert four.any() and np.mean(np.abs(four - five) <= 1) > 0.99


def test_a_sweep_file_comes_with_the_image_of_its_name(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((9, 3)))
    Image.new("L", (CAMERA.width, CAMERA.height), 7).save(tmp_path / "a.png")
    recording = neuro_perception.read_lidar(tmp_path, camera=CAMERA, lidar_to_camera=np.eye(4))
    [(_, frame)] = recording.frames
    assert (frame.image == 7).all()


def test_a_config_and_flags_say_how_to_read_a_table(tmp_path, capsys):
    rows = "".join(f"{i % 9},{i % 7},{2_200_000_000 + i},{i % 2}\n" for i in range(3))
    (table := tmp_path / "a.csv").write_text(rows)
    (config := tmp_path / "a.yaml").write_text(
        "/**:\n  ros__parameters:\n    file_columns: x,y,t,p\n    file_time_unit: s\n"
    )
    assert run("replay", table, "--config", config, "--out", tmp_path / "a") == 1
    assert "past the year 2038" in capsys.readouterr().err
    flags = "--time-unit", "ms", "--sensor-size", 9, 9
    assert run("replay", table, "--config", config, "--out", tmp_path / "b", *flags) == 0
    assert not capsys.readouterr().err
    assert EventNodeConfig(file_encoding="evt2").event_files() == EventFileConfig(encoding="evt2")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, (1, 2, 3)), ({"flip_x": True}, (1, -2, -3)), ({"rotation_deg": 90}, (-2, 1, 3))],
)
def test_a_files_gyro_turns_with_the_image(settings, expected):
    assert IngestConfig(**settings).turned((1, 2, 3)) == expected


def test_the_gyro_of_a_real_file_keeps_a_rolling_camera_from_seeing_objects(real_data, tmp_path):
    rows = {}
    for name, flags in {"with": (), "without": ("--imu-topic", "none")}.items():
        out = tmp_path / f"{name}.csv"
        assert run("motion", real_data / "events/camera-roll.aedat", "--out", out, *flags) == 0
        rows[name] = out.read_text().count("\n") - 1
    assert rows["with"] <= min(rows["without"], 5)
