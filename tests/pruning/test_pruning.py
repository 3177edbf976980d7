"""What pruning removes, how it gets there, and the command from end to end."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch

from neuro_perception import DepthCompleter, DepthConfig, InputError
from neuro_perception.cli.main import main
from neuro_perception.depth.completion.model import NAMED_MODELS, load_depth_graph
from neuro_perception.events.gestures.model import SHIPPED_MODEL, load_gesture_graph
from neuro_perception.runtime.graph import Pointwise
from neuro_perception.runtime.model_file import checkpoint_path, load_model
from neuro_perception.runtime.packing import weight_groups
from neuro_perception.runtime.passes import weight_count
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street
from neuro_perception.training.checkpoint import load_checkpoint, stored_widths
from neuro_perception.training.depthnet.data import SweepSource
from neuro_perception.training.network import DepthNetwork
from neuro_perception.training.pruning import magnitude, sensitivity, trials
from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.pruning.depth import DepthNetSubject, UNetSubject
from neuro_perception.training.pruning.pruner import Pruner
from neuro_perception.training.pruning.search import front
from neuro_perception.training.pruning.spiking import SpikingSubject
from neuro_perception.training.pruning.surgery import Surgeon
from neuro_perception.training.spiking.batches import Variation
from neuro_perception.training.spiking.simulated import simulated_examples

CLIPS = 30


@pytest.fixture(scope="module")
def sweeps():
    return [Street(seed).sweep(0.0) for seed in range(2)]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return tmp_path_factory.mktemp("clips")


@pytest.fixture(scope="module")
def subjects(sweeps, clips):
    def make(name, config):
        if name == "gesture":
            examples = list(simulated_examples("train", CLIPS, clips))
            return SpikingSubject(
                load_model(SHIPPED_MODEL), examples, examples[:6], Variation(), config
            )
        path = NAMED_MODELS[name]
        if not name:
            return UNetSubject(load_model(path), path, sweeps, config)
        return DepthNetSubject(
            load_model(path), path, SweepSource(sweeps, DepthNetSubject.SETTINGS), config
        )

    return make


@pytest.fixture
def counted_clock(monkeypatch):
    """A network takes a millisecond for each 100,000 weights, so that no test depends on a time."""
    monkeypatch.setattr(trials, "least_milliseconds", lambda call, seconds: 1.0)
    monkeypatch.setattr(
        trials.Trials, "milliseconds", lambda self, graph: weight_count(graph) / 1e5
    )


@pytest.mark.parametrize("count", [0, 1, 30, 250, 251, 600, 1000])
def test_selection_marks_just_what_sorting_would(count):
    sizes = np.random.default_rng(count).integers(-20, 60, (10, 100)).clip(min=0).astype(np.float32)
    expected = np.zeros(sizes.size, bool)
    expected[np.argsort(sizes, axis=None, kind="stable")[:count]] = True
    np.testing.assert_array_equal(magnitude.smallest(sizes, count).ravel(), expected)


def test_weights_count_with_their_gain_and_blocks_go_whole():
    weights = np.ones((2, 1, 4), np.float32)
    magnitude.zero_weights(weights, 0.5, np.array([-3, 1], np.float32))
    assert weights[:, 0].tolist() == [[1] * 4, [0] * 4]
    weights = np.ones((20, 2, 6), np.float32)  # The blocks at its edges are smaller.
    weights[:16, 0, :4] = weights[16:, 1, 4:] = 0.5
    expected = weights * (weights == 1)
    magnitude.zero_blocks(weights, 2 / 8, (16, 4))
    np.testing.assert_array_equal(weights, expected)


def outputs(name, network):
    torch.manual_seed(0)
    with torch.no_grad():
        if name == "gesture":
            return network(
                (torch.rand(1, 12, *network.input_shape) < 0.1).float(), network.rest(1)
            )[0]
        if name:
            return network(10 + torch.rand(1, 19, 26, 2))[0]
        return network.eval()(torch.randint(-40, 40, (1, 9, 14, 32)))


@pytest.mark.parametrize("name", ["", "depthnet", "depthnet-ds", "gesture"])
def test_removing_channels_that_nothing_reads_changes_nothing(subjects, name):
    """It has to find them, and take them out of every sum, skip and depthwise layer."""
    config, rng = PruningConfig(multiple=16 if name == "gesture" else 8), np.random.default_rng(0)
    subject = subjects(name, config)
    surgeon, parts = Surgeon(subject, config), subject.parts(subject.network)
    plan = {unit: ratios[1] for unit, ratios in surgeon.ratios.items()}
    for unit in plan:
        readers = [p for p in parts if p.link.input in surgeon._groups[unit] and p.link.mixes]
        unread = rng.permutation(readers[0].weights.shape[2])[: config.multiple]
        for reader in readers:
            reader.weights[..., unread] = 0
    cut = surgeon.cut(subject.network, plan)
    expected = outputs(name, subject.network)
    torch.testing.assert_close(outputs(name, cut), expected, rtol=1e-3, atol=1e-3)
    sizes = [
        sum(p.weights.size for p in subject.parts(n) if p.weights is not None)
        for n in (cut, subject.network)
    ]
    assert (
        1 - sizes[0] / sizes[1] == pytest.approx(surgeon.sparsity(plan), abs=0.005)
        and expected.std() > 0.01
    )
    assert surgeon.sparsity(plan) > 0.1


@pytest.mark.parametrize(
    ("multiple", "counts"), [(16, [96, 80, 64, 48, 32, 16]), (32, [96, 64, 32]), (64, [96, 64])]
)
def test_the_counts_left_are_multiples(subjects, multiple, counts):
    config = PruningConfig(multiple=multiple)
    surgeon = Surgeon(subjects("", config), config)
    assert [round(96 * (1 - ratio)) for ratio in surgeon.ratios["down2"]] == counts


def test_stages_go_up_by_five_percent_at_most(subjects):
    config = PruningConfig(method="weights")
    surgeon = Surgeon(subjects("gesture", config), config)
    cuts = sorted(
        ((unit, r) for unit, ratios in surgeon.ratios.items() for r in ratios[1:]),
        key=lambda cut: cut[1],
    )
    goal = dict.fromkeys(surgeon.ratios, 0.7)
    *_, last = plans = list(sensitivity.stages(surgeon, cuts, goal))
    steps = np.diff([0, *map(surgeon.sparsity, plans)])
    assert last == goal and steps.max() <= 0.05 and (steps[1:] + steps[:-1]).min() > 0.05


def test_the_front_holds_what_nothing_beats():
    points = [(1, 9), (2, 9), (2, 5), (3, 6), (8, 1), (8, 2)]
    tried = [({}, trials.Trial(*point)) for point in points]
    assert [trial for _, trial in front(tried)] == [(1, 9), (2, 5), (8, 1)]


def test_an_interrupted_search_goes_on_to_the_same_front(subjects, tmp_path, counted_clock):
    config = PruningConfig(budget_ms=1.2, generations=3, population=6)

    def search(folder, allowed):
        subject, calls = subjects("gesture", config), []
        scores = subject.scores

        def counted(graph, quick):
            if len(calls) == allowed:
                raise KeyboardInterrupt
            calls.append(graph)
            return scores(graph, quick)

        subject.scores = counted
        pruner = Pruner(subject, config, tmp_path / folder, print)
        plan = pruner.plan({"conv2": 0})
        return plan, (tmp_path / folder / "front.csv").read_text(), len(calls)

    plan, table, count = search("whole", None)
    with pytest.raises(KeyboardInterrupt):
        search("broken", count - 4)
    assert search("broken", None) == (plan, table, 5)  # One more is the unpruned network's.
    rows = list(csv.DictReader(table.splitlines()))
    chosen = next(row for row in rows if float(row["milliseconds"]) <= 1.2)
    assert plan == pytest.approx({unit: float(chosen[unit]) for unit in plan}, abs=1e-3)
    assert plan["conv2"] == 0 and (tmp_path / "whole" / "front.png").read_bytes()[1:4] == b"PNG"


def test_an_allowed_loss_stops_at_the_last_stage_within_it(subjects, tmp_path, counted_clock):
    config = PruningConfig(method="weights", max_loss=2, stage_steps=0, steps=0)
    subject = subjects("gesture", config)
    whole = weight_count(subject.model.graph)
    subject.scores = lambda graph, quick: {"right": 90 + 10 * weight_count(graph) / whole}
    pruner = Pruner(subject, config, tmp_path, print)
    before, after = pruner.prune(pruner.plan({}), tmp_path / "out.safetensors")
    assert 1.5 < before.scores["right"] - after.scores["right"] <= 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: stored | {"weights": "other"}, "differs in its weights"),
        (lambda stored: stored | {"scores": {"right": 1}}, "differs in its data"),
        (lambda stored: stored | {"version": 2}, "not of version 1"),
        (lambda stored: stored | {"trials": {"{}": [float("nan"), 1]}}, "damaged"),
        (lambda stored: [], "damaged"),
    ],
)
def test_trials_of_another_run_are_refused(subjects, tmp_path, counted_clock, change, cause):
    config, path = PruningConfig(), tmp_path / "trials.json"
    subject = subjects("gesture", config)
    given = subject, Surgeon(subject, config), config, path
    trials.Trials(*given)({})
    path.write_text(json.dumps(change(json.loads(path.read_text()))))
    with pytest.raises(InputError, match=cause):
        trials.Trials(*given)


@pytest.fixture
def folder(sweeps, tmp_path):
    (folder := tmp_path / "sweeps").mkdir()
    for number, sweep in enumerate(sweeps):
        np.save(folder / f"{number}.npy", sweep.points)
    return folder


def prune(*arguments):
    return main(["prune", *map(str, arguments), "--stage-steps", "1", "--steps", "2"])


def test_a_depth_model_is_narrowed_then_thinned_and_keeps_its_zeros(
    folder, tmp_path, counted_clock, capsys, monkeypatch
):
    monkeypatch.setattr("neuro_perception.training.depth._CALIBRATION_BATCHES", 4)
    monkeypatch.setattr(sensitivity, "_LEVELS", 1)
    narrow, thin = tmp_path / "narrow.safetensors", tmp_path / "thin.safetensors"
    assert prune("depth", folder, "--out", narrow, "--budget-ms", 0.5, "--multiple", 32) == 0
    graph = load_depth_graph(str(narrow))
    assert weight_count(graph) < 51_000 and "after" in capsys.readouterr().out
    assert {kind.channels for kind in graph.tensors.values()} <= {32, 52, 64, 96}
    rows = list(csv.DictReader((tmp_path / "narrow.pruning" / "sensitivity.csv").open()))
    assert float(next(row["loss"] for row in rows if row["layer"] == "down1")) > 1

    assert prune(narrow, folder, "--out", thin, "--method", "blocks", "--ratio", "down1=0.5") == 0
    floats = checkpoint_path(thin)
    assert (
        load_checkpoint(DepthNetwork(stored_widths(floats)), floats).weights["down1"] == 0
    ).float().mean() == 0.5
    narrow, steps = tmp_path / "trained.safetensors", ("--steps", 2, "--quantised-steps", 1)
    command = "train", "depth", folder, "--start-from", floats, "--out", narrow, *steps
    assert main(list(map(str, command))) == 0
    layer = next(op for op in load_depth_graph(str(narrow)).operations if op.output == "down1")
    assert isinstance(layer, Pointwise) and weight_groups(layer).any(axis=3).mean() == 0.5
    assert len(load_model(thin).notes["pruned"]) == 2
    result = DepthCompleter(DepthConfig(model=str(thin), scale=0.5)).complete(
        Street(5).sweep(0.0).points, CAMERA, LIDAR_TO_CAMERA
    )
    assert np.isfinite(result.depth).mean() > 0.5


def test_a_gesture_model_reaches_its_sparsity(clips, tmp_path, counted_clock):
    out = tmp_path / "out.safetensors"
    assert (
        prune(
            "gesture",
            "--clips",
            CLIPS,
            "--cache",
            clips,
            "--out",
            out,
            "--method",
            "blocks",
            "--sparsity",
            0.2,
        )
        == 0
    )
    assert (
        0.72
        < weight_count(load_gesture_graph(str(out))) / weight_count(load_gesture_graph())
        < 0.81
    )


@pytest.mark.parametrize("method", ["channels", "weights"])
def test_a_pruned_model_keeps_its_zeros_and_loses_more(clips, tmp_path, counted_clock, method):
    out, given = (
        tmp_path / "out.safetensors",
        ["--clips", CLIPS, "--cache", clips, "--learning-rate", 0.02],
    )
    assert prune("gesture-pruned", *given, "--out", out, "--method", method, "--sparsity", 0.1) == 0
    assert weight_count(load_gesture_graph(str(out))) < 0.92 * weight_count(
        load_gesture_graph("pruned")
    )


def test_a_depthnet_is_tuned_and_stored_narrower(subjects, tmp_path):
    config = PruningConfig()
    subject = subjects("depthnet-ds", config)
    cut = Surgeon(subject, config).cut(subject.network, {"stem": 0.5})
    subject.tune(cut, 1, 0)
    subject.save(subject.model, cut, out := tmp_path / "out.safetensors")
    again = load_checkpoint(
        subject.blank(stored_widths(checkpoint_path(out))), checkpoint_path(out)
    )
    graph = subject.rough_graph(again)
    assert graph.tensors["encoder0"].channels == graph.tensors["decoder0_skip_dw"].channels == 16


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gesture", "--sparsity", 0.5, "--max-loss", 1], "give one goal"),
        (["gesture", "--ratio", "conv1"], "--ratio takes a layer and a share"),
        (["gesture", "--ratio", "conv1=nan"], "--ratio takes a layer and a share"),
        (["gesture", "--ratio", "nose=0.5"], "these can: conv1, conv2, conv3, recurrent"),
        (["gesture", "--sparsity", 0.99], "of the weights can go by channels"),
        (["gesture", "--budget-ms", 0.001], "the deepest cut by channels still takes"),
        (["gesture", "--budget-ms", 1000], "left as it is: it meets the goal"),
        (["gesture", "--ratio", "conv2=0.1"], "the least that conv2 can lose is 0.25"),
        (
            ["gesture", "--ratio", "conv2=0.67", "--max-loss", 0.1],
            "conv2 loses more than is allowed",
        ),
        (["gesture", "a", "b"], "one folder"),
        (["depthnet"], "give an INPUT"),
        (["missing"], "no such file"),
    ],
)
def test_what_cannot_be_done_is_refused(clips, tmp_path, counted_clock, capsys, arguments, cause):
    out = tmp_path / "out.safetensors"
    assert prune(*arguments, "--clips", CLIPS, "--cache", clips, "--out", out) == 1
    assert cause in capsys.readouterr().err and not out.exists()


def test_the_model_is_not_overwritten_and_needs_its_float_weights(tmp_path, capsys):
    copy = shutil.copy(NAMED_MODELS[""], tmp_path)
    assert prune(copy, "--out", copy) == prune(copy, "--out", tmp_path / "out.safetensors") == 1
    errors = capsys.readouterr().err
    assert "would overwrite the input" in errors and "depth-kitti.float.safetensors" in errors
