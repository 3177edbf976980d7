import dataclasses

import numpy as np
import pytest

from neuro_perception import Camera, DepthCompleter, InputError
from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.depth.obstacles.finder import BEAM_RAD, BEAMS, find_obstacles, returns_in_view
from neuro_perception.depth.obstacles.ground import ground_under
from neuro_perception.events.motion.detector import MovingObject, Sighting
from neuro_perception.events.motion.field import Pinhole
from neuro_perception.events.motion.ranging import DepthSeen
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.street import CAMERA, LIDAR_HEIGHT_M, LIDAR_TO_CAMERA, Street


def obstacles_of(points, tilt_deg=0.0, **settings):
    image = DepthCompleter().complete(points, CAMERA, LIDAR_TO_CAMERA)
    returns = returns_in_view(points, LIDAR_TO_CAMERA, CAMERA, 0.1)
    pose = turn_matrix((0, tilt_deg, 0)) @ np.linalg.inv(LIDAR_TO_CAMERA)
    return find_obstacles(image, returns, pose, ObstacleConfig(**settings))


@pytest.mark.parametrize("beams", [16, 64])
@pytest.mark.parametrize("slope_deg", [0, -6, 6])
def test_the_road_goes_and_what_stands_on_it_stays(beams, slope_deg):
    points = Street().sweep(30, beams).points
    found = obstacles_of(points, slope_deg, obstacle_band=(-9, 9)).points[:, :3]
    level = found @ turn_matrix((0, slope_deg, 0))[:3, :3]
    assert np.abs(level[:, 1]).min() > 2  # The parked cars begin at 2.4 m.
    assert np.hypot(*found.T[:2]).max() < 20
    assert len(np.unique(np.floor(found / 0.1), axis=0)) == len(found)
    x, y, z = points.T
    tall = points[(z > 0.6 - LIDAR_HEIGHT_M) & (np.abs(y) < 0.6 * x) & (x > 8) & (x < 15)]
    assert len(tall) > 30
    assert np.linalg.norm(tall[::5, None] - level, axis=2).min(axis=1).max() < 0.2


def test_the_scan_tells_free_from_unseen_and_finds_a_post_of_one_beam():
    post = np.c_[np.full(8, 10.0), np.zeros(8), np.linspace(-1.2, -0.5, 8)]
    points = np.concatenate([Street().sweep(30).points, post, np.zeros((9, 3))]).astype("f4")
    ranges, ahead = obstacles_of(points).ranges, BEAMS // 2
    assert ranges[ahead] == pytest.approx(10, abs=0.05)
    assert np.isinf(ranges[[ahead - 4, ahead + 4]]).all()
    aside = np.abs(np.arange(BEAMS) - ahead) * BEAM_RAD
    assert np.isnan(ranges[aside > 0.8]).all() and not np.isnan(ranges[aside < 0.6]).any()
    assert obstacles_of(points, obstacle_min_height=0).ranges[ahead] < 7  # The road itself.
    assert np.isinf(obstacles_of(points, obstacle_band=(0, 1)).ranges[ahead])


def test_a_ditch_or_a_reflection_does_not_lift_the_road_and_a_wire_is_no_ground():
    x, y = (each.ravel() for each in np.mgrid[3:20:0.1, -8:8:0.1].astype("f4"))
    z = np.where(y > 3, -5, -1.5).astype("f4")
    z[1234] = -4
    assert (z - ground_under(np.hypot(x, y), np.arctan2(y, x), z)).max() < 0.01
    wire = np.abs(x - 10) < 0.01
    assert np.isinf(ground_under(np.hypot(x, y)[wire], np.arctan2(y, x)[wire], 0 * z[wire])).all()


def test_a_blank_sweep_has_no_obstacles_and_frees_nothing():
    found = obstacles_of(np.full((5, 3), np.nan, "f4"))
    assert found.points.shape == (0, 4) and np.isnan(found.ranges).all()
    with pytest.raises(InputError, match="obstacle_band must rise"):
        ObstacleConfig(obstacle_band=(1, -1))


def test_an_object_gets_its_distance_from_where_it_was_at_the_sweep():
    depth = np.full((240, 320), 30, "f4")
    depth[100:140, 140:180] = 4  # Straight ahead of the depth camera.
    camera = Camera.pinhole(320, 240, 200, 200, 159.5, 119.5)
    seen = DepthSeen(0, camera, lambda: depth, turn_matrix((0, 0, 0), (1, 0, 0)))
    lens = Pinhole(400, 400, 320, 240)
    moved = MovingObject(1, 420 + 100, 240, 80, 80, 1000, 0, 1, (0, 0, 1))
    outside = dataclasses.replace(moved, x=2000)
    near, unknown = seen.ranged(Sighting(100_000, [moved, outside]), lens).objects
    assert near.distance == pytest.approx(17**0.5, abs=0.05) and np.isnan(unknown.distance)
    assert np.isnan(seen.ranged(Sighting(400_000, [moved]), lens).objects[0].distance)
