from dataclasses import replace

import numpy as np
import pytest

from neuro_perception.simulation.shapes import Box, Ellipsoid, cast
from neuro_perception.simulation.street import CAMERA, LIDAR_HEIGHT_M, LIDAR_TO_CAMERA, Street


def test_rays_stop_at_the_nearest_surface():
    solids = [
        Box((10, 0, 1), (2, 2, 2)),
        Ellipsoid((5, 0, 1), (2, 1, 1)),
        Box((-7, 0, 1), (2,) * 3),
    ]
    rays = np.array([[1, 0, 0], [1, 0.105, 0], [-1, 0, 0], [0, 1, -0.5], [0, 1, 0]]).T
    assert cast(solids, np.array([0, 0, 1.0]), rays) == pytest.approx([4, 9, 6, 2, np.inf])


def test_culling_by_azimuth_loses_no_hit():
    random = np.random.default_rng(0)
    origin, rays = np.array([0, 0, 20.0]), random.normal(size=(3, 4000))
    for kind in (Box, Ellipsoid) * 40:
        solid = kind(tuple(origin + random.uniform(-6, 6, 3)), tuple(random.uniform(1, 8, 3)))
        expected = np.minimum(solid.distances(origin, rays), cast([], origin, rays))
        np.testing.assert_allclose(cast([solid], origin, rays), expected)


def test_a_seed_fixes_the_street():
    first, again, other = (Street(seed).sweep(3, 16, 200).points for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other, atol=0.5, equal_nan=True)


def test_a_sweep_has_the_beams_asked_for_and_its_lowest_meets_the_road():
    sweep = Street().sweep(0, beams=40, columns=360)
    assert np.bincount(sweep.ring).tolist() == [360] * 40
    assert np.median(sweep.points[sweep.ring == 39, 2]) == pytest.approx(-LIDAR_HEIGHT_M, abs=0.01)


@pytest.mark.parametrize("baseline_m", [0, 0.3])
def test_returns_land_on_the_cameras_depth(baseline_m):
    p = np.reshape(CAMERA.p, (3, 4))
    p[0, 3] = -p[0, 0] * baseline_m
    street = Street(3)
    depth = street.depth(10, replace(CAMERA, p=p), LIDAR_TO_CAMERA)
    points = street.sweep(10).points
    u, v, z = p @ LIDAR_TO_CAMERA @ np.c_[points, np.ones(len(points))].T
    u, v = np.rint(u / z), np.rint(v / z)
    seen = (z > 0) & (u >= 0) & (u < CAMERA.width) & (v >= 0) & (v < CAMERA.height)
    error = np.abs(depth[v[seen].astype(int), u[seen].astype(int)] / z[seen] - 1)
    assert seen.sum() > 10_000
    assert np.mean(error < 0.02) > 0.93  # The rest are at edges, or hidden from the camera.
    assert np.isnan(depth[0]).any()
