"""Scenes whose right answer is known."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.completion.reference.fill import make_fill
from neuro_perception.depth.completion.reference.project import project
from neuro_perception.depth.completion.view import Gaps, View
from neuro_perception.simulation.shapes import Box, cast
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

K = np.array([[300.0, 0, 161], [0, 290, 118], [0, 0, 1]])
PINHOLE = Camera(320, 240, K)
LENSES = [
    ("plumb_bob", (-0.25, 0.08, 0.002, -0.001, -0.01)),
    ("rational_polynomial", (0.5, -0.2, 0.001, 0.002, 0.01, 0.8, -0.1, 0.02)),
    ("equidistant", (-0.03, 0.02, -0.01, 0.002)),
]
WALL, BOARD = Box((0, 0, 20.5), (100, 100, 1)), Box((0, 0, 4.005), (1.5, 1, 0.01))


def scan(solids, origin=(0, 0, 0), rings=np.linspace(-0.5, 0.5, 50)):  # noqa: B008
    """Returns in the camera's axes, from a LiDAR at `origin`, and its transform."""
    x, y = (grid.ravel() for grid in np.meshgrid(np.linspace(-0.7, 0.7, 300), rings))
    rays, pose = np.stack([x, y, np.ones_like(x)]), np.eye(4)
    pose[:3, 3] = origin
    return (rays * cast(solids, np.array(origin, float), rays)).T, pose


def opencv_pixels(points, model, d):
    projector = cv2.fisheye if model == "equidistant" else cv2
    arguments = np.zeros(3), np.zeros(3), K, np.array(d)
    return projector.projectPoints(np.float64(points)[None], *arguments)[0].reshape(-1, 2)


@pytest.mark.parametrize(("model", "d"), LENSES)
def test_raw_projection_agrees_with_opencv(model, d):
    points = np.random.default_rng(0).uniform([-3, -2, 8], [3, 2, 12], (60, 3)).astype(np.float32)
    view = View(Camera(320, 240, K, d, model), DepthConfig(image="raw"))
    sparse = project(points, view.projection(np.eye(4)))
    u, v = np.rint(opencv_pixels(points, model, d)).astype(int).T
    np.testing.assert_array_equal(sparse[v, u], points[:, 2])


@pytest.mark.parametrize(("model", "d"), LENSES)
def test_the_raw_cloud_projects_back_onto_its_own_pixels(model, d):
    config = DepthConfig(image="raw", cloud_min_confidence=0, cloud_step=7)
    points, pose = scan([WALL])
    cloud = DepthCompleter(config).complete(points, Camera(320, 240, K, d, model), pose).cloud()
    pixels = opencv_pixels(cloud[:, :3], model, d)
    assert len(cloud) > 1400
    np.testing.assert_allclose(pixels, 7 * np.rint(pixels / 7), atol=0.01)


def test_a_lens_does_not_fold_points_from_outside_into_the_image():
    d, outside = (-0.3, 0, 0, 0, 0), np.float32([[17, 0, 10]])
    assert 0 < opencv_pixels(outside, "plumb_bob", d)[0, 0] < 320
    view = View(Camera(320, 240, K, d), DepthConfig(image="raw"))
    assert not project(outside, view.projection(np.eye(4))).any()


def test_the_nearest_return_of_a_pixel_wins():
    projection = View(PINHOLE, DepthConfig()).projection(np.eye(4))
    sparse = project(np.float32([[0, 0, 9], [0, 0, 3], [0, 0, 7], [0, 0, -2]]), projection)
    assert sparse[118, 161] == sparse.sum() == 3


def test_the_planar_fill_is_exact_on_a_plane():
    truth = np.float32(100 / np.arange(3, 44))[:, None].repeat(16, axis=1)
    sparse = np.zeros_like(truth)
    sparse[::10, ::3] = truth[::10, ::3]
    np.testing.assert_allclose(
        make_fill(sparse, 2, 10, 10, Gaps(20, 2))[0].planar[:41], truth, rtol=1e-4
    )


def test_pixels_far_from_any_return_are_invalid_and_those_near_one_are_not():
    points, pose = scan([BOARD])
    result = DepthCompleter().complete(points, PINHOLE, pose)
    sparse = project(np.float32(points), View(PINHOLE, DepthConfig()).projection(pose))
    distance = distance_transform_edt(sparse == 0)
    assert np.isnan(result.depth[distance > 8]).all() and not result.confidence[distance > 8].any()
    np.testing.assert_allclose(result.depth[distance < 4], 4, rtol=0.05)


