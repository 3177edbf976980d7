"""Depth beyond the rings, in a room whose right answer is known."""

import numpy as np
import pytest

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.depth.obstacles.finder import find_obstacles
from neuro_perception.depth.obstacles.lone import Returns
from neuro_perception.sensors.transforms import optical_mount
from neuro_perception.simulation.scenes.lidar import VLP_16

CAMERA = Camera.pinhole(320, 240, 200, 200, 160, 120)
MOUNT = optical_mount(0.0, (0, 0, 0))
HEIGHT_M, WALL_M = 0.5, 6.0
ROWS = np.arange(240)[:, None] + np.zeros(320)
TRUTH = np.minimum(WALL_M, HEIGHT_M * 200 / np.maximum(ROWS - 120, 1e-3))
FLOOR, WALL = np.s_[205:235, 20:300], np.s_[35:50, 120:200]


def room():
    rays = VLP_16.beams(np.random.default_rng(0), 0.0, 0.8).directions
    return rays * np.minimum(WALL_M / rays[:, :1], HEIGHT_M / np.maximum(-rays[:, 2:], 1e-6))


def complete(image=None, points=None, camera=CAMERA, mount=MOUNT, **settings):
    completer = DepthCompleter(DepthConfig(**{"extend": True} | settings))
    return completer.complete(room() if points is None else points, camera, mount, image)


def test_the_floor_and_the_wall_go_on_and_the_band_stays():
    plain, result = complete(extend=False), complete()
    for part in (FLOOR, WALL):
        assert np.isnan(plain.depth[part]).all()
        np.testing.assert_allclose(result.depth[part], TRUTH[part], rtol=0.05)
        assert result.confidence[part].min() >= 0.5
    np.testing.assert_array_equal(result.depth[70:170], plain.depth[70:170])
    assert result.confidence[35, 160] < result.confidence[55, 160]
    np.testing.assert_array_equal(np.isnan(result.depth), result.confidence == 0)


def test_it_clears_no_space():
    results = complete(extend=False), complete()
    assert (results[1].confidence[FLOOR] > 0.95).any()
    np.testing.assert_array_equal(*(result.cloud() for result in results))
    nothing, to_base = np.empty((0, 4), np.float32), np.linalg.inv(MOUNT)
    none = Returns(nothing[:, :3], nothing[:, 3])
    config = ObstacleConfig(obstacle_min_height=0.0, obstacle_band=(-1.0, 5.0))
    plain, extended = (
        find_obstacles(each, none, np.eye(4), to_base, config, 0.1) for each in results
    )
    np.testing.assert_array_equal(plain.ranges, extended.ranges)
    np.testing.assert_array_equal(plain.points, extended.points)


def test_the_image_keeps_the_sky_empty_and_doubts_the_floor_under_a_thing():
    image = np.full((240, 320, 3), 110, np.uint8)
    image[:48] = 150, 190, 250
    image[204:236, 100:140] = 220, 30, 30
    blind, seeing = complete(), complete(image)
    assert np.isfinite(blind.depth[35:48, 120:200]).all() and np.isnan(seeing.depth[:40]).all()
    assert seeing.confidence[208:232, 104:136].max() < 0.3
    np.testing.assert_array_equal(seeing.confidence[205:235, 200:], blind.confidence[205:235, 200:])


def test_the_image_takes_the_fills_halo_out_of_the_sky():
    points, image = room(), np.full((240, 320, 3), 110, np.uint8)
    points = points[(points[:, 2] < 0.4) | (np.abs(points[:, 1]) < 0.3)]
    image[:106, :149] = image[:106, 172:] = 150, 190, 250
    blind, seeing = (complete(each, points, model="simulation") for each in (None, image))
    is_sky = image[..., 2] == 250
    assert (seeing.depth[is_sky] > 0).sum() < 0.5 * (blind.depth[is_sky] > 0).sum()
    np.testing.assert_array_equal(seeing.depth[110:170], blind.depth[110:170])
    assert np.isfinite(seeing.depth[70:106, 153:168]).all()


def test_what_ends_under_the_top_ring_does_not_go_on():
    points = room()
    points = points[(points[:, 2] < 0.6) | (points[:, 1] > 1)]
    depth = complete(points=points).depth
    assert np.isnan(depth[:85, 150:]).all() and np.isfinite(depth[45, 60:100]).all()


@pytest.mark.parametrize("turns", [1, -1])
def test_a_camera_on_its_side_gets_the_same(turns):
    roll = np.eye(4)
    roll[:2, :2] = [[0, turns], [-turns, 0]]
    camera = Camera.pinhole(240, 320, 200, 200, *((120, 159) if turns == 1 else (119, 160)))
    found = np.rot90(complete(camera=camera, mount=roll @ MOUNT).depth, -turns)
    assert np.isclose(found, complete().depth, rtol=0.01, equal_nan=True).mean() > 0.99


def test_every_back_end_gives_the_same_bits():
    ours, reference = complete(), complete(backend="reference")
    assert ours.depth.tobytes() == reference.depth.tobytes()


def test_a_projected_sweep_goes_on_too_within_the_limits_of_depth():
    sparse = np.zeros((240, 320))
    sparse[70:175:8, ::2] = TRUTH[70:175:8, ::2]
    completer = DepthCompleter(DepthConfig(extend=True, min_depth=1.0))
    depth = completer.complete_sparse(sparse, CAMERA).depth
    np.testing.assert_allclose(depth[190:215], TRUTH[190:215], rtol=0.05)
    assert np.isnan(depth[225:]).all()


@pytest.mark.filterwarnings("error")
def test_odd_sizes_lenses_and_sweeps_give_a_depth_or_none():
    rng = np.random.default_rng(0)
    for index in range(40):
        width, height = rng.choice([1, 2, 3, 7, 50, 90], 2).tolist()
        k = (20, 0, width / 2, 0, 20, height / 2, 0, 0, 1)
        camera = Camera(width, height, k, (-0.3, 0, 0, 0, 0) if index % 2 else ())
        points = rng.normal([4, 0, 0], [3, 3, 1], ([0, 1, 40, 3000, 3000][index % 5], 3))
        points[::7] = np.nan
        image = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
        completer = DepthCompleter(DepthConfig(extend=True, image="raw"))
        result = completer.complete(points, camera, MOUNT, image)
        assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
        assert not np.isinf(result.depth).any() and not (result.depth <= 0).any()
