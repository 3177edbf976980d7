import contextlib
import re

import numpy as np
import pytest

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.sweep_files import load_sweep
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.sensors.sweep import MAX_POINTS

POINTS = np.array([[1, 2, 3], [-100, 5, 6], [100, 8, -9]], np.float32)
STEPS = np.diff(np.rint(POINTS.T / 0.004).astype(np.int16), prepend=np.int16(0))


def test_each_file_kind_in_counting_order(tmp_path):
    np.savez(tmp_path / "1.npz", steps=STEPS, ring_sizes=[2, 0, 1])
    np.savez(tmp_path / "2.npz", points=POINTS, ring=[5, 4, 3])
    np.c_[POINTS, POINTS[:, 0], [7, 8, 9]].astype("<f4").tofile(tmp_path / "3.pcd.bin")
    np.c_[POINTS, POINTS[:, 0]].tofile(tmp_path / "10.bin")
    np.save(tmp_path / "11.npy", POINTS.astype(">f8"))
    (tmp_path / "._1.npz").write_bytes(b"macOS")
    notes = Notes()
    sweeps = list(read_sweeps(tmp_path, notes=notes))
    for sweep in sweeps:
        assert sweep.points.dtype == np.float32
        np.testing.assert_allclose(sweep.points, POINTS)
    rings = [None if sweep.ring is None else sweep.ring.tolist() for sweep in sweeps]
    assert rings == [[0, 0, 2], [5, 4, 3], [7, 8, 9], None, None]
    assert [sweep.intensity is not None for sweep in sweeps] == [False, False, True, True, False]
    np.testing.assert_array_equal(sweeps[3].intensity, POINTS[:, 0])
    assert [re.search(r"read as (\d) float32", text)[1] for text in notes.messages] == ["5", "4"]


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("a.bin", lambda path: path.write_bytes(bytes(20)), "truncated"),
        ("a.npy", lambda path: np.save(path, np.array([{}])), "Python objects"),
        ("a.npz", lambda path: np.savez(path, points=np.array([{}])), "allow_pickle"),
        ("a.npy", lambda path: np.save(path, np.zeros((3, 50))), "a row each"),
        ("a.npz", lambda path: np.savez(path, cloud=POINTS), "holds .'cloud'"),
        ("a.npz", lambda path: np.savez(path, steps=STEPS, ring_sizes=[9]), "do not add up"),
        ("a.npz", lambda path: np.savez(path, points=POINTS, ring=[1]), "ring has shape"),
        ("a.npz", lambda path: path.write_bytes(b""), "not a zip"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_kept(tmp_path, name, write, words):
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"no usable sweep.*{name}.*{words}"):
        list(read_sweeps(tmp_path))
    np.save(tmp_path / "b.npy", POINTS)
    notes = Notes()
    assert len(list(read_sweeps(tmp_path, notes=notes))) == 1
    assert notes.incomplete


def test_too_many_points_are_refused_unread(tmp_path):
    with (tmp_path / "a.bin").open("wb") as file:
        file.truncate(16 * (MAX_POINTS + 1))
    with pytest.raises(InputError, match="the limit is 4,194,304"):
        load_sweep(tmp_path / "a.bin")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_random_damage_raises_nothing_but_input_errors(tmp_path, name):
    np.save(tmp_path / "a.npy", POINTS)
    np.savez_compressed(tmp_path / "a.npz", points=POINTS)
    path, random, read = tmp_path / name, np.random.default_rng(0), 0
    whole = path.read_bytes()
    for _ in range(400):
        data = bytearray(whole)
        data[random.integers(len(data))] = random.integers(256)
        path.write_bytes(data)
        with contextlib.suppress(InputError):
            read += load_sweep(path).points.shape[1] == 3
    assert 0 < read < 400


def test_real_training_sweeps_have_their_top_ring_first(real_data):
    sweep = next(read_sweeps(real_data / "lidar-train"))
    slope = sweep.points[:, 2] / np.hypot(*sweep.points[:, :2].T)
    assert np.median(slope[sweep.ring == 0]) > 0 > np.median(slope[sweep.ring == 63])
