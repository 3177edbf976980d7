"""DepthNet's shape, its two recipes, KITTI's layout, and the way to integers."""

import numpy as np
import pytest
import torch

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.cli.main import main
from neuro_perception.depth.completion.model import NAMED_MODELS
from neuro_perception.recordings.kitti.images import encode_png
from neuro_perception.runtime.model_file import checkpoint_path, load_model
from neuro_perception.runtime.native import Processor
from neuro_perception.simulation.street import LIDAR_TO_CAMERA, Street
from neuro_perception.training.checkpoint import load_checkpoint
from neuro_perception.training.crops import Rig
from neuro_perception.training.depthnet import scoring
from neuro_perception.training.depthnet.data import KittiSource
from neuro_perception.training.depthnet.network import DepthNet
from neuro_perception.training.depthnet.quantise import measure_ranges, mixed_graph, quantise

CAMERA = Camera.pinhole(90, 45, 400.0, 400.0, 45.0, 8.0)
QUICK = "--crop", 32, 64, "--int8-cost", 0, "--quantiser-images", 2


def pair(seed):
    sparse = Rig(CAMERA, LIDAR_TO_CAMERA).project(Street(seed).sweep(0.0, 32, 1000).points)
    return sparse, np.nan_to_num(Street(seed).depth(0.0, CAMERA, LIDAR_TO_CAMERA), posinf=0)


def write(path, depth):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_png(np.rint(depth.clip(0, 255) * 256).astype(np.uint16)))


@pytest.fixture(scope="module")
def pairs():
    return [pair(seed) for seed in range(6)]


@pytest.fixture
def kitti(tmp_path, pairs):
    drive = "2011_09_26_drive_0001_sync"
    for index, images in enumerate(pairs):
        folder = tmp_path / ("train" if index < 4 else "val") / drive / "proj_depth"
        for kind, image in zip(("velodyne_raw", "groundtruth"), images, strict=True):
            write(folder / kind / f"image_0{2 + index % 2}" / f"{index:010}.png", image)
    for kind, image in zip(("velodyne_raw", "groundtruth_depth"), pairs[5], strict=True):
        name = f"{drive}_{kind}_0000000005_image_02.png"
        write(tmp_path / "depth_selection/val_selection_cropped" / kind / name, image)
    return tmp_path


def train(*arguments):
    return main(["train", "depthnet", *map(str, arguments)])


@pytest.mark.parametrize(("name", "published"), [("depthnet", 0.97e6), ("depthnet-ds", 0.134e6)])
def test_the_sizes_are_the_published_ones(name, published):
    count = sum(each.numel() for each in DepthNet(name).parameters())
    assert count == pytest.approx(published, rel=0.03)


def test_the_published_recipe_on_kittis_layout(kitti, pairs, monkeypatch, capsys):
    rates, step = [], torch.optim.Adam.step
    monkeypatch.setattr(
        torch.optim.Adam,
        "step",
        lambda self: (rates.append(self.param_groups[0]["lr"]), step(self)),
    )
    assert train(kitti, "--out", kitti / "model.safetensors", *QUICK) == 0
    assert rates == [1e-4 / 2**epoch for epoch in range(6)]
    assert "iRMSE" in capsys.readouterr().out

    scores = load_model(kitti / "model.safetensors").notes["validation"]
    assert scores["fill"] == pytest.approx(scoring.score(scoring.by_fill, pairs[5:]), rel=0.02)
    assert scores["integer"] == pytest.approx(scores["float"], rel=0.002)
    completer = DepthCompleter(DepthConfig(model=kitti / "model.safetensors"))
    assert np.isfinite(completer.complete_sparse(pairs[0][0], CAMERA).depth).mean() > 0.5


def test_an_epoch_takes_each_frame_once(kitti):
    source = KittiSource(kitti, 0)
    seen = [source.pair(number, None)[1].tobytes() for number in range(8)]
    assert len(set(seen[:4])) == 4 and set(seen[:4]) == set(seen[4:]) and seen[:4] != seen[4:]


def test_the_short_recipe_learns(kitti, pairs):
    out, recipe = kitti / "model.safetensors", ("--recipe", "short", "--learning-rate", 0.01)
    assert (
        train(kitti, "--out", out, "--network", "depthnet-ds", "--steps", 40, *recipe, *QUICK) == 0
    )
    method = scoring.by_graph(load_model(out).graph, Processor())
    before, after = (scoring.score(each, pairs[:4]) for each in (scoring.by_fill, method))
    assert after["mae"] < 0.9 * before["mae"]


def test_sweeps_are_trained_on_by_holding_rings_out(tmp_path, monkeypatch):
    monkeypatch.setattr("neuro_perception.training.views._VALIDATION_CAMERA", CAMERA)
    for index in range(2):
        np.save(tmp_path / f"{index}.npy", Street(index).sweep(0.0, 64, 2000).points)
    out = tmp_path / "model.safetensors"
    assert train(tmp_path, "--out", out, "--network", "depthnet-ds", "--steps", 2, *QUICK) == 0
    assert load_model(out).notes["frames"] == 1


@pytest.mark.parametrize(
    ("lost", "options", "fault"),
    [
        ("train/*/*/velodyne_raw/image_02/*", QUICK, "is missing, though its ground truth"),
        ("train/*/*/groundtruth/*/*", QUICK, "unpack data_depth_annotated.zip"),
        ("[vd]*/**/*.png", QUICK, "no ground truth"),
        ("nothing", (), "256 by 1216 does not fit an image of 45 by 90"),
    ],
)
def test_a_broken_copy_of_kitti_is_explained(kitti, capsys, lost, options, fault):
    for path in list(kitti.glob(lost)):
        path.unlink()
    assert train(kitti, "--out", kitti / "model.safetensors", *options) == 1
    assert fault in capsys.readouterr().err


def test_the_measures_are_kittis():
    sparse, truth = np.float32([[10, 0, 0]]), np.float32([[0, 10, 20]])
    expected = {"rmse": 10_000 / 2**0.5, "mae": 5000, "irmse": 50 / 2**0.5, "imae": 25}
    assert scoring.score(scoring.by_fill, [(sparse, truth)]) == pytest.approx(expected)


def shipped(name):
    return load_checkpoint(DepthNet(name), checkpoint_path(NAMED_MODELS[name]))


@pytest.mark.parametrize("name", ["depthnet", "depthnet-ds"])
def test_sixteen_bits_follow_the_float_network_far_closer_than_eight(pairs, name):
    network, sparse = shipped(name), pairs[0][0]
    ranges = measure_ranges(network, [scoring.float_input(sparse)])
    expected = scoring.by_network(network)(sparse)
    wide, narrow = (
        np.nanmean(np.abs(scoring.by_graph(graph, Processor())(sparse) - expected))
        for graph in (
            quantise(network, ranges, ()),
            quantise(network, ranges, [layer.output for layer in network.layers[1:-2]]),
        )
    )
    assert wide < 0.01 and 5 * wide < narrow < 0.5


def test_layers_go_to_eight_bits_as_far_as_the_cost_allows(pairs):
    network, processor = shipped("depthnet-ds"), Processor()
    graph = mixed_graph(network, pairs, 0.005, processor)
    assert 3 < sum(kind.dtype == "int8" for kind in graph.tensors.values()) < len(graph.tensors) - 4
    methods = scoring.by_network(network), scoring.by_graph(graph, processor)
    exact, mixed = (scoring.score(method, pairs) for method in methods)
    assert mixed["rmse"] < 1.007 * exact["rmse"] and mixed["mae"] < 1.007 * exact["mae"]
