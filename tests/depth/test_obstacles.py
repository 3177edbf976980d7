import dataclasses
from collections import Counter

import numpy as np
import pytest
from obstacle_accuracy import trial

from neuro_perception import Camera, DepthCompleter, DepthPipeline, InputError, read_lidar
from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.depth.obstacles.body import find_body
from neuro_perception.depth.obstacles.finder import find_obstacles
from neuro_perception.depth.obstacles.ground import BEAMS, heights_over_ground
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.depth.sync.synchroniser import GivenRig
from neuro_perception.events.motion.detector import MovingObject, Sighting
from neuro_perception.events.motion.lens import Pinhole
from neuro_perception.events.motion.ranging import DepthSeen
from neuro_perception.recordings.frames import Recording
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.street import CAMERA, LIDAR_HEIGHT_M, LIDAR_TO_CAMERA, Street


def obstacles_of(points, tilt_deg=0.0, **settings):
    image = DepthCompleter().complete(points, CAMERA, LIDAR_TO_CAMERA)
    poses = LIDAR_TO_CAMERA, turn_matrix((0, tilt_deg, 0))
    returns = Company(Sweep(points)).returns()
    return find_obstacles(image, returns, *poses, ObstacleConfig(**settings), 0.1)


@pytest.mark.parametrize("beams", [16, 64])
@pytest.mark.parametrize("slope_deg", [0, -6, 6])
@pytest.mark.parametrize("all_round", [False, True])
def test_the_road_goes_and_what_stands_on_it_stays(beams, slope_deg, all_round):
    points = Street().sweep(30, beams).points
    settings = {"obstacle_band": (-9, 9), "obstacles_all_round": all_round}
    found = obstacles_of(points, slope_deg, **settings).points[:, :3]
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
    aside = np.abs(np.arange(BEAMS) - ahead) * 2 * np.pi / BEAMS
    assert np.isnan(ranges[aside > 0.8]).all() and not np.isnan(ranges[aside < 0.6]).any()
    assert obstacles_of(points, obstacle_min_height=0).ranges[ahead] < 7  # The road itself.
    assert np.isinf(obstacles_of(points, obstacle_band=(0, 1)).ranges[ahead])


