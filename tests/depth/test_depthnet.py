"""The shipped DepthNets in the pipeline."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from neuro_perception import Camera, DepthCompleter, DepthConfig, InputError
from neuro_perception.cli.main import main
from neuro_perception.depth.completion.depthnet.network import (
    INPUT,
    MAX_COLUMNS,
    MAX_ROWS,
    make_inputs,
)
from neuro_perception.depth.completion.model import NAMED_MODELS, load_depth_graph
from neuro_perception.runtime.model_file import load_model, save_model
from neuro_perception.runtime.native import available_instruction_sets
from neuro_perception.simulation.street import LIDAR_TO_CAMERA, Street

NAMES = "depthnet", "depthnet-ds"
POINTS = Street(5).sweep(10, 32).points


def complete(camera, points=POINTS, **settings):
    return DepthCompleter(DepthConfig(**settings)).complete(points, camera, LIDAR_TO_CAMERA)


def test_the_fill_is_the_nearest_return():
    rng, shape = np.random.default_rng(0), (60, 90)
    codes = (1 + rng.permutation(60 * 90).reshape(shape)) * (rng.random(shape) < 0.01)
    fill, sparse = make_inputs(np.float32(codes * INPUT.scale)).transpose(2, 0, 1)
    np.testing.assert_array_equal(sparse, codes)
    places = np.zeros((codes.max() + 1, 2), int)
    places[codes[codes > 0]] = np.argwhere(codes)
    distances = np.hypot(*(places[fill].transpose(2, 0, 1) - np.indices(shape)))
    np.testing.assert_allclose(distances, distance_transform_edt(codes == 0))


def test_the_fill_ends_far_from_a_return_and_at_256_metres():
    sparse = np.zeros((600, 50), np.float32)
    sparse[0, 0] = 900
    expected = np.zeros(sparse.shape)
    expected[: MAX_ROWS + 1, : MAX_COLUMNS + 1] = 32767
    np.testing.assert_array_equal(make_inputs(sparse)[..., 0], expected)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("width", "height"), [(1, 1), (53, 67)])
def test_every_back_end_gives_the_same_bits(name, width, height):
    camera = Camera.pinhole(width, height, 200.0, 200.0, width / 2, height / 2)
    expected = complete(camera, model=name, backend="reference")
    assert width == 1 or 0.3 < np.isfinite(expected.depth).mean() < 0.9
    for backend in available_instruction_sets():
        found = complete(camera, model=name, backend=backend, threads=2)
        np.testing.assert_array_equal(found.depth, expected.depth)
        np.testing.assert_array_equal(found.confidence, expected.confidence)


@pytest.mark.parametrize("name", NAMES)
def test_on_a_generated_street(name):
    camera = Camera.pinhole(600, 200, 700.0, 700.0, 300.0, 60.0)
    truth = Street(5).depth(10, camera, LIDAR_TO_CAMERA)
    result, default = complete(camera, model=name), complete(camera, model="kitti-v1")
    np.testing.assert_array_equal(np.isnan(result.depth), np.isnan(default.depth))
    assert not result.confidence[np.isnan(result.depth)].any() and len(result.cloud()) > 20_000
    error = np.abs(result.depth / truth - 1)
    assert np.nanmedian(error) < 0.01
    wrong, sure = error[error >= 0] > 0.1, result.confidence[error >= 0] > 0.9
    assert sure.mean() > 0.6 and wrong[~sure].mean() > 3 * wrong[sure].mean()


def test_an_empty_sweep_gives_no_depth():
    result = complete(Camera.pinhole(20, 9, 9.0, 9.0, 9.0, 4.0), POINTS[:0], model="depthnet-ds")
    assert np.isnan(result.depth).all() and not result.confidence.any()


def test_a_graph_with_other_ports_is_refused(tmp_path):
    model = replace(load_model(NAMED_MODELS["depthnet-ds"]), graph=load_depth_graph())
    save_model(model, tmp_path / "model")
    with pytest.raises(InputError, match="must take 'depths'"):
        load_depth_graph(str(tmp_path / "model"))


def test_it_can_be_timed(capsys):
    assert main(["bench", "depth", "--model", "depthnet-ds", "--runs", "1", "--scale", "0.1"]) == 0
    assert "int8 and int16" in capsys.readouterr().out
