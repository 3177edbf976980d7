"""Settings files, resuming, several processes, and `adapt`."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.cli.main import main
from neuro_perception.cli.options import read_settings
from neuro_perception.depth.completion.model import SHIPPED_MODEL
from neuro_perception.depth.completion.stages import CANDIDATES
from neuro_perception.errors import InputError
from neuro_perception.runtime.model_file import checkpoint_path, load_model
from neuro_perception.simulation.street import Street
from neuro_perception.training import depth, loop
from neuro_perception.training.checkpoint import save_checkpoint
from neuro_perception.training.config import TrainingConfig
from neuro_perception.training.network import DepthNetwork

BRIEF = "--batch", "1", "--quantised-steps", "0", "--validation-sweeps", "1"
AVERAGE_OF_RANKS = """
import sys, torch
from neuro_perception.training.config import RunConfig
from neuro_perception.training.loop import training_run
with training_run(RunConfig(device="cpu")) as run:
    line = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(line.weight)
    target = 0.1 + 0.2 * run.rank
    descent = torch.optim.SGD(line.parameters(), 0.5)
    run.fit(line, [descent], lambda step: (line.weight.sum() - target) ** 2, 3, lambda step: 1)
    open(f"{sys.argv[1]}/{run.rank}", "w").write(f"{line.weight.item()} {run.random(0).random()}")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweeps")
    for index in range(3):
        np.save(path / f"{index}.npy", Street(index).sweep(0.0, 48, 1000).points)
    return str(path)


def weights(model):
    return safetensors.numpy.load_file(checkpoint_path(model))


def torchrun(*arguments):
    command = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"
    where = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*command, *where, *map(str, arguments)], check=True, env=environment)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_settings_file_as_people_save_it(tmp_path, encoding):
    text = "# Mine\r\nconfig_version: 1\r\nlearning-rate: 2e-3  \r\nsteps: '7'\r\ndevice: cpu"
    (tmp_path / "a.yaml").write_text(text, encoding)
    found = read_settings(tmp_path / "a.yaml", TrainingConfig)
    assert found == {"learning_rate": 0.002, "steps": 7, "device": "cpu"}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("step: 3", "step is no setting"),
        ("steps: many", "steps must be a whole number"),
        ("steps: [1]", "steps must be a whole number"),
        ("steps: 1\nsteps: 2", "twice"),
        ("learning_rate: nan", "finite"),
        ("config_version: 2", "this release reads 1"),
        ("- 1", "name: value"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_bad_settings_file_is_named(tmp_path, text, fault):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=f"a.yaml.*{fault}"):
        read_settings(tmp_path / "a.yaml", TrainingConfig)


def test_simulation_alone_trains_in_mixed_precision_and_flags_beat_the_file(tmp_path):
    (file := tmp_path / "a.yaml").write_text("steps: 900\nseed: 4\nprecision: bfloat16")
    out = tmp_path / "m"
    command = "train", "depth", "--out", str(out), "--config", str(file), "--steps", "1"
    assert main([*command, *BRIEF]) == 0
    notes = load_model(out).notes
    assert (notes["settings"]["steps"], notes["settings"]["seed"]) == (1, 4)
    assert notes["sweeps"] == {"training": 0, "validation": 1}
    assert weights(out)["weights.head"].any()


def test_a_damaged_sweep_is_named_and_shows_in_the_exit_status(folder, tmp_path, capsys):
    (shutil.copytree(folder, tmp_path / "sweeps") / "9.npy").write_bytes(b"junk")
    settings = "--out", str(tmp_path / "m"), "--steps", "1", "--simulated", "0", *BRIEF
    assert main(["train", "depth", str(tmp_path / "sweeps"), *settings]) == 3
    assert "9.npy" in capsys.readouterr().err and weights(tmp_path / "m")


def test_an_interrupted_run_resumes_to_the_same_weights(folder, tmp_path, monkeypatch, capsys):
    def train(name, *options):
        settings = "--steps", "5", "--simulated", "0", "--device", "cpu", *BRIEF, *options
        return main(["train", "depth", folder, "--out", str(tmp_path / name), *settings])

    def interrupted(trainer, step):
        if step == 3:
            raise KeyboardInterrupt
        return batch(trainer, step)

    batch = depth.DepthTrainer.batch
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY", 2)
    with monkeypatch.context() as patch:
        patch.setattr(depth.DepthTrainer, "batch", interrupted)
        assert train("cut") == 130
    assert train("cut") == 1 and "--resume" in capsys.readouterr().err
    assert train("cut", "--resume", "--seed", "1") == 1 and "seed 0" in capsys.readouterr().err
    assert train("cut", "--resume") == train("whole") == 0
    np.testing.assert_equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))


def test_processes_draw_their_own_batches_and_share_their_gradients(tmp_path):
    (script := tmp_path / "fit.py").write_text(AVERAGE_OF_RANKS)
    torchrun(script, tmp_path)
    found, draws = np.transpose([np.loadtxt(tmp_path / rank) for rank in "01"])
    assert found == pytest.approx([0.2, 0.2]) and draws[0] != draws[1]


def test_the_command_runs_under_torchrun(folder, tmp_path):
    settings = "--out", tmp_path / "m", "--steps", 2, "--simulated", 0, "--device", "cpu", *BRIEF
    torchrun("-m", "neuro_perception", "train", "depth", folder, *settings)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "m.float.safetensors"]
    DepthCompleter(DepthConfig(model=tmp_path / "m"))


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr("neuro_perception.training.adaptation._MOST_STEPS", 12)
    monkeypatch.setattr(depth, "_CALIBRATION_BATCHES", 3)


def test_adapt_improves_a_poor_model(folder, tmp_path, few_steps, monkeypatch, capsys):
    monkeypatch.setattr(depth, "trapezium", lambda steps: lambda step: 3)
    torch.manual_seed(0)
    network, poor, out = DepthNetwork(), tmp_path / "poor", tmp_path / "out"
    torch.nn.init.constant_(network.biases["head"][: 4 * CANDIDATES], 6.0)
    torch.nn.init.constant_(network.biases["head"][4:8], 9.0)  # Mostly the ring above.
    save_checkpoint(network, tmp_path / "even")
    start = "--start-from", str(tmp_path / "even"), "--steps", "0", "--simulated", "0"
    assert main(["train", "depth", folder, "--out", str(poor), *start, *BRIEF]) == 0
    assert main(["adapt", folder, "--model", str(poor), "--out", str(out)]) == 0
    assert "Wrote the new model" in capsys.readouterr().out
    (record,) = load_model(out).notes["adapted"]
    assert record["after"]["mae"] < record["before"]["mae"]
    assert weights(out)["weights.head"].any()


def test_adapt_keeps_the_old_model_when_training_spoils_it(
    folder, tmp_path, few_steps, monkeypatch, capsys
):
    monkeypatch.setattr(depth, "trapezium", lambda steps: lambda step: 100)
    out = tmp_path / "out"
    assert main(["adapt", folder, "--out", str(out)]) == 0
    assert "Wrote the old model" in capsys.readouterr().out
    np.testing.assert_equal(*map(safetensors.numpy.load_file, (out, SHIPPED_MODEL)))
    np.testing.assert_equal(weights(out), weights(SHIPPED_MODEL))
    assert main(["adapt", folder, "--out", str(out)]) == 1
    assert "exists" in capsys.readouterr().err
