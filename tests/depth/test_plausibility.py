import json

import numpy as np
import pytest

from neuro_perception.depth.alignment.plausibility import find_oddity
from neuro_perception.sensors.camera import Camera, read_out
from neuro_perception.sensors.transforms import optical_mount, turn_matrix

CAMERA = Camera.pinhole(1280, 720, 900, 900, 645, 352)
MOUNT = optical_mount(0, (0.3, 0.05, -0.1))
POINTS = np.random.default_rng(0).normal(0, (12, 12, 0.3), (3000, 3))


def oddity(camera=CAMERA, pose=MOUNT, points=POINTS):
    return find_oddity(camera, "rectified", pose, points)


@pytest.mark.parametrize("factor", [0.25, 0.5, 2 / 3, 1.5, 2])
def test_intrinsics_of_another_size_are_wrong_and_are_scaled_back(factor):
    other = CAMERA.resized(round(1280 * factor), round(720 * factor))
    found = oddity(Camera(1280, 720, other.k))
    assert found.is_wrong and "principal point" in found.words
    assert found.camera.p == pytest.approx(CAMERA.p, abs=0.5)


@pytest.mark.parametrize(
    ("k", "words"),
    [
        ((900, 900, 0, 0), "transposed"),
        ((900, 900, 360, 640), "swapped"),
        ((4.2, 4.2, 645, 352), "in pixels"),
        ((0.7, 1.25, 0.5, 0.5), "in pixels"),
    ],
)
def test_other_senseless_intrinsics_are_named(k, words):
    found = oddity(Camera.pinhole(1280, 720, *k))
    assert found.is_wrong and words in found.words


def test_a_crop_is_no_fault():
    assert oddity(read_out(CAMERA, (600, 300, 680, 420), (2, 2))) is None
    assert not oddity(Camera.pinhole(1280, 400, 900, 900, 645, 32)).is_wrong


def test_a_translation_in_centimetres_is_wrong_but_a_cloud_in_the_map_s_frame_is_not():
    assert "in metres" in oddity(pose=optical_mount(0, (30, 5, -10))).words
    assert oddity(pose=optical_mount(0, (300, 50, 0)), points=POINTS + np.r_[300, 50, 0]) is None


def test_a_frame_that_is_not_optical_is_wrong_unless_the_lidar_looks_that_way():
    found = oddity(pose=np.eye(4))
    assert found.is_wrong
    np.testing.assert_allclose(found.pose, optical_mount(0, (0, 0, 0)))
    assert oddity(pose=np.eye(4), points=POINTS[:, ::-1]) is None


def test_a_reversed_transform_is_only_suspected_since_a_camera_may_lie_on_its_side():
    found = oddity(pose=np.linalg.inv(MOUNT))
    assert not found.is_wrong and "wrong way round" in found.words
    np.testing.assert_allclose(found.pose, MOUNT, atol=1e-12)
    for turn in ((0, 0, 90), (0, 0, 180), (40, 0, 0), (0, 90, 0), (0, 180, 0)):
        assert oddity(pose=turn_matrix(turn) @ MOUNT) is None
    assert oddity(pose=np.eye(4), points=np.full((9, 3), np.nan)) is None


def test_no_real_rig_is_odd(real_data):
    paths = sorted(real_data.glob("rigs/*/*/rig.json"))
    assert paths
    for path in paths:
        rig, points = json.loads(path.read_text()), np.load(path.with_name("000.npz"))["xyz"]
        for pose in rig["lidar_to_camera"]:
            assert oddity(Camera.pinhole(**rig["camera"]), np.array(pose), points) is None, path
