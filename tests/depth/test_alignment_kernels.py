"""The calibration check's C loops, against plain numpy."""

from dataclasses import replace

import numpy as np
import pytest

from neuro_perception.depth.alignment.kernels import (
    Probes,
    angular_neighbours,
    local_moments,
    score_edges,
)
from neuro_perception.depth.alignment.match import moves_of, step_of
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.view import View
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import turn_matrix


@pytest.mark.parametrize("count", [1, 2, 600])
def test_neighbours_are_the_nearest_in_their_cones(count):
    along, across = np.random.default_rng(count).uniform(-0.2, 0.2, (2, count))
    aside = np.abs(across - across[:, None])
    for sign, found in zip((-1, 1), angular_neighbours(along, across, 0.04), strict=True):
        ahead = sign * (along - along[:, None])
        costs = np.where(aside < 0.8 * ahead, np.hypot(ahead, 3 * aside), np.inf)
        np.testing.assert_array_equal(found, np.where(costs.min(1) < 0.04, costs.argmin(1), -1))


def test_moments_are_of_the_places_that_are_near_and_level():
    rng = np.random.default_rng(0)
    places, (levels, radii) = rng.random((300, 2)), 0.3 * rng.random((2, 300))
    x, y = (places - places[:, None]).transpose(2, 0, 1)
    counts = (np.hypot(x, y) <= radii[:, None]) & (np.abs(levels - levels[:, None]) <= 0.1)
    expected = [(counts * term).sum(axis=1) for term in (1, x, y, x * x, y * y, x * y)]
    np.testing.assert_allclose(local_moments(places, levels, radii, 0.1), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "d"), [("plumb_bob", ()), ("plumb_bob", (-0.2, 0.01)), ("equidistant", (0.05,))]
)
def test_scores_add_up_what_lies_under_the_points(model, d):
    rng = np.random.default_rng(0)
    camera = replace(Camera.pinhole(40, 30, 25, 25, 20, 15), d=d, distortion_model=model)
    projection = View(camera, DepthConfig(image="raw")).projection(np.eye(4))
    maps = np.r_[0, rng.integers(-127, 128, 2 * 31 * 41)].astype(np.int8)
    points = np.r_[rng.normal((0, 0, 1), 1, (897, 3)), [[np.nan] * 3, [0] * 3, [1e30, 0, 1]]]
    which, tile = rng.integers(2, size=900), np.sort(rng.choice([0, 2, 3], 900))
    weight = rng.integers(-4, 5, 900) / 4
    probes = Probes(points, 0.5**which, np.full(900, 41), 1 + which * 31 * 41, weight, tile)
    poses = moves_of(rng.normal(0, (5, 5, 5, 0.1, 0.1, 0.1), (3, 6)))
    for pose, found in zip(poses, score_edges(projection, probes, maps, poses, 5), strict=True):
        x, y, z = pose[:3, :3] @ points.T + pose[:3, 3:]
        is_in = (z > 0) & (np.hypot(x, y) <= projection.lens.max_radius * z)
        u, v = 25 * np.array(projection.lens.distort(x / z, y / z)) + [[20.5], [15.5]]
        is_in &= (u >= 0) & (u < 40) & (v >= 0) & (v < 30)
        u, v = (np.where(is_in, each * probes.scale, 0).astype(int) for each in (u, v))
        read = is_in * weight * maps[probes.first + 41 * v + u]
        np.testing.assert_allclose(found, np.bincount(tile, read, 5))
    with pytest.raises(ValueError, match="outside the maps"):
        score_edges(projection, probes, maps[:1500], poses, 5)


def test_steps_and_moves_are_each_other_s_inverse():
    for step in np.r_[np.zeros((1, 6)), np.random.default_rng(0).uniform(-100, 100, (20, 6))]:
        np.testing.assert_allclose(moves_of(step)[0], turn_matrix(step[:3], step[3:]), atol=1e-9)
        np.testing.assert_allclose(step_of(moves_of(step)[0]), step, atol=1e-9)
