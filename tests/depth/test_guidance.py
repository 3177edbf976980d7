"""Depth edges follow the image's, and a useless image does no harm."""

import functools

import numpy as np
import pytest

from neuro_perception import DepthCompleter, DepthConfig, InputError
from neuro_perception.depth.completion.guidance.reference import SCORER_FILE
from neuro_perception.depth.completion.scorer import Scorer
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.simulation.street import CAMERA


@functools.cache
def frames():
    return [simulate_frame(Scene("validation", number, "street"), number) for number in range(3)]


def complete(frame, image, turn=(0, 0, 0), camera=CAMERA, **settings):
    completer = DepthCompleter(DepthConfig(**{"guided": True, **settings}))
    pose = turn_matrix(turn) @ frame.lidar_to_camera
    return completer.complete(frame.sweep.points, camera, pose, image)


def error_ratio(spoil, **settings):
    errors = [
        [
            np.nanmean(np.abs(complete(f, image, **settings).depth - f.depth)[f.depth < 100])
            for image in (spoil(f.image), None)
        ]
        for f in frames()
    ]
    return np.divide(*np.sum(errors, axis=0))


def test_the_back_ends_agree_after_a_crop_and_a_scale():
    frame, settings = frames()[0], {"crop": (300, 100, 600, 0), "scale": 0.5}
    guided = complete(frame, frame.image, **settings).depth.tobytes()
    assert guided == complete(frame, frame.image, backend="reference", **settings).depth.tobytes()
    assert guided != complete(frame, None, **settings).depth.tobytes()


@pytest.mark.parametrize("spoil", [lambda image: image, lambda image: image[..., 1]])
def test_a_good_image_lowers_the_error(spoil):
    assert error_ratio(spoil) < 0.975


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image // 50 + np.random.default_rng(0).integers(0, 8, image.shape, np.uint8),
        lambda image: image.clip(max=40) * 6,
        lambda image: image[:, ::-1],
    ],
    ids=["night", "overexposed", "wrong"],
)
def test_a_bad_image_does_no_harm(spoil):
    assert error_ratio(spoil) < 1.01


@pytest.mark.parametrize("turn", [(0.5, 0, 0), (0, -0.5, 0)])
def test_nor_does_half_a_degree_of_miscalibration(turn):
    assert error_ratio(lambda image: image, turn=turn) < 1


def test_a_blank_image_or_the_setting_leaves_every_bit():
    frame = frames()[0]
    alone = complete(frame, None, guided=False).depth.tobytes()
    assert complete(frame, None).depth.tobytes() == alone
    assert complete(frame, np.full_like(frame.image, 255)).depth.tobytes() == alone
    assert complete(frame, frame.image, guided=False).depth.tobytes() == alone


def test_sure_pixels_and_the_confidence_stay():
    frame = frames()[0]
    alone, guided = complete(frame, None), complete(frame, frame.image)
    sure = alone.confidence >= 0.9
    np.testing.assert_array_equal(guided.depth[sure], alone.depth[sure])
    np.testing.assert_array_equal(guided.confidence, alone.confidence)


def test_a_camera_on_its_side_gains_as_much():
    frame = frames()[0]
    fx, _, cx, _, fy, cy, *_ = CAMERA.k
    camera = CAMERA.pinhole(CAMERA.height, CAMERA.width, fy, fx, cy, CAMERA.width - 1 - cx)
    turned = complete(frame, np.rot90(frame.image), (0, 0, -90), camera).depth
    upright, alone = (complete(frame, image).depth for image in (frame.image, None))
    change = np.nanmean(np.abs(upright - alone))
    assert np.nanmean(np.abs(np.rot90(turned, -1) - upright)) < 0.1 * change


def test_a_damaged_scorer_is_refused(tmp_path):
    scorer = Scorer(*(np.ones(shape, np.float32) for shape in SCORER_FILE.shapes))
    path = tmp_path / "scorer.safetensors"
    for bias in (np.full(3, np.nan, np.float32), np.zeros(4, np.float32), np.zeros(3)):
        SCORER_FILE.save(scorer._replace(gain_bias=bias), path, {})
        with pytest.raises(InputError, match="damaged: gain_bias"):
            SCORER_FILE.load(path)
