"""The real RTL in Verilator, against the reference. One file, so that each build is made once."""

import asyncio
import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fake_pynq import FakePynq
from fpga_rig import (
    TINY,
    assert_equals_reference,
    convolution,
    down_and_up,
    filled,
    graph_of,
    separable_chain,
    two_channel_stem,
)
from kernel_cases import network_cases

from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.errors import InputError
from neuro_perception.fpga import driver, isa
from neuro_perception.fpga.builds import BUILDS, BURST_BYTES, MAX_COLUMNS
from neuro_perception.fpga.buses.verilator import VerilatorBus
from neuro_perception.fpga.device import DeviceConfig, open_device
from neuro_perception.fpga.driver import Accelerator, DeviceError
from neuro_perception.fpga.isa import Control, Register, Status
from neuro_perception.fpga.self_test import self_test
from neuro_perception.runtime.graph import Graph, Tensor, Upsample


@pytest.fixture
def bus():
    return VerilatorBus(TINY)


@pytest.fixture
def chain(bus):
    graph = separable_chain(8, 2)
    return graph, filled(Accelerator(bus).session(graph, 12, 40))


@pytest.mark.parametrize(
    ("build", "step"), [(TINY, 3), (BUILDS["small"], 7), (BUILDS["full"], 11)], ids=str
)
def test_random_graphs_equal_the_reference_under_random_stalls(build, step):
    bus, ran = VerilatorBus(build), 0
    for index, case in enumerate(network_cases()[1::step]):
        if build.bits == 8 and any(kind.dtype == "int16" for kind in case.graph.tensors.values()):
            continue
        session = Accelerator(bus).session(case.graph, *case.given.shape[:2])
        session.inputs[case.graph.inputs[0]][...] = case.given
        bus.stall(index % 3 * 30, seed=index)
        assert_equals_reference(case.graph, session)
        ran += 1
    assert ran > 25


@pytest.mark.parametrize(
    ("model", "build"), [("", "full"), ("depthnet-ds", "full"), ("", "small"), ("pruned", "small")]
)
def test_shipped_models_equal_the_reference_on_a_tile(model, build):
    bus, graph = VerilatorBus(BUILDS[build]), load_depth_graph(model)
    session = filled(Accelerator(bus).session(graph, 19, 45))
    if "depths" in session.inputs:  # A slope with some noise, where random depths would saturate.
        session.inputs["depths"][...] = (
            session.inputs["depths"] // 500 + 40 * np.arange(19, 64)[:, None]
        )
    bus.stall(40)
    assert_equals_reference(graph, session)
    assert all(len(np.unique(each)) > 50 for each in session.outputs.values())


@pytest.mark.parametrize("percent", [0, 70])
def test_the_widest_rows_go_through_memory_between_groups(bus, percent):
    graph = separable_chain(8, 10)
    session = filled(Accelerator(bus).session(graph, 9, MAX_COLUMNS))
    assert session.program.groups > 2
    bus.stall(percent)
    assert_equals_reference(graph, session)


def test_layers_of_zeros_and_repeated_upsampling(bus):
    down = [convolution(b, a, 8, 8, stride=2) for a, b in (("input", "half"), ("half", "quarter"))]
    empty = convolution("empty", "again", 8, 8, residual="whole")
    empty = dataclasses.replace(empty, weights=0 * empty.weights)
    again = convolution("again", "input", 8, 8)
    tensors = graph_of(8, *down).tensors
    tensors |= dict.fromkeys(("up", "whole", "again", "empty"), tensors["half"])
    operations = *down, Upsample("up", "quarter"), Upsample("whole", "up"), again, empty
    graph = Graph(tensors, operations, ("input",), ("empty",))
    assert_equals_reference(graph, filled(Accelerator(bus).session(graph, 13, 21)))


def with_no_revision(bus, monkeypatch):
    """A driver that finds the registers of the first release."""
    read = bus.read
    with monkeypatch.context() as patch:
        patch.setattr(bus, "read", lambda at: 0 if at == Register.REVISION else read(at))
        return Accelerator(bus)


@pytest.mark.parametrize(
    ("graph", "share"),
    [
        (down_and_up(8), 0.6),
        (down_and_up(8, depthwise=True), 0.6),
        (two_channel_stem(), 0.7),
        (separable_chain(24, 1), 0.7),
    ],
    ids=["transposed", "transposed depthwise", "stem", "planes of bytes"],
)
def test_programs_of_the_first_release_run_and_ours_take_fewer_cycles(
    bus, monkeypatch, graph, share
):
    old, new = with_no_revision(bus, monkeypatch), Accelerator(bus)
    assert "older" in old.description and "older" not in new.description
    sessions = [filled(each.session(graph, 4, 301)) for each in (old, new)]
    for session in sessions:
        assert_equals_reference(graph, session)
    assert sessions[1].counters.computing < share * sessions[0].counters.computing