def test_in_real_traffic_the_car_ahead_is_marked_and_the_lane_is_free(real_data):
    """What the example costmap gets. The cars to either side begin at about 2 m."""
    for _, frame in read_lidar(real_data / "kitti-raw").frames:
        returns, pose = Company(frame.sweep).returns(), frame.lidar_to_camera
        image = DepthCompleter().complete(returns.points, frame.camera, pose)
        found = find_obstacles(image, returns, pose, np.eye(4), ObstacleConfig(), 0.1)
        lane = found.points[np.abs(found.points[:, 1]) < 1.5, 0]
        x, y, z = frame.sweep.points.T
        bumper = np.percentile(x[(x > 4) & (np.abs(y) < 1) & (z > -1.3)], 5)
        assert 7 < bumper < 8.5 and lane.min() == pytest.approx(bumper, abs=0.3)
        assert (lane < bumper + 0.5).sum() > 100
        assert found.ranges[BEAMS // 2 - 8 : BEAMS // 2 + 9] == pytest.approx(bumper, abs=0.3)


def test_no_beam_is_free_through_a_thing_just_outside_the_view():
    road = Street().sweep(30).points
    road = road[road[:, 2] < 0.1 - LIDAR_HEIGHT_M]
    bearing, z = (each.ravel() for each in np.mgrid[-1:1:0.002, -1.45:-1.3:0.05])
    for distance, rise in ((2.5, 1), (4, 0)):  # Parallax hides one's ends, and one is too low.
        fence = np.c_[distance * np.cos(bearing), distance * np.sin(bearing), z + rise]
        ranges = obstacles_of(np.concatenate([road, fence]).astype("f4")).ranges
        assert np.nanmax(ranges) < distance + 0.1 and 120 < np.isfinite(ranges).sum() < 200


def test_a_ditch_or_a_reflection_does_not_lift_the_road_and_a_wire_is_no_ground():
    x, y = (each.ravel() for each in np.mgrid[3:20:0.1, -8:8:0.1].astype("f4"))
    z = np.where(y > 3, -5, -1.5).astype("f4")
    z[1234] = -4
    assert np.nanmax(heights_over_ground(np.c_[x, y, z], ObstacleConfig())) < 0.01
    wire = np.abs(x - 10) < 0.01
    assert np.isinf(heights_over_ground(np.c_[x, y, 0 * z][wire], ObstacleConfig())).all()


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
    moved = MovingObject(1, 420 + 100, 240, 80, 80, 1000, 0, 1, (0.2**0.5, 0, 0.8**0.5))
    outside = dataclasses.replace(moved, x=2000, bearing=(0.973, 0, 0.232))
    near, unknown = seen.ranged(Sighting(100_000, [moved, outside]), lens).objects
    assert near.distance == pytest.approx(17**0.5, abs=0.05) and np.isnan(unknown.distance)
    assert np.isnan(seen.ranged(Sighting(400_000, [moved]), lens).objects[0].distance)


def rays_and_ranges(beams=32):
    points = Street().sweep(30, beams).points.astype(float)
    ranges = np.linalg.norm(points, axis=1)
    return points[ranges > 0] / ranges[ranges > 0, None], ranges[ranges > 0]


def results_of(*sweeps, **settings):
    rig = GivenRig(CAMERA, lidar_to_camera=LIDAR_TO_CAMERA)
    messages = iter([(0, rig), *enumerate(sweeps, start=1)])
    return list(DepthPipeline(**settings).run(Recording([], messages)))


def with_specks(places, intensity=None):
    """A street in which the beams nearest to some places end there."""
    rays, ranges = rays_and_ranges()
    at = (rays @ np.transpose(places)).argmax(axis=0)
    ranges[at] = np.linalg.norm(places, axis=1)
    brightness = np.full(len(rays), 40.0)
    brightness[at] = intensity or 0
    points = (rays * ranges[:, None]).astype("f4")
    return Sweep(points, intensity=None if intensity is None else brightness)


def in_lane(result):
    return (np.abs(result.obstacles().points[:, 1]) < 1.5).sum()


@pytest.mark.parametrize("beams", [16, 64])
def test_dust_goes_and_poles_and_wires_stay(beams):
    rng = np.random.default_rng(0)
    counts = sum((trial(*rays_and_ranges(beams), rng) for _ in range(3)), Counter())
    assert counts["lone"] > 300 and counts["lone dropped"] > 0.98 * counts["lone"]
    assert counts["poles kept"] == counts["poles"] > 15
    assert counts["wires kept"] >= counts["wires"] - 1 > 15
    assert counts["others kept"] > 0.99 * counts["others"]


def test_a_return_beside_a_thing_in_the_lowest_ring_stays_in_the_depth():
    up, around = np.radians(np.mgrid[-1:7, -50:50])
    ranges = np.full(up.shape, 9.0)
    ranges[0, :4] = 5.2
    ranges[1, 1] = 5.0
    ranges[3::3, 20:] = np.resize([6.5, 6.5, 6.5, 9, 9, 9], 80)  # Chains, whose ends join late.
    points = (ranges * [np.cos(around), np.sin(around), np.sin(up)]).reshape(3, -1).T
    order = np.random.default_rng(0).permutation(len(points))
    returns, at = Company(Sweep(points[order].astype("f4"))).returns(), order == 101
    assert returns.confidence[at] == 0 and np.isfinite(returns.points[at]).all()


def test_the_order_of_points_and_second_returns_change_nothing():
    points = with_specks([(9, 0, -0.7), (-9, 0, -0.7), (5, 1, -0.5)]).points
    lone = Company(Sweep(points)).returns().confidence == 0
    order = np.random.default_rng(0).permutation(len(points))
    assert lone.sum() >= 3
    np.testing.assert_array_equal(
        Company(Sweep(points[order])).returns().confidence == 0, lone[order]
    )
    twice = Company(Sweep(np.repeat(points, 2, axis=0))).returns().points
    assert np.isnan(twice[:, 0]).sum() >= 6


@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e30, 1e-30, 1, -1])
@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_odd_sweeps_are_no_trouble(value, count):
    points = np.full((count, 3), value, "f4")
    points[::2, :2] = 0
    assert len(obstacles_of(points, obstacles_all_round=True).points) <= 2


