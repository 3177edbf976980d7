"""The scene simulator's sensors agree with each other and with its truth."""

import functools

import numpy as np
import pytest

from neuro_perception import Camera
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, VLP_16
from neuro_perception.simulation.scenes.scene import KINDS, Scene
from neuro_perception.training.crops import Jitter, Rig
from neuro_perception.training.examples import make_example
from neuro_perception.training.simulated import simulated_crop

CAMERA = Camera.pinhole(400, 200, 300, 300, 200, 80)
scene = functools.cache(lambda kind: Scene("validation", 1, kind))


@pytest.mark.parametrize("kind", KINDS)
def test_returns_lie_on_the_exact_depth(kind):
    frame = simulate_frame(scene(kind), 1, camera=CAMERA)
    sparse = Rig(CAMERA, frame.lidar_to_camera).project(frame.sweep.points[frame.hidden_by_m < 0.1])
    error = np.abs(sparse / frame.depth - 1)[sparse > 0]
    assert len(error) > 2000 and 0.0001 < np.nanmedian(error) < 0.02
    assert frame.image.shape == (200, 400, 3) and frame.image.std() > 10


def test_a_place_follows_from_its_split_and_number():
    first, again, other = (
        simulate_frame(Scene(split, 2, "room"), camera=CAMERA)
        for split in ("test", "test", "train")
    )
    assert np.array_equal(first.image, again.image)
    assert np.array_equal(first.sweep.points, again.sweep.points)
    assert not np.array_equal(first.depth, other.depth)


def test_only_an_offset_hides_returns_and_night_is_dark():
    apart, together = (
        simulate_frame(scene("street"), camera=CAMERA, offset=(0, y, 0), light=0.001)
        for y in (0.5, 0)
    )
    assert np.mean(together.hidden_by_m > 1) < 0.001 < 0.01 < np.mean(apart.hidden_by_m > 1)
    assert apart.image.mean() < 6


@pytest.mark.parametrize(("lidar", "rings"), [(VLP_16, 16), (HDL_64, 64), (MID_360, None)])
def test_only_spinning_lidars_have_rings(lidar, rings):
    heights = np.unique(lidar.beams(np.random.default_rng(0)).directions[:, 2])
    assert len(heights) == rings if rings else len(heights) > 10_000
    np.testing.assert_allclose(
        np.degrees(np.arcsin(heights[[0, -1]])), lidar.elevations_deg, atol=1
    )


def test_a_crops_input_and_truth_show_one_scene():
    rng = np.random.default_rng(0)
    examples = [make_example(*simulated_crop(0, Jitter(), rng)) for _ in range(30)]
    errors = [(each.candidates[:, 0] / each.truth - 1).abs().median() for each in examples]
    assert np.percentile(errors, 80) < 0.02
