"""Runs the examples of docs/reference/python.md."""

import re
from pathlib import Path

import numpy as np
import pytest
import robot_bag as bags
import sensor_streams as streams
from gesture_files import filmed, write_raw

import neuro_perception
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.scene import Scene

PAGE = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
EXAMPLES = dict(re.findall(r"^## ([^\n]+)\n\n```python\n(.*?)```", PAGE, re.M | re.S))
PRINTS = {
    "Gestures and moving objects from an event file": r"object 1 at \(.*\nswipe_right at [01]\.",
    "Depth and obstacles from a bag": r"1700000000000000000: \d+\.\d m; \d{3,} obstacle points",
    "A calibration verdict": r"^misaligned: off by .* \+[12]\.\d\d in yaw",
    "Depth from arrays": r"^\d+\.\d+ \(\d{5,}, 4\)",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    write_raw(folder / "swipe.raw", filmed("swipe_right")[1])
    shots = [simulate_frame(Scene("validation", number, "street"), number) for number in range(3)]
    camera, wrong = shots[0].camera, turn_matrix((0, 2, 0)) @ shots[0].lidar_to_camera
    np.pad(shots[0].sweep.points, ((0, 0), (0, 1))).tofile(folder / "sweep.bin")
    shots = [shots[0], *shots]
    bags.write_bag(
        folder / "drive.mcap",
        bags.transforms([(camera.frame_id, "lidar", wrong)]),
        bags.camera_infos(1, camera),
        streams.clouds(each.sweep.points for each in shots),
        streams.images(each.image for each in shots),
    )
    return folder


@pytest.mark.parametrize("title", EXAMPLES)
def test_the_example_runs_in_ten_lines(folder, monkeypatch, capsys, title):
    monkeypatch.chdir(folder)
    exec(EXAMPLES[title], {})
    assert re.search(PRINTS[title], capsys.readouterr().out, re.S)
    assert len(EXAMPLES[title].splitlines()) <= 10


def test_the_page_has_every_example_and_every_public_name():
    assert EXAMPLES.keys() == PRINTS.keys()
    for name in set(neuro_perception.__all__) - {"__version__"}:
        assert f"`{name}" in PAGE and getattr(neuro_perception, name).__name__ == name


def test_a_depth_result_is_read_only_and_a_recording_of_no_use_is_refused(folder):
    recording = neuro_perception.read_lidar(folder / "drive.mcap")
    result = next(neuro_perception.DepthPipeline(scale=0.25).run(recording))
    with pytest.raises(ValueError, match="read-only"):
        result.depth[0, 0] = 1
    assert len(result.cloud()) > 1000
    lost = neuro_perception.read_lidar(folder / "drive.mcap", camera_frame="absent")
    with pytest.raises(neuro_perception.InputError, match="no frame 'absent'"):
        list(neuro_perception.DepthPipeline().run(lost))