@pytest.mark.parametrize(("model", "empty_rows"), [("kitti-v1", 50), ("", 46)])  # 5°, or four gaps.
def test_scattered_returns_leave_no_holes_in_a_wall_and_fill_nothing_far_above_it(
    model, empty_rows
):
    sparse = np.where(np.random.default_rng(0).random((240, 320)) < 0.006, 5.0, 0)
    sparse[:80] = 0
    depth = DepthCompleter(DepthConfig(model=model)).complete_sparse(sparse, PINHOLE).depth
    np.testing.assert_allclose(depth[90:-10, 10:-10], 5, rtol=0.03)
    assert np.isnan(depth[:empty_rows]).all()


@pytest.mark.parametrize(("max_gap_deg", "filled"), [(5, False), (15, True)])
def test_a_wide_gap_between_rings_is_filled_within_the_cap(max_gap_deg, filled):
    points, pose = scan([WALL], rings=np.r_[-0.3:-0.09:0.02, 0.1:0.3:0.02])
    result = DepthCompleter(DepthConfig(max_gap_deg=max_gap_deg)).complete(points, PINHOLE, pose)
    assert np.isfinite(result.depth[118]).tolist() == [filled] * 320


@pytest.mark.parametrize("origin", [(0, -0.25, 0), (0, 0.25, 0), (0.3, 0, 0), (0.1, -0.2, -0.3)])
def test_the_wall_does_not_show_through_a_board_that_the_lidar_sees_past(origin):
    points, pose = scan([WALL, BOARD], origin)

    def wrong_on_the_board(remove_hidden):
        config = DepthConfig(remove_hidden=remove_hidden)
        depth = DepthCompleter(config).complete(points, PINHOLE, pose).depth
        return np.mean(~(np.abs(depth[118 - 30 : 118 + 30, 161 - 52 : 161 + 52] - 4) < 0.4))

    # Left in, most see-through returns are overruled by the network, but not all.
    assert wrong_on_the_board(True) < 0.002 < wrong_on_the_board(False)


def test_no_return_is_hidden_from_a_camera_at_the_lidar():
    points, pose = scan([WALL, BOARD], (0, -0.001, 0))
    assert DepthCompleter().complete(points, PINHOLE, pose).hidden == 0


def test_the_cloud_leaves_out_what_is_smeared_across_an_edge():
    points, pose = scan([WALL, BOARD])
    result = DepthCompleter().complete(points, PINHOLE, pose)
    z = result.cloud()[:, 2]
    in_image, in_cloud = (np.count_nonzero((d > 4.4) & (d < 18)) for d in (result.depth, z))
    assert in_image > 100 and in_cloud < 0.01 * in_image
    assert len(z) > 0.9 * result.depth.size


@pytest.mark.parametrize("settings", [{}, {"scale": 0.5}, {"crop": (60, 40, 200, 150)}])
def test_the_cloud_is_in_the_optical_frame_of_a_rectified_right_camera(settings):
    r = cv2.Rodrigues(np.array([0.02, -0.08, 0.03]))[0]
    camera = Camera(320, 240, K, r=r, p=np.c_[K, [-300 * 0.2, 0, 0]])
    points, pose = scan([WALL, BOARD])
    x, y, z, _ = DepthCompleter(DepthConfig(**settings)).complete(points, camera, pose).cloud().T
    near = z < 10
    np.testing.assert_allclose(z[~near], 20, rtol=0.1)
    np.testing.assert_allclose(np.median([x[near], y[near], z[near]], 1), [0, 0, 4], atol=0.05)


@pytest.mark.parametrize("turns", [1, -1])
def test_a_camera_on_its_side_sees_the_same_depth(turns):
    level = CAMERA.resized(608, 176)
    (f, _, cx, _, _, cy, *_), roll = level.k, np.eye(4)
    roll[:2, :2] = [[0, turns], [-turns, 0]]
    centre = (cy, 607 - cx) if turns == 1 else (175 - cy, cx)
    points, completer = Street(2).sweep(0.0, 16).points, DepthCompleter()
    expected = completer.complete(points, level, LIDAR_TO_CAMERA)
    found = completer.complete(
        points, Camera.pinhole(176, 608, f, f, *centre), roll @ LIDAR_TO_CAMERA
    )
    assert found.hidden == expected.hidden > 0
    same = np.isclose(found.depth, np.rot90(expected.depth, turns), rtol=0.01, equal_nan=True)
    assert same.mean() > 0.995
    assert len(found.cloud()) == pytest.approx(len(expected.cloud()), rel=0.01)


def test_coarse_steps_along_the_rings_leave_no_slits_in_a_wall():
    azimuth, elevation = np.meshgrid(np.radians(np.r_[-50:50:0.7]), np.radians(np.r_[-15:15:0.35]))
    points = 10 * np.stack(
        [np.tan(azimuth), np.tan(elevation) / np.cos(azimuth), 1 + 0 * azimuth], -1
    )
    camera = Camera.pinhole(1920, 300, 1400, 1400, 960, 150)
    depth = DepthCompleter().complete(points, camera, np.eye(4)).depth
    np.testing.assert_allclose(depth[:, 20:-20], 10, rtol=0.05)
