"""One set of options: `doctor`'s file works in every command, and a thing has one flag."""

import csv
import json

import pytest
from gesture_files import filmed, write_raw

from neuro_perception.cli.main import _parser, main
from neuro_perception.cli.pipeline_setup import setup_from

MORE = """
depth_completion: {ros__parameters: {scale: 0.125, model: pruned}}
event_ingest: {ros__parameters: {flip_x: true}}
motion: {ros__parameters: {threshold: 1000.0}}
"""


@pytest.fixture
def config(robot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["doctor", str(robot[0])]) == 0
    with (path := tmp_path / "vehicle.yaml").open("a") as file:
        file.write(MORE)
    return path


def test_the_config_reaches_depth_and_flags_win(robot, config, tmp_path):
    for flags, scale in (((), 0.125), (("--scale", "0.1"), 0.1)):
        assert main(["depth", str(robot[0]), "--config", str(config), "--out", "out", *flags]) == 0
        settings = json.loads((tmp_path / "out/depth_run.json").read_text())["settings"]
        assert (settings["scale"], settings["model"]) == (scale, "pruned")


def test_the_config_reaches_the_event_commands_also_for_a_file(robot, config, tmp_path):
    def rows(command, source, *flags):
        out = tmp_path / f"{command}.csv"
        assert main([command, str(source), "--config", str(config), "--out", str(out), *flags]) == 0
        return list(csv.DictReader(out.read_text().splitlines()))

    file = write_raw(tmp_path / "a.raw", filmed("swipe_right")[1])
    for source in (robot[0], file):
        assert [row["label"] for row in rows("gestures", source)] == ["swipe_left"]
    assert [row["label"] for row in rows("gestures", file, "--no-flip-x")] == ["swipe_right"]
    assert not rows("motion", robot[0]) and rows("motion", robot[0], "--threshold", "22")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("calibration {bag}", "no sweep has a camera image"),
        ("adapt {bag} --out a.safetensors", "on /typo"),
        ("teach bow {bag} --out a.safetensors", "choose one event stream"),
        ("board --velodyne vlp-16 --out out", "cannot read absent.yaml"),
    ],
)
def test_the_config_reaches_the_other_commands(robot, config, capsys, command, cause):
    if not command.startswith("calibration"):
        text = config.read_text().replace("/lidar/points", "/typo")
        text = text.replace("/event_camera/events", "/typo")
        is_board = command.startswith("board")
        config.write_text(text.replace("model: pruned", "camera_file: absent.yaml" * is_board))
        config.write_text(config.read_text().replace(", }}", "}}"))
    assert main([*command.format(bag=robot[0]).split(), "--config", str(config)]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "released", "shared"),
    [
        ("gestures", "--stream a --model pruned", "--events-topic a --gesture-model pruned"),
        ("gestures", "--backend portable", "--gesture-backend portable"),
        ("motion", "--camera-frame a", "--event-camera-frame a"),
        ("motion", "--camera-info-topic /a", "--event-camera-info-topic /a"),
    ],
)
def test_a_released_flag_is_an_alias_of_the_one_that_replay_has(command, released, shared):
    def settings(command, flags):
        setup = setup_from(_parser().parse_args([command, "in", "--out", "out", *flags.split()]))
        return setup.gesture, setup.motion, setup.topics.events, setup.topics.event_camera_info

    assert settings(command, released) == settings(command, shared) == settings("replay", shared)
    assert settings(command, released) != settings(command, "")
