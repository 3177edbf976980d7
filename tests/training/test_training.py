"""Training sees what deployment runs, learns, and exports what it learnt."""

import re

import numpy as np
import pytest
import torch

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.cli.main import main
from neuro_perception.depth.completion.model import SHIPPED_MODEL, load_depth_graph
from neuro_perception.depth.completion.stages import (
    CANDIDATES,
    FEATURE_CHANNELS,
    HEAD_CHANNELS,
    network_size,
)
from neuro_perception.depth.completion.view import Gaps
from neuro_perception.depth.rings import sort_into_rings
from neuro_perception.runtime.graph import Pointwise
from neuro_perception.runtime.model_file import checkpoint_path, load_model
from neuro_perception.runtime.packing import MAX_SHORT_SUM, short_sum_load
from neuro_perception.runtime.reference import evaluate
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street
from neuro_perception.training.checkpoint import load_checkpoint, save_checkpoint
from neuro_perception.training.crops import Jitter
from neuro_perception.training.evaluation import compare, held_out_images
from neuro_perception.training.examples import make_example, stages_for
from neuro_perception.training.network import HEAD, DepthNetwork
from neuro_perception.training.objective import predict
from neuro_perception.training.quantised_network import QuantisedNetwork
from neuro_perception.training.views import random_crop, validation_crops

SWEEP = Street(3).sweep(0.0, 48, 1001)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweeps")
    for index in range(4):
        np.save(path / f"{index}.npy", Street(index).sweep(0.0, 48, 1000).points)
    return path


def shipped_weights():
    return load_checkpoint(DepthNetwork(), checkpoint_path(SHIPPED_MODEL))


def train(*arguments):
    return main(["train", "depth", *map(str, arguments)])


def test_the_blend_in_torch_is_the_deployed_one():
    rng = np.random.default_rng(0)
    sparse = np.float32(rng.uniform(2, 50, (45, 70)) * (rng.random((45, 70)) < 0.1))
    example = make_example(sparse, np.ones_like(sparse), np.zeros(3, np.float32), Gaps(30, 1))
    head = rng.integers(-128, 128, (*network_size(45, 70), HEAD_CHANNELS)).astype(np.int8)
    _, y, x = example.pixels.numpy().T
    assert len(y) > 2500
    trained = predict(torch.from_numpy(head)[None] * HEAD.scale, example)
    for found, deployed in zip(trained, stages_for(45, 70).blend(head), strict=True):
        np.testing.assert_allclose(found.numpy(), deployed[y, x], rtol=1e-4)


@pytest.mark.parametrize("known", ["driver", "order", "elevation"])
def test_rings_are_found(known):
    # KITTI's turns start straight ahead.
    order = np.roll(np.arange(48 * 1001).reshape(48, -1), 500, axis=1).ravel()
    if known != "order":
        order = np.random.default_rng(0).permutation(order)
    points, ring = SWEEP.points[order], SWEEP.ring[order]
    found = sort_into_rings(Sweep(points, ring=ring * 7 % 48 if known == "driver" else None))
    assert np.mean(found.ring == 47 - ring[np.isfinite(points[:, 0])]) > 0.995


def test_a_cloud_without_rings_has_points_held_out_everywhere():
    points = np.random.default_rng(0).normal(0, [10, 10, 1], (5000, 3)).astype(np.float32)
    found = sort_into_rings(Sweep(points))
    elevation = points[:, 2] / np.linalg.norm(points, axis=1)
    is_held = found.ring[np.argsort(elevation)].reshape(25, -1) % 2
    assert np.abs(is_held.mean(axis=1) - 0.5).max() < 0.15


@pytest.mark.parametrize("jitter", [Jitter(1, 2, 0, 0), Jitter(1, 0, 20, 0), Jitter(1, 0, 0, 100)])
def test_each_jitter_moves_the_input_off_the_truth(jitter):
    def error(jitter):
        rng, rings = np.random.default_rng(0), [sort_into_rings(SWEEP)]
        views = [make_example(*random_crop(rings, jitter, rng)) for _ in range(15)]
        return np.mean([(view.candidates[:, 0] / view.truth - 1).abs().median() for view in views])

    assert error(jitter) > 2 * error(Jitter())


