"""The exported files, run by ONNX Runtime and by Norse."""

import nir
import norse.torch
import numpy as np
import onnx
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from spiking_cases import spiking_cases

from neuro_perception.benchmark.spiking import dense_steps, onnx_run
from neuro_perception.cli.main import main
from neuro_perception.depth.completion.model import SHIPPED_MODEL as DEPTH_MODEL
from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.events.gestures.vote import VOTE_STEPS
from neuro_perception.export.nir_graph import STEP_S
from neuro_perception.export.onnx_step import onnx_step
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.training.spiking.examples import cropped_steps


@pytest.fixture(scope="module")
def wave():
    """The shipped network, a wave as dense frames, and our sums."""
    graph, clip = load_gesture_graph(), make_clip("validation", 0, "wave", "close", (128, 128))
    steps, session = (
        list(cropped_steps(clip.batches()).values()),
        SpikingSession(graph, Processor()),
    )
    return graph, dense_steps(graph, steps), np.array([session.step(s).copy() for s in steps])


def test_integer_onnx_gives_the_same_bits():
    for index, case in enumerate(spiking_cases()[:40]):
        model = onnx_step(case.graph).SerializeToString()
        found = onnx_run(model, dense_steps(case.graph, case.steps))()
        assert found.tolist() == case.expected[0], f"case {index}"


@pytest.mark.parametrize(("options", "least"), [([], 1.0), (["--float"], 0.9)])
def test_the_commands_onnx_names_its_state_and_follows_a_wave(tmp_path, wave, options, least):
    assert main(["export", "--out", str(tmp_path / "g.onnx"), *options]) == 0
    onnx.checker.check_model(model := onnx.load(tmp_path / "g.onnx"), full_check=True)
    states = [port.name for port in model.graph.input][1:]
    assert [port.name for port in model.graph.output] == ["sums", *(f"next_{s}" for s in states)]
    found = onnx_run(model.SerializeToString(), wave[1])()
    assert np.mean(found.argmax(axis=1) == wave[2].argmax(axis=1)) >= least


def test_norse_runs_the_nir_file_to_the_same_gesture(tmp_path, wave):
    graph, frames, sums = wave
    assert main(["export", "--out", str(tmp_path / "g.nir")]) == 0
    network, state, logits = norse.torch.from_nir(nir.read(tmp_path / "g.nir"), dt=STEP_S), None, []
    with torch.no_grad():
        for frame in torch.tensor(frames[:, 0]).float():
            output, state = network(frame, state) if state else network(frame)
            logits.append(output.numpy())
    ours = sums * graph.readout.scale
    np.testing.assert_allclose(logits[:3], ours[:3], atol=1e-3)
    assert np.mean(np.argmax(logits, axis=1) == ours.argmax(axis=1)) > 0.9
    # Rounding moves single recurrent spikes by a step, so compare what the vote sums.
    votes = [
        sliding_window_view(each, VOTE_STEPS, axis=0).sum(-1).ravel() for each in (logits, ours)
    ]
    assert np.corrcoef(*votes)[0, 1] > 0.95
    assert graph.readout.labels.index("wave") in np.argmax(logits, axis=1)


def test_what_cannot_be_exported_is_named(tmp_path, capsys):
    assert main(["export", "--out", str(tmp_path / "g.pt")]) == 1
    assert main(["export", str(DEPTH_MODEL), "--out", str(tmp_path / "g.nir")]) == 1
    errors = capsys.readouterr().err
    assert ".onnx or .nir" in errors and "not a spiking network" in errors
    assert not list(tmp_path.iterdir())
