"""The public Python interface: what it takes, what it refuses, and what it gives."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import neuro_perception
from neuro_perception import Camera, DepthCompleter, DepthConfig, InputError
from neuro_perception.runtime.native import available_instruction_sets, library
from neuro_perception.sensors.sweep import MAX_POINTS
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

SMALL = CAMERA.resized(305, 89)
POINTS = Street(1).sweep(0.0, 32, 900).points


def complete(points=POINTS, camera=SMALL, transform=LIDAR_TO_CAMERA, **settings):
    return DepthCompleter(DepthConfig(**settings)).complete(points, camera, transform)


def bits(result):
    return result.depth.tobytes(), result.confidence.tobytes(), result.cloud().tobytes()


def test_the_public_names():
    names = "Camera DepthCompleter DepthConfig DepthImage DepthPipeline DepthResult EventPipeline "
    names += "EventResult Gesture InputError MovingObject __version__ read_events read_lidar"
    assert neuro_perception.__all__ == names.split()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("backend", available_instruction_sets())
def test_every_back_end_gives_the_references_bits_whatever_ran_before(backend, threads):
    completer = DepthCompleter(DepthConfig(backend=backend, threads=threads))
    assert completer.backend == backend
    # Each sweep covers other rows, so the network skips other rows and holds stale ones.
    for top in (12.0, -1.0, -4.0, -7.5, 3.0):
        points = Street(1).sweep(top, 8, 900, (top, top - 6)).points
        expected = complete(points, backend="reference")
        assert expected.returns > 100
        assert bits(completer.complete(points, SMALL, LIDAR_TO_CAMERA)) == bits(expected)


@pytest.mark.parametrize(
    "points",
    [
        np.random.default_rng(0).permutation(POINTS),
        POINTS[::-1],
        np.c_[POINTS, np.ones(len(POINTS))],
        np.asfortranarray(POINTS),
        POINTS.astype(">f4"),
        POINTS.reshape(32, 900, 3),
        POINTS.tolist(),
        np.r_[POINTS, POINTS, [[np.inf, 0, 0], [np.nan, 1, 1], [0, 0, 0], [1e300, 0, 0]]],
    ],
    ids=["shuffled", "reversed", "wide", "fortran", "big-endian", "organised", "list", "junk"],
)
def test_the_form_and_order_of_the_points_do_not_matter(points):
    assert bits(complete(points)) == bits(complete())


@pytest.mark.parametrize("points", [[], np.full((50, 3), np.nan), np.zeros((50, 4)), [[-5, 0, 0]]])
def test_nothing_in_view_gives_an_invalid_image(points):
    result = complete(points)
    assert result.returns == 0 and result.cloud().shape == (0, 4)
    assert np.isnan(result.depth).all() and not result.confidence.any()


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"points": POINTS.T}, r"shape \(N, 3\)"),
        ({"points": POINTS[:, :2]}, r"shape \(N, 3\)"),
        ({"points": [["a", "b", "c"]]}, "array of numbers"),
        ({"points": np.broadcast_to(0.0, (MAX_POINTS + 1, 3))}, "limit is 4,194,304"),
        ({"transform": np.eye(2)}, "4x4"),
        ({"transform": 2 * LIDAR_TO_CAMERA[:3]}, "rotation"),
        ({"transform": np.nan * LIDAR_TO_CAMERA}, "NaN"),
        ({"crop": (300, 0, 10, 10)}, "does not fit"),
        ({"camera": CAMERA.resized(4096, 4096), "scale": 2}, "limits are"),
        ({"backend": "tpu"}, "must be one of"),
        ({"threads": 0}, "1 to 64"),
        ({"min_depth": 5, "max_depth": 4}, "below max_depth"),
        ({"model": "absent.safetensors"}, "no such file"),
        ({"model": "~nobody-here/model"}, "no such file"),
        ({"model": "."}, "not a file"),
    ],
)
def test_bad_input_names_its_cause(arguments, fault):
    with pytest.raises(InputError, match=fault):
        complete(**arguments)


def test_an_uncalibrated_camera_is_refused():
    with pytest.raises(InputError, match="uncalibrated"):
        Camera(640, 480, np.zeros(9))


def test_results_outlive_later_sweeps_and_other_cameras():
    completer = DepthCompleter()
    first = completer.complete(POINTS, SMALL, LIDAR_TO_CAMERA)
    for camera in (SMALL, SMALL.resized(100, 50)):
        later = completer.complete(2 * POINTS, camera, LIDAR_TO_CAMERA)
        assert bits(later) == bits(complete(2 * POINTS, camera))
    assert bits(first) == bits(complete())


def test_threads_may_share_a_completer():
    completer = DepthCompleter(DepthConfig(threads=2))
    sweeps = [POINTS * np.float32(scale) for scale in (1, 2, 3)]
    expected = [bits(complete(points)) for points in sweeps]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda p: completer.complete(p, SMALL, LIDAR_TO_CAMERA), sweeps * 10)
        assert list(map(bits, results)) == expected * 10


def test_a_sparse_image_is_cropped_scaled_and_left_alone():
    sparse = np.zeros((89, 305), np.float32)
    sparse[::4, :150], sparse[::4, 150:], sparse[1, :3] = 5, 20, [np.nan, np.inf, -1]
    before = sparse.copy()
    completer = DepthCompleter(DepthConfig(crop=(100, 0, 100, 80), scale=0.5))
    depth = completer.complete_sparse(sparse, SMALL).depth
    assert depth.shape == (40, 50)
    np.testing.assert_allclose(depth[:, :15], 5, rtol=0.02)
    np.testing.assert_allclose(depth[:, 35:], 20, rtol=0.02)
    np.testing.assert_array_equal(sparse, before)
    with pytest.raises(InputError, match="camera's image is 305x89"):
        completer.complete_sparse(sparse.T, SMALL)


def test_after_prepare_the_first_sweep_plans_nothing(monkeypatch):
    completer, expected = DepthCompleter(), bits(complete())
    completer.prepare(SMALL)
    monkeypatch.setattr("neuro_perception.runtime.cpu.make_plan", None)
    assert bits(completer.complete(POINTS, SMALL, LIDAR_TO_CAMERA)) == expected


def test_an_interrupted_sweep_leaves_nothing_behind(monkeypatch):
    points = np.random.default_rng(0).uniform((10, -5, -1), (30, 5, 1), (5000, 3))
    completer, project = DepthCompleter(), library().np_project
    right = completer.complete(points, CAMERA, LIDAR_TO_CAMERA).depth

    def interrupted(*arguments):
        project(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(library(), "np_project", interrupted)
        completer.complete(points / 5, CAMERA, LIDAR_TO_CAMERA)
    np.testing.assert_array_equal(completer.complete(points, CAMERA, LIDAR_TO_CAMERA).depth, right)