def test_the_exported_graph_computes_what_quantised_training_saw():
    torch.manual_seed(0)
    features = make_example(*next(validation_crops([sort_into_rings(SWEEP)], 2))).features[
        :, 30:71, :99
    ]
    network = QuantisedNetwork(shipped_weights(), [features])
    graph = network.graph()
    codes = evaluate(graph, {"features": features[0].numpy()})["head"]
    difference = codes - network(features)[0].detach().numpy() / HEAD.scale
    assert codes.std() > 5
    assert np.abs(difference).mean() < 0.6 and abs(difference.mean()) < 0.1
    dense = [op.weights for op in graph.operations if isinstance(op, Pointwise)]
    assert max(short_sum_load(weights).max() for weights in dense) <= MAX_SHORT_SUM


def test_the_shipped_int8_model_is_as_good_as_its_float_weights():
    sweeps = [sort_into_rings(Street(seed).sweep(0.0)) for seed in (7, 8)]
    network = shipped_weights()
    scores = compare(network, load_depth_graph(), held_out_images(sweeps)["1 ring in 2"])
    assert scores["int8"]["rmse"] < 1.03 * scores["float"]["rmse"]
    assert scores["int8"]["mae"] < scores["planar fill"]["mae"]


def test_the_command_learns_and_its_model_runs(folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("neuro_perception.training.depth._CALIBRATION_BATCHES", 4)

    def errors(name, start, steps, quantised_steps):
        settings = "--steps", steps, "--quantised-steps", quantised_steps, "--batch", 2
        settings += "--simulated", 0
        assert train(folder, "--out", tmp_path / name, "--start-from", start, *settings) == 0
        notes = load_model(tmp_path / name).notes
        assert notes["sweeps"] == {"training": 3, "validation": 1}
        return {key: row["mae"] for key, row in notes["validation"]["1 ring in 2"].items()}

    # Beating interpolation takes minutes. Unlearning an even blend of all candidates is quick.
    torch.manual_seed(0)
    network = DepthNetwork()
    torch.nn.init.constant_(network.biases["head"][: 4 * CANDIDATES], 6.0)
    save_checkpoint(network, tmp_path / "even")
    before = errors("before", tmp_path / "even", 0, 0)
    after = errors("new/after", tmp_path / "even", 130, 2)
    assert after["int8"] < 0.9 * before["int8"]
    assert errors("again", checkpoint_path(tmp_path / "new/after"), 0, 0)["float"] == after["float"]
    assert "1 ring in 4" in capsys.readouterr().out
    completer = DepthCompleter(DepthConfig(model=tmp_path / "new/after"))
    assert np.isfinite(completer.complete(SWEEP.points, CAMERA, LIDAR_TO_CAMERA).depth).mean() > 0.6


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (lambda f: [f / "0.npy", "--out", f / "m"], "needs 2 sweeps"),
        (lambda f: [f / "absent", "--out", f / "m"], "does not exist"),
        (lambda f: [f, "--out", f], "is a folder"),
        (lambda f: [f, "--out", f / "0.npy" / "m"], "cannot write"),
        (lambda f: [f, "--out", f / "m", "--start-from", SHIPPED_MODEL], "not a .*checkpoint"),
        (lambda f: [f, "--out", f / "m", "--batch", 0], "batch must be"),
    ],
)
def test_the_command_names_what_is_wrong(folder, capsys, arguments, fault):
    assert train(*arguments(folder)) == 1
    assert re.search(fault, capsys.readouterr().err)


def test_keep_averages_with_the_start_and_refits_only_the_sky_and_the_confidence(folder, tmp_path):
    options = "--steps", 15, "--quantised-steps", 0, "--simulated", 0, "--batch", 1
    start = "--start-from", checkpoint_path(SHIPPED_MODEL)
    assert train(folder, "--out", tmp_path / "m", *start, *options, "--keep", 1) == 0
    features = torch.randint(-40, 40, (1, 16, 16, FEATURE_CHANNELS)).float()
    kept = load_checkpoint(DepthNetwork(), checkpoint_path(tmp_path / "m"))
    before, after = (
        each.eval().tensors(features)["head"][0].unflatten(0, (-1, 4))
        for each in (shipped_weights(), kept)
    )
    shares = (each[:CANDIDATES].softmax(dim=0) for each in (before, after))
    assert torch.allclose(*shares, atol=1e-4) and not torch.allclose(before[-1], after[-1])