@pytest.mark.parametrize("width", [90, 255, 256, 511, 512])
def test_a_pass_never_overtakes_the_one_that_makes_its_input(bus, width):
    """Strided and transposed layers read two columns a cycle, of rows that are being written."""
    graph = graph_of(
        8,
        convolution("whole", "input", 8, 8, 1),
        convolution("half", "whole", 8, 8, 1, stride=2),
        convolution("quarter", "half", 8, 8, 1, stride=2),
        convolution("skip", "half", 8, 8, 1),
        convolution("up", "quarter", 8, 8, stride=2, transposed=True, residual="skip"),
    )
    assert_equals_reference(graph, filled(Accelerator(bus).session(graph, 5, width)))


def test_two_planes_in_one_multiplier_stay_apart_at_the_largest_sums():
    signs = np.array([1, 1, -1, -1] * 8 + [1, -1, 1, -1] * 8, np.int8)
    layer = convolution("wide", "input", 64, 64, 1)
    weights = np.ones_like(layer.weights) * 63 * signs[:, None, None, None]
    layer = dataclasses.replace(layer, weights=weights, shift=layer.shift + 6)
    accelerator = Accelerator(VerilatorBus(BUILDS["full"]))
    for zero_point, code in (-128, 127), (127, -128):
        graph = graph_of(64, layer)
        tensors = graph.tensors | {"input": Tensor(64, 1.0, zero_point)}
        graph = dataclasses.replace(graph, tensors=tensors)
        session = accelerator.session(graph, 1, 4)
        session.inputs["input"][...] = code
        assert_equals_reference(graph, session)
        assert np.abs(session.outputs["wide"].astype(int)).max() < 127  # Nothing hides in a clip.


@pytest.mark.parametrize("width", [13, 14])
def test_a_transposed_layer_adds_an_upsampled_residual(bus, width):
    half, up = down_and_up(11).operations
    tensors = graph_of(11, half, up).tensors
    operations = half, Upsample("repeated", "half"), dataclasses.replace(up, residual="repeated")
    graph = Graph(tensors | {"repeated": tensors["half"]}, operations, ("input",), ("up",))
    assert_equals_reference(graph, filled(Accelerator(bus).session(graph, 5, width)))


def test_a_second_run_takes_the_weights_from_the_chip(chain):
    graph, session = chain
    session.run()
    cold, program = session.counters, session.program
    session._memory.array[program.code_bursts * BURST_BYTES : len(program.image)] = 0
    assert_equals_reference(graph, filled(session, 1))
    assert session.counters.cycles < cold.cycles


def other_model(bus):
    """On a driver of its own, with as many weights as the chain's in the same places."""
    graph = separable_chain(8, 2)
    negated = (dataclasses.replace(op, weights=-op.weights) for op in graph.operations)
    graph = dataclasses.replace(graph, operations=tuple(negated))
    return graph, filled(Accelerator(bus).session(graph, 12, 40))


@pytest.mark.parametrize("event", ["another model", "another's failure", "our failure", "reset"])
def test_weights_are_loaded_again_after(bus, chain, event):
    graph, session = chain
    session.run()
    cold = session.counters.cycles
    if event == "another model":
        assert_equals_reference(*other_model(bus))
    elif event == "reset":
        bus.reset()
    else:
        failing = session if event == "our failure" else other_model(bus)[1]
        bus.freeze(4 * session.program.serial_cycles + 210_000)  # It ends with no reset.
        with pytest.raises(DeviceError, match="stopped"):
            failing.run()
    assert_equals_reference(graph, filled(session, 1))
    assert session.counters.cycles == cold


def test_a_model_in_the_memory_of_a_dropped_one_loads_its_own_weights(bus):
    dropped = other_model(bus)[1]
    dropped.run()
    address, graph = bus.read(Register.BASE), separable_chain(8, 2)
    del dropped
    assert_equals_reference(graph, filled(Accelerator(bus).session(graph, 12, 40)))
    assert bus.read(Register.BASE) == address


def test_sessions_take_turns_and_keep_their_own_weights(bus):
    accelerator, graphs = Accelerator(bus), [separable_chain(8, 1), separable_chain(11, 2)]
    sessions = [accelerator.session(graph, 5, 20) for graph in graphs]
    for turn, which in enumerate([0, 1, 1, 0, 0, 1]):
        assert_equals_reference(graphs[which], filled(sessions[which], turn))


def test_transfers_hide_behind_computing_and_the_counters_show_stalls(bus):
    graph = separable_chain(8, 3)
    session = filled(Accelerator(bus).session(graph, 24, 200))
    session.run()
    free = session.counters
    assert 3 * 24 * 200 < free.computing < free.cycles < 1.1 * free.computing
    bus.stall(85)
    assert_equals_reference(graph, session)
    slow = session.counters
    assert slow.computing == free.computing
    assert slow.load_stalls > 10 * free.load_stalls
    assert slow.computing + slow.load_stalls + slow.store_stalls <= slow.cycles


