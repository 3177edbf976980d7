"""The spiking arithmetic, worked by hand, and its file."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from neuro_perception import DepthCompleter, DepthConfig, InputError
from neuro_perception.events.gestures.model import SHIPPED_MODEL, load_gesture_graph
from neuro_perception.runtime.model_file import Model, load_model, save_model
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking import reference
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.runtime.spiking.graph import Lif, Readout, SpikingGraph

VERSION_1 = Path(__file__).with_name("spiking_v1.safetensors")
COUNTS = [2, 2, 2, 0, 0, 5, 0]


def one_neuron(**changes):
    """A count adds 30, half of the membrane is kept, and a spike feeds back -70."""
    arrays = np.full((1, 1, 1, 1), 3, "i1"), np.array([10], "i2"), np.array([0], "i2")
    layer = Lif("cell", *arrays, np.array([16384], "i2"), 100, feedback=np.array([[-7]], "i1"))
    weights = np.array([2, -1], "i1").reshape(2, 1, 1, 1)
    readout = Readout("out", weights, *np.array([[5, 1], [0, 4]], "i2"), 0.5, ("yes", "nö"))
    return SpikingGraph((1, 1, 1), (dataclasses.replace(layer, **changes),), readout)


def trace(graph):
    state, rows = reference.rest(graph), []
    for count in COUNTS:
        sums, state = reference.step(graph, np.full((1, 1, 1), count), state)
        rows.append((state[0][0].item(), sums.tolist()))
    return rows


def test_leak_threshold_reset_and_feedback():
    quiet, fired = [0, 4], [10, 3]
    membranes, sums = zip(*trace(one_neuron()), strict=True)
    assert membranes == (60, 90, 0, -70, -35, 0, -70)
    assert sums == (quiet, quiet, fired, quiet, quiet, fired, quiet)
    # The leak rounds towards zero: -68 / 2, and 16 / 2 - 70.
    assert [row[0] for row in trace(one_neuron(reset="subtract"))] == [60, 90, 5, -68, -34, 33, -54]


def test_the_first_format_and_a_fresh_file_open_whole(tmp_path):
    save_model(Model(one_neuron(), "paper", 2), tmp_path / "m")
    for model in map(load_model, (VERSION_1, tmp_path / "m")):
        assert trace(model.graph) == trace(one_neuron())
        assert (model.graph.readout.labels, model.graph.readout.scale) == (("yes", "nö"), 0.5)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"gain": np.array([20000], "i2")}, "exceed 16 bits"),
        ({"gain": np.array([5000], "i2")}, "feedback times its gain"),
        ({"leak": np.array([-1], "i2")}, "leak exceeds"),
        ({"threshold": 0}, "threshold"),
        ({"threshold": 1.5}, "threshold"),
        ({"pool": 2}, "would be 1x1"),
        ({"padding": 1}, "padding"),
        ({"reset": "halve"}, "no known kind"),
        ({"weights": np.zeros((1, 2, 2, 1), "i1")}, "would be 0x0"),
        ({"output": "out"}, "names"),
    ],
)
def test_what_could_overflow_or_does_not_fit_is_refused(changes, fault):
    with pytest.raises(InputError, match=fault):
        one_neuron(**changes)


def test_sums_that_could_overflow_are_refused():
    arrays = np.full((1, 12, 12, 1), 127, "i1"), *np.array([[258], [0], [0]], "i2")
    with pytest.raises(InputError, match="can overflow"):
        SpikingGraph((12, 12, 1), (Lif("cell", *arrays, 1),), one_neuron().readout)


def test_spikes_outside_the_input_do_nothing_and_too_many_are_refused():
    session = SpikingSession(one_neuron(), Processor())
    assert session.step((np.array([7], np.uint32), np.array([9], np.uint8))).tolist() == [0, 4]
    assert session.membranes(0).item() == 0
    with pytest.raises(InputError, match="2 inputs for a network of 1"):
        session.step((np.zeros(2, np.uint32), np.ones(2, np.uint8)))


def test_each_pipeline_refuses_the_others_network(tmp_path):
    with pytest.raises(InputError, match="a model for 'gesture-crop'"):
        DepthCompleter(DepthConfig(model=SHIPPED_MODEL))
    for processing, load, fault in [
        ("depth-blend", lambda path: DepthCompleter(DepthConfig(model=path)), "spiking network"),
        ("gesture-crop", load_gesture_graph, "that takes"),
    ]:
        save_model(Model(one_neuron(), processing, 1), tmp_path / "m")
        with pytest.raises(InputError, match=fault):
            load(str(tmp_path / "m"))
