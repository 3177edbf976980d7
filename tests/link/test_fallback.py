"""The pipeline on a device that fails, and the order of sweeps that overlap."""

import contextlib
import threading

import pytest
from boards import DEFAULT, PATIENCE_S, MoodyDevice, random_task, until

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.offload.completer import OffloadingCompleter, load_network
from neuro_perception.offload.link import supervisor as supervision
from neuro_perception.offload.link.config import FallbackConfig
from neuro_perception.offload.link.shared_device import SharedDevice
from neuro_perception.offload.link.supervisor import MIN_PROBES, WRONG, Supervisor
from neuro_perception.offload.link.task import LinkError
from neuro_perception.runtime.ordered_pool import OrderedPool
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

POINTS = Street().sweep(0, beams=16, columns=600).points


@pytest.fixture(autouse=True)
def quick_probes(monkeypatch):
    monkeypatch.setattr(supervision, "PROBE_PERIOD_S", 0.001)
    monkeypatch.setattr(supervision, "MAX_PROBE_PERIOD_S", 0.01)


@pytest.fixture
def device():
    return MoodyDevice()


@pytest.fixture
def supervise(device):
    def make(network=DEFAULT, waits=True, is_trusted=True, **settings):
        config = FallbackConfig(**{"deadline_s": PATIENCE_S, "steady_s": 0, **settings})
        changes = []
        made = Supervisor(
            SharedDevice(device),
            network,
            config,
            waits_for_checks=waits,
            is_trusted=is_trusted,
            on_change=lambda state: changes.append((*state, device.runs)),
        )
        stack.callback(made.close)
        return made, changes

    with contextlib.ExitStack() as stack:
        yield make


def config_of(model=""):
    return DepthConfig(model=model, backend="cpu", scale=0.125)


def bits(completer, points=POINTS):
    image = completer.complete(points, CAMERA, LIDAR_TO_CAMERA)
    return image.depth.tobytes(), image.confidence.tobytes(), image.returns


@pytest.mark.parametrize("model", ["", "depthnet-ds"])
def test_the_board_serves_only_after_probes_and_may_run_another_model(supervise, model):
    supervisor, changes = supervise(load_network(model), waits=False, is_trusted=False)
    completer = OffloadingCompleter(config_of("pruned"), supervisor)
    assert bits(completer) == bits(DepthCompleter(config_of("pruned")))
    assert completer.backend != "fpga"
    until(lambda: supervisor.state.is_serving)
    assert bits(completer) == bits(DepthCompleter(config_of(model)))
    assert completer.backend == "fpga"
    assert changes[-1] == (True, "the board has proved steady", MIN_PROBES)


@pytest.mark.parametrize(("mood", "reason"), [("wrong", WRONG), ("failing", "was stuck")])
def test_a_fault_changes_no_image_and_the_board_returns_once_it_is_well(
    device, supervise, mood, reason
):
    supervisor, changes = supervise(check_every=1)
    completer, right = (
        OffloadingCompleter(config_of(), supervisor),
        bits(DepthCompleter(config_of())),
    )
    assert (bits(completer), completer.backend) == (right, "fpga")
    device.mood = lambda _: mood
    assert bits(completer) == right
    assert completer.backend != "fpga"
    until(lambda: device.runs > 10)
    assert [(is_serving, reason in why) for is_serving, why, _ in changes] == [(False, True)]
    device.mood = lambda _: None
    until(lambda: supervisor.state.is_serving)
    assert (bits(completer), completer.backend) == (right, "fpga")


def test_a_board_that_passes_noise_but_not_real_sweeps_stays_out(device, supervise):
    supervisor, changes = supervise()
    device.mood = lambda session: (
        "wrong" if (session.inputs["features"] == 0).mean() > 0.1 else None
    )
    bits(OffloadingCompleter(config_of(), supervisor))
    until(lambda: device.runs > 20)
    assert [change[:2] for change in changes] == [(False, WRONG)]


def test_a_board_that_is_right_but_always_late_stays_out(device, supervise):
    supervisor, changes = supervise(is_trusted=False, deadline_s=0.001)
    device.mood = lambda _: threading.Event().wait(0.005)
    supervisor.expect((4, 4), range(4))
    until(lambda: device.runs > 2 * MIN_PROBES)
    assert changes[-1][:2] == (False, "the board answers, but not within 1 ms")
    assert not any(is_serving for is_serving, _, _ in changes)


def test_every_nth_answer_is_checked_beginning_with_the_first(supervise):
    supervisor, _ = supervise(check_every=3)
    checked = []
    for _ in range(7):
        supervisor.run(random_task())
        checked.append(supervisor.counts["checked_answers"])
    assert checked == [1, 1, 1, 2, 2, 2, 3]


def test_a_check_that_is_not_waited_for_still_ends_the_boards_turn(device, supervise):
    supervisor, _ = supervise(waits=False)
    device.mood = lambda _: "wrong"
    with contextlib.suppress(LinkError):  # If the check wins the race.
        supervisor.run(random_task())
    until(lambda: supervisor.state == (False, WRONG))


def test_a_relapse_doubles_the_proof(device, supervise, monkeypatch):
    now = [0.0]  # Only a probe takes time, and each counts for a second.
    device.mood = lambda _: now.__setitem__(0, now[0] + 0.999)
    monkeypatch.setattr(supervision, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    supervisor, changes = supervise(steady_s=3.5)
    supervisor.expect((4, 4), range(4))
    well, probes = device.mood, []
    for served_s in (100, 0, 0, 100):
        now[0] += served_s
        failing = device.runs + 1
        device.mood = lambda s, failing=failing: "failing" if device.runs == failing else well(s)
        with pytest.raises(LinkError):
            supervisor.run(random_task())
        until(lambda: changes[-1][0])
        probes.append(changes[-1][2] - failing)
    assert probes[0] == probes[3] == 4 and probes[1] in (7, 8) and probes[2] in (14, 15)


def test_a_blank_sweep_does_not_trouble_the_board(device, supervise):
    completer = OffloadingCompleter(config_of(), supervise()[0])
    assert bits(completer, POINTS[:0]) == bits(DepthCompleter(config_of()), POINTS[:0])
    assert device.runs == 0


def test_jobs_overlap_yet_begin_and_end_in_order():
    overlap, begun, ended = OrderedPool(width=3, backlog=9), [], []
    done = [threading.Event() for _ in range(9)]

    def job(turn):
        number = turn.number
        begun.append(number)
        with turn.overlapped():  # In each three, the last is done first.
            is_overlapped = number % 3 == 2 or done[number + 1].wait(PATIENCE_S)
            done[number].set()
        ended.append((number, is_overlapped, len(begun) - len(ended) <= 3))

    assert not any(overlap.submit(job) for _ in range(9))
    overlap.drain()
    overlap.stop()
    assert begun == list(range(9))
    assert ended == [(number, True, True) for number in range(9)]
