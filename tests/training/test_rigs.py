"""Learning from several sensors at once."""

import numpy as np
import pytest

from neuro_perception.depth.completion.extension.extend import SCORER_FILE
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.simulation.street import Street
from neuro_perception.training import extension
from neuro_perception.training.split import split_sweeps
from neuro_perception.training.views import sweep_odds


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    root, sweep = tmp_path_factory.mktemp("rigs"), Street(0).sweep(0.0, 32, 400)
    for name, frames in (("long", 11), ("short", 1)):
        (root / name).mkdir()
        (root / name / "rig.json").write_text("{}")
        for number in range(frames):
            np.savez(root / name / f"{number:03}.npz", xyz=sweep.points, ring=sweep.ring)
    return root


def test_a_rig_or_a_folder_of_rigs_is_read(rigs):
    assert [sweep.frame_id for sweep in read_sweeps(rigs)] == ["long"] * 11 + ["short"]
    (sweep,) = read_sweeps(rigs / "short")
    assert sweep.points.shape == (32 * 400, 3) and sweep.ring.max() == 31


def test_every_sensor_is_trained_on_and_a_long_recording_does_not_drown_a_short_one(rigs):
    training, held = split_sweeps(read_sweeps(rigs), 100, 10)
    assert [sweep.sensor for sweep in held] == ["long"] * 2
    assert training[-1].sensor == "short" and sweep_odds(training)[-1] == pytest.approx(1 / 4)


def test_the_written_scorer_of_extend_tells_right_guesses_from_wrong(rigs, tmp_path, monkeypatch):
    seen, fit = [], extension.fit
    monkeypatch.setattr(extension, "fit", lambda each, steps: seen.extend(each) or fit(each, steps))
    brief = "--scenes", "1", "--views", "6", "--steps", "150"
    extension.main([str(rigs / "short"), "--out", str(tmp_path / "scorer"), *brief])
    features, is_right = (np.concatenate(parts, axis=-1) for parts in zip(*seen, strict=True))
    scores = SCORER_FILE.load(tmp_path / "scorer").scores(features)
    assert 0.1 < is_right.mean() < 0.8 and np.mean((scores > 0) == is_right) > 0.85
