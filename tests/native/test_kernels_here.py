"""Every instruction set of this processor against the reference, in this process."""

import dataclasses
import functools

import numpy as np
import pytest
from kernel_cases import codes, depth_cases, guide_cases, network_cases, sparse_cases
from spiking_cases import spiking_cases

from neuro_perception import Camera, DepthConfig, InputError
from neuro_perception.depth.completion.cpu_stages import CpuStages
from neuro_perception.depth.completion.guidance import cpu
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.reference.tiles import FLAT_CONFIDENCE
from neuro_perception.depth.completion.view import Gaps, View
from neuro_perception.depth.completion.workspace import make_workspace
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Convolution, Pointwise
from neuro_perception.runtime.native import INSTRUCTION_SETS, Processor, available_instruction_sets
from neuro_perception.runtime.packing import MAX_SHORT_SUM, short_sum_load
from neuro_perception.runtime.plan import LAYER_FIELDS
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.simulation.street import LIDAR_TO_CAMERA, Street


@pytest.mark.parametrize("isa", available_instruction_sets())
def test_networks_equal_the_reference(isa):
    rng = np.random.default_rng(0)
    for index, case in enumerate(network_cases()):
        processor = Processor(isa, case.threads)
        session = CpuSession(case.graph, *case.given.shape[:2], processor, case.crossover)
        # The first run leaves junk in every buffer.
        for given in (codes(rng, case.given.shape, False, case.given.dtype), case.given):
            session.inputs[case.graph.inputs[0]][...] = given
            session.run()
        for name, expected in case.expected.items():
            np.testing.assert_array_equal(session.outputs[name], expected, f"case {index}")


def test_wanted_rows_alone_equal_the_reference():
    rng = np.random.default_rng(3)
    for case in network_cases():
        session = CpuSession(case.graph, *case.given.shape[:2], Processor("auto", case.threads))
        session.inputs[case.graph.inputs[0]][...] = case.given
        first, end = sorted(rng.integers(len(case.given) + 2, size=2).tolist())
        session.run(range(first, end))
        for name, expected in case.expected.items():
            np.testing.assert_array_equal(session.outputs[name][first:end], expected[first:end])
        last = case.graph.operations[-1].output
        assert not session.outputs[last][:first].any() and not session.outputs[last][end:].any()


@pytest.mark.parametrize("isa", available_instruction_sets())
def test_wanted_pixels_of_an_input_with_repeated_rows_equal_the_reference(isa):
    rng = np.random.default_rng(4)
    for index, case in enumerate(sparse_cases()):
        session = CpuSession(case.graph, *case.given.shape[:2], Processor(isa, case.threads))
        given = session.inputs[case.graph.inputs[0]]
        given[...] = codes(rng, given.shape, False, given.dtype)
        session.run()
        given[...] = case.given
        session.wanted[:] = case.wanted_bits
        session.run_wanted()
        assert case.is_met_by(session.outputs), f"case {index}"


def test_pixels_that_are_far_from_the_wanted_ones_are_not_computed():
    case = sparse_cases()[0]
    session = CpuSession(case.graph, *case.given.shape[:2], Processor())
    session.wanted[:] = 0
    session.wanted[5, 1] = 1 << 10
    session.run_wanted()
    rows, columns = np.nonzero(session.outputs["head"].any(axis=2))
    assert set(rows) == {5} and 74 in columns and len(columns) <= 4


@pytest.mark.parametrize("version", [1, 2])
def test_a_workspace_that_skips_tiles_equals_the_reference_from_sweep_to_sweep(version):
    view = View(Camera.pinhole(333, 202, 400, 400, 160, 110), DepthConfig())
    projection, graph = view.projection(LIDAR_TO_CAMERA), load_depth_graph()
    ours, reference = (
        make_workspace(graph, (202, 333), each) for each in (Processor("auto", 3), None)
    )
    for seed, least_height in ((0, -9), (1, -1.2), (2, -9)):
        points = Street(seed).sweep(0.0).points
        given = points[points[:, 2] > least_height], projection, projection.epipole
        found, expected = (each.complete(*given, view.gaps(version)) for each in (ours, reference))
        assert found[0] == expected[0]
        np.testing.assert_array_equal(found[1:], expected[1:])
    is_flat, is_valid = found[2] == FLAT_CONFIDENCE, found[1] > 0
    assert (0.1 < is_flat.sum() / is_valid.sum() < 0.9) == (version == 2)


@pytest.mark.parametrize("isa", available_instruction_sets())
def test_depth_stages_equal_the_reference(isa):
    for index, case in enumerate(depth_cases()):
        found = case.run(functools.partial(CpuStages, processor=Processor(isa, case.threads)))
        assert [name for name in found if found[name] != case.expected[name]] == [], f"case {index}"


