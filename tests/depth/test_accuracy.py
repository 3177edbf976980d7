"""The shipped model beside interpolation over a triangulation, the best classical method."""

import numpy as np
import pytest
from qhull_baseline import qhull_triangulated

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.accuracy import errors, triangulated
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.reference.project import project
from neuro_perception.depth.completion.view import View
from neuro_perception.recordings.kitti.images import load_depth
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, Lidar
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street


def test_the_network_keeps_to_its_budget():
    assert load_depth_graph().multiplies(88, 304) < 0.6e9


@pytest.mark.parametrize("beams", [16, 32, 64])
def test_on_a_generated_street(beams):
    street = Street(5)
    points, truth = street.sweep(10, beams).points, street.depth(10, CAMERA, LIDAR_TO_CAMERA)
    result = DepthCompleter().complete(points, CAMERA, LIDAR_TO_CAMERA)
    sparse = project(points, View(CAMERA, DepthConfig()).projection(LIDAR_TO_CAMERA))
    truth[np.isnan(result.depth)] = np.nan
    assert np.isfinite(truth[150:]).mean() > 0.98
    assert (
        errors(result.depth, sparse, truth)[1]
        < errors(qhull_triangulated(sparse, truth > 0), sparse, truth)[1]
    )

    wrong = (np.abs(result.depth - truth) > 0.1 * truth)[truth > 0]
    sure = result.confidence[truth > 0] > 0.9
    assert sure.mean() > 0.6
    assert wrong[~sure].mean() > 5 * wrong[sure].mean()


@pytest.mark.parametrize("model", ["", "simulation"])
@pytest.mark.parametrize(
    ("kind", "lidar"),
    [("street", HDL_64), ("street", MID_360), ("room", Lidar(32, 1024, (-22.5, 22.5)))],
)
def test_against_exact_depth(model, kind, lidar):
    camera, rows = Camera.pinhole(640, 300, 430, 430, 320, 150), []
    completer = DepthCompleter(DepthConfig(model=model))
    for number in range(3):
        scene = Scene("validation", number, kind)
        frame = simulate_frame(scene, number, lidar, camera, offset=(0.05, 0, -0.08))
        points, pose = frame.sweep.points, frame.lidar_to_camera
        ours = completer.complete(points, camera, pose).depth
        sparse = project(points, View(camera, DepthConfig()).projection(pose))
        baseline = qhull_triangulated(sparse, (ours > 0) & (frame.depth < 100))
        truth = np.where(baseline > 0, frame.depth, 0)
        rows.append([errors(depth, sparse, truth)[:2] for depth in (ours, baseline)])
    ours, baseline = np.mean(rows, axis=0)
    # In three rooms a few edges decide RMSE, and it comes out 4% above the baseline's.
    assert (ours / baseline < (1.06 if kind == "room" else 1, 1)).all(), ours / baseline


@pytest.mark.parametrize(
    ("model", "name", "limits"),
    [
        ("kitti-v1", "hdl64-32", (0.63, 0.61)),
        ("", "hdl64-32", (0.64, 0.625)),
        ("", "hdl64-16", (0.75, 0.66)),
        ("simulation", "hdl64-32", (0.69, 0.69)),
    ],
)
def test_on_real_held_out_rings(real_data, model, name, limits):
    inputs, truths = (
        map(load_depth, sorted((real_data / "depth" / name / folder).glob("*.png")))
        for folder in ("velodyne_raw", "groundtruth_depth")
    )
    completer, rows = DepthCompleter(DepthConfig(model=model)), []
    for sparse, truth in zip(inputs, truths, strict=True):
        ours = completer.complete_sparse(sparse, CAMERA).depth
        depths = ours, qhull_triangulated(sparse, truth > 0)
        rows.append([errors(depth, sparse, truth)[:2] for depth in depths])
    ours, baseline = np.mean(rows, axis=0)
    assert len(rows) == 16
    assert (ours / baseline <= limits).all(), ours / baseline


@pytest.mark.parametrize("count", [3, 4, 9, 100, 400])
def test_the_quick_baseline_is_qhulls_where_no_four_returns_share_a_circle(count):
    rng, sparse = np.random.default_rng(count), np.zeros((701, 997), np.float32)
    sparse.flat[rng.choice(sparse.size, count, replace=False)] = rng.uniform(2, 80, count)
    wanted = (rng.random(sparse.shape) < 0.02) | (sparse > 0)
    expected = qhull_triangulated(sparse, wanted)
    np.testing.assert_allclose(triangulated(sparse, wanted), expected, rtol=1e-6)
    assert np.count_nonzero(expected) > count


@pytest.mark.parametrize("share", [0.02, 0.3, 1])
def test_the_quick_baseline_is_delaunays_on_a_grid_full_of_circles_and_lines(share):
    # Of all triangulations, only Delaunay's give a paraboloid its lowest interpolation.
    y, x = np.indices((40, 60))
    is_return = (np.random.default_rng(0).random(y.shape) < share) & (y % 3 == 0) & (x % 2 == 0)
    sparse = np.where(is_return, 1 / (1 + x * x + y * y), 0).astype(np.float32)
    found, expected = (each(sparse, y >= 0) for each in (triangulated, qhull_triangulated))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("count", [0, 2, 7])
def test_returns_on_one_line_have_no_triangles(count):
    sparse = np.diag(np.arange(9) < count).astype(np.float32)
    assert not triangulated(sparse, np.ones((9, 9), bool)).any()