def test_a_lone_return_is_neither_an_obstacle_nor_a_blob_in_the_depth():
    (clean,), dusty = results_of(with_specks([(0, 9, -1.7)])), with_specks([(9, 0, -0.7)])
    (dropped,), (kept,) = results_of(dusty), results_of(dusty, drop_lone_returns=False)
    assert (in_lane(dropped), in_lane(kept) > 0) == (0, True)
    blobs = [(each.depth < 0.7 * clean.depth).sum() for each in (dropped, kept)]
    assert blobs[0] == 0 < blobs[1]


@pytest.mark.parametrize(("intensity", "is_real"), [(None, True), (40, True), (3, False)])
def test_a_lone_return_that_stays_counts_from_its_second_sweep_unless_faint(intensity, is_real):
    sweeps = [with_specks([(9, 0, -0.7), (-5 - n, 0, -0.5)], intensity) for n in range(2)]
    assert [in_lane(each) > 0 for each in results_of(*sweeps)] == [False, is_real]
    assert not any(map(in_lane, results_of(sweeps[0], sweeps[0])))


@pytest.mark.parametrize("beams", [16, 64])
def test_all_round_the_road_goes_and_a_childs_legs_behind_stay(beams):
    rays, ranges = rays_and_ranges(beams)
    x, y, z = (rays * (-9 / np.minimum(rays[:, 0], -1e-9))[:, None]).T
    is_leg = (
        (np.abs(np.abs(y) - 0.08) < 0.04) & (z < 0.6 - LIDAR_HEIGHT_M) & (-9 / rays[:, 0] < ranges)
    )
    is_leg &= rays[:, 0] < 0
    points = np.where(is_leg[:, None], np.c_[x, y, z], rays * ranges[:, None]).astype("f4")
    found = obstacles_of(points, obstacles_all_round=True)
    lane = found.points[np.abs(found.points[:, 1]) < 2]
    assert len(lane) and np.abs(lane[:, 0] + 9).max() < 0.1
    assert np.nanmin(found.ranges[[-1, 0, 1]]) == pytest.approx(9, abs=0.1)
    assert not np.isnan(found.ranges).any()
    assert np.isnan(obstacles_of(points).ranges[0])


def test_the_body_is_found_while_moving_and_then_masked():
    roof = np.array(
        [(x, y, -0.4) for x in np.arange(-1.5, 1, 0.04) for y in np.arange(-0.7, 0.7, 0.04)]
    )
    sweeps = [Sweep(np.r_[Street().sweep(at, 32).points, roof].astype("f4")) for at in (0, 9, 19)]
    box = find_body(sweeps)
    np.testing.assert_allclose(box, (-1.5, -0.7, -0.4, 1, 0.7, -0.4), atol=0.26)
    assert find_body([sweeps[0]] * 3) is None
    assert find_body([Street().sweep(at, 32) for at in (0, 9, 19)]) == []
    seen, masked = (
        results_of(sweeps[0], obstacles_all_round=True, body_box=each)[0]
        for each in ((0.0,) * 6, tuple(box))
    )
    assert in_lane(seen) > 100 and in_lane(masked) == 0
    with pytest.raises(InputError, match="body_box"):
        DepthPipeline(body_box=(1.0, 0.0, 0.0, -1.0, 1.0, 1.0))