def test_a_full_outbox_stalls_the_array(bus):
    graph = graph_of(1, convolution("wide", "input", 64, 1, 1))
    session = filled(Accelerator(bus).session(graph, 3, 600))
    bus.stall(70)
    assert_equals_reference(graph, session)
    assert session.counters.store_stalls > session.counters.cycles / 4


@pytest.mark.parametrize("bursts", [1, 3, 10, 30, 60, 75])
def test_a_stuck_transfer_is_reported_and_the_next_run_is_right(bus, chain, bursts):
    bus.stick(bursts)
    with pytest.raises(DeviceError, match="stuck in a transfer, and has been reset"):
        chain[1].run()
    assert_equals_reference(*chain)


def test_memory_that_answers_too_late_needs_no_hard_reset(bus, chain):
    bus.freeze(4 * chain[1].program.serial_cycles + 300_000)
    with pytest.raises(DeviceError, match=r"no end within .* stopped"):
        chain[1].run()
    assert_equals_reference(*chain)


def test_a_run_stopped_at_any_moment_leaves_nothing_behind(bus, chain):
    graph, session = chain
    session.run()
    bus.stall(30)
    for cycles in range(1, session.counters.cycles, 97):
        bus.write(Register.CONTROL, Control.START)
        bus.wait_for_interrupt(cycles / 200e6)
        assert bus.read(Register.STATUS) == Status.BUSY
        bus.write(Register.CONTROL, Control.STOP)
        assert any(bus.read(Register.STATUS) == 0 for _ in range(200))
        assert_equals_reference(graph, filled(session, cycles))


def test_a_transfer_outside_memory_is_an_error(bus, chain):
    with pytest.raises(DeviceError, match="memory refused a transfer"):
        Accelerator(bus).execute(chain[1].program, 0x100)
    assert_equals_reference(*chain)


def test_the_interrupt_ends_the_wait(bus, chain):
    chain[1].run()
    start = bus.now()
    bus.write(Register.CONTROL, Control.START)
    bus.wait_for_interrupt(1.0)
    assert (bus.now() - start) * 200e6 == pytest.approx(chain[1].counters.cycles, abs=20)
    assert bus.read(Register.STATUS) & Status.DONE


def test_a_bitstream_of_another_version_is_refused(bus, monkeypatch):
    monkeypatch.setattr(isa, "VERSION", 2)
    with pytest.raises(
        InputError, match="is of version 1, and this release drives 2: make a new one"
    ):
        Accelerator(bus)


def test_a_later_revision_gets_our_programs(bus, monkeypatch):
    monkeypatch.setattr(isa, "REVISION", 0)
    assert Accelerator(bus).revision == 0


def test_the_self_test_passes_and_reads_the_build_from_the_chip():
    device = open_device(DeviceConfig(bus="verilator", build="small"))
    assert device.description == "16 lanes of 8 bits at 100 MHz, simulated in Verilator"
    assert [line.partition(":")[0] for line in self_test(device)] == [
        "8-bit layers",
        "the default model",
    ]


def test_the_self_test_finds_a_bad_bit_in_memory(bus, monkeypatch):
    assert len(list(self_test(Accelerator(bus)))) == 3
    allocate = bus.allocate

    def with_a_stuck_bit(size):
        memory = allocate(size)
        invalidate = memory.invalidate
        memory.invalidate = lambda: (invalidate(), np.bitwise_or.at(memory.array, np.s_[::512], 1))
        return memory

    monkeypatch.setattr(bus, "allocate", with_a_stuck_bit)
    with pytest.raises(InputError, match=r"8-bit layers: [\d,]+ values are wrong"):
        list(self_test(Accelerator(bus)))


@pytest.fixture
def board(bus, tmp_path, monkeypatch):
    """The PYNQ bus, on a stand-in for PYNQ that leads to the RTL."""
    pynq = FakePynq(bus)
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    for suffix in ".bit", ".hwh":
        (tmp_path / f"accelerator{suffix}").touch()
    device = open_device(DeviceConfig(bitstream=str(tmp_path / "accelerator.bit")))
    yield pynq, device
    asyncio.get_event_loop().close()
    asyncio.set_event_loop(None)


def test_the_pynq_bus_runs_from_any_thread_and_recovers_by_a_download(bus, board, monkeypatch):
    (pynq, device), graph = board, separable_chain(8, 2)
    session = filled(device.session(graph, 12, 40))
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(driver, "SLACK_S", 60)  # This bus keeps real time, and the RTL does not.
        pool.submit(assert_equals_reference, graph, session).result()
    bus.stick(10)
    with pytest.raises(DeviceError, match="has been reset"):
        session.run()
    assert pynq.downloads == 1
    monkeypatch.setattr(driver, "SLACK_S", 60)
    assert_equals_reference(graph, filled(session, 1))


def test_the_pynq_bus_says_when_memory_runs_out(board):
    board[0].has_memory = False
    with pytest.raises(InputError, match="contiguous memory left: BO allocation failed"):
        board[1].session(separable_chain(8, 1), 4, 4)