@pytest.mark.parametrize("isa", available_instruction_sets())
def test_guidance_equals_the_reference(isa):
    for given, expected in guide_cases():
        assert cpu.guide(*given, Processor(isa)).tobytes() == expected.tobytes()
        np.testing.assert_array_equal(np.isnan(expected), np.isnan(given[0]))
        assert expected.size < 100 or (np.abs(expected - given[0]) > 0).mean() > 0.3


@pytest.mark.parametrize("isa", available_instruction_sets())
def test_spiking_networks_equal_the_reference_also_after_a_reset(isa):
    for index, case in enumerate(spiking_cases()):
        session, (sums, state) = (
            SpikingSession(case.graph, Processor(isa), case.crossover),
            case.expected,
        )
        for _ in range(2):
            session.reset()
            assert [session.step(step).tolist() for step in case.steps] == sums, f"case {index}"
        for layer, (membranes, _) in enumerate(state):
            np.testing.assert_array_equal(session.membranes(layer), membranes)


def test_the_spiking_cases_are_not_trivial():
    membranes = np.concatenate([m.ravel() for c in spiking_cases() for m, _ in c.expected[1]])
    assert membranes.min() == -32767 and 0.1 < (membranes == 0).mean() < 0.9
    assert np.mean([len(np.unique(c.expected[0], axis=0)) > 3 for c in spiking_cases()]) > 0.6


def test_the_cases_are_not_trivial():
    outputs = np.concatenate([v.ravel() for c in network_cases() for v in c.expected.values()])
    assert 0.05 < np.isin(outputs, [-128, 127]).mean() < 0.8
    operations = [op for case in network_cases() for op in case.graph.operations]
    loads = {int(short_sum_load(op.weights).max()) for op in operations if type(op) is Pointwise}
    assert MAX_SHORT_SUM in loads and 8 * 63 in loads
    reports = np.array([np.frombuffer(case.expected["report"], np.int32) for case in depth_cases()])
    returns, hidden, reach, ring_gap, support, *_ = reports.T
    assert (support > ring_gap).any() and (support == ring_gap).any()
    assert returns.min() == 0 and (hidden > 0).sum() > 5 and reach.max() > 10
    assert sum(len(case.expected["cloud"]) > 0 for case in depth_cases()) > 10


def test_the_cases_have_every_form_of_convolution_and_few_saturate():
    forms, inside = set(), []
    for case in network_cases():
        types = {name: tensor.dtype for name, tensor in case.graph.tensors.items()}
        for op in (op for op in case.graph.operations if isinstance(op, Convolution)):
            shape = op.side, op.stride, op.transposed, op.depthwise
            forms.add((shape, types[op.input], types[op.output]))
            if (output := case.expected.get(op.output)) is not None:
                limits = np.iinfo(output.dtype)
                inside.append(np.mean(~np.isin(output, [limits.min, 0, limits.max])))
    assert len(forms) == 8 * 2 * 2 and np.mean(inside) > 0.5


def test_an_absent_instruction_set_is_refused_by_name():
    absent = next(name for name in INSTRUCTION_SETS if name not in available_instruction_sets())
    with pytest.raises(InputError, match=f"cannot run the {absent} back end.*portable"):
        Processor(absent)


@pytest.mark.parametrize(
    "sparse",
    [np.zeros((8, 7), np.float32), np.zeros((8, 8)), np.zeros((8, 16), np.float32)[:, ::2]],
)
def test_a_wrong_array_does_not_reach_c(sparse):
    features = np.zeros((2, 2, 32), np.int8)
    with pytest.raises(InputError, match="expected a contiguous"):
        CpuStages(8, 8, Processor()).prepare(sparse, np.zeros(3, np.float32), Gaps(10, 1), features)


def test_a_layer_is_sparse_from_its_crossover_on_and_the_cases_have_both():
    def sparse_layers(case, crossover):
        plan = dataclasses.replace(case, crossover=(crossover, crossover)).plan(0)
        return int(plan.layers[:, LAYER_FIELDS.index("is_sparse")].sum())

    counts = [
        sum(sparse_layers(case, share) for case in network_cases()) for share in (0, 0.3, 0.9, 2)
    ]
    assert counts[0] > 2 * counts[1] > 4 * counts[2] > counts[3] == 0
    layers = np.concatenate(
        [SpikingSession(c.graph, Processor(), c.crossover).layers for c in spiking_cases()]
    )
    assert set(map(tuple, layers[["is_sparse", "is_recurrent"]].tolist())) == {
        (0, 0),
        (0, 1),
        (1, 0),
        (1, 1),
    }
